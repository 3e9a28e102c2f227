"""Deep Q-learning (Mnih et al., 2015), with its variants as options.

Dueling, noisy and quantile heads belong to the network. Returns of n steps and importance weights
arrive in the batch. A network that gives quantiles makes this QR-DQN.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from playout.envs.contract import View, network_input
from playout.learning import losses, schedules
from playout.learning.agent import Batch, Exploration, State
from playout.learning.config import DQNConfig
from playout.learning.optimizers import clipped, direction, stepped
from playout.learning.pruning import prunable, unpruned
from playout.learning.qfunction import QFunction
from playout.learning.scaling import reward_unit
from playout.nets.weights import Weights
from playout.runs.budget import ScheduleState

TargetRule = Callable[[jax.Array, jax.Array, Batch], jax.Array]
"""From the online and target networks' values at the next observation, to that state's value."""

ExtraLoss = Callable[[jax.Array, Any, Batch], jax.Array]
"""From the network's values and extra output, to a loss per sample."""


class DQN:
    """The `Agent` for Discrete actions. `QFunction` says what the network must be.

    `guided` is the share of steps that follow the view's guide at the start, and the fraction of
    the run by which that falls to 0. `optimizer` replaces `direction(config)`. With `sparse`,
    pruned weights stay at zero.
    """

    action = np.zeros(1, np.int32)

    def __init__(
        self,
        config: DQNConfig,
        network: Any,
        actions: int,
        *,
        target: TargetRule | None = None,
        extra_loss: ExtraLoss | None = None,
        optimizer: optax.GradientTransformation | None = None,
        guided: tuple[float, float] = (0.0, 1.0),
        sparse: bool = False,
    ) -> None:
        self.config = config
        self.q = QFunction(network)
        self._actions = actions
        self._target_rule = target or self._greedy_target
        self._extra_loss = extra_loss
        self._guided = guided
        self._sparse = prunable(self.q.skeleton.initial) if sparse else []
        self._optimizer = clipped(optimizer or direction(config), config.grad_clip)
        self._burst = jax.jit(self._scan)
        self._errors = jax.jit(lambda weights, batch: self.loss(weights, weights, batch)[1][0])

    def init(self, scaling: Weights) -> State:
        network = unpruned(self.q.skeleton.initial, self._sparse)
        optimizer = jax.jit(self._optimizer.init)(network)
        return jax.device_put(State(network | scaling, dict(network), optimizer, np.int32(0)))

    def exploration(self, moment: ScheduleState) -> Exploration:
        share, span = self._guided
        return Exploration(
            schedules.epsilon(self.config, moment.steps, moment.furthest),
            schedules.linear(share, 0.0, moment.furthest, span),
        )

    def act(
        self,
        weights: Weights,
        view: View,
        exploration: Exploration | None = None,
        rng: np.random.Generator | None = None,
    ) -> np.ndarray:
        observations, mask = network_input(view), view.get("mask")
        if exploration is None or rng is None:
            return self.q.greedy(weights, observations, mask)
        size = len(observations)
        explores = rng.random(size) < exploration.epsilon
        count = np.count_nonzero(explores)
        if count < size:
            actions = self.q.greedy(weights, observations, mask, self._keys(rng))
        else:
            actions = np.zeros(size, np.int32)
        if count:
            draws = 1.0 - rng.random((count, self._actions))  # Above 0, so any legal action wins.
            actions = actions.copy()
            actions[explores] = (draws if mask is None else draws * mask[explores]).argmax(axis=1)
        if exploration.guided and "guide" in view:
            follows = rng.random(size) < exploration.guided
            actions = np.where(follows, view["guide"], actions).astype(np.int32)
        return actions

    def loss(
        self, weights: Weights, target: Weights, batch: Batch, keys: jax.Array | None = None
    ) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
        """The mean loss, with the per-sample errors for priorities and the mean value."""
        key, online_key, target_key = (None, None, None) if keys is None else keys
        frozen = jax.lax.stop_gradient(weights)
        online_next, _ = self.q(frozen, batch["next_observation"], online_key)
        target_next, _ = self.q(frozen | target, batch["next_observation"], target_key)
        future = self._target_rule(online_next, target_next, batch)
        reward, discount = batch["return"] / reward_unit(frozen), batch["discount"]

        values, extra = self.q(weights, batch["observation"], key)
        taken = losses.select(values, batch["action"])
        delta = self.config.huber_delta
        if values.ndim == 3:
            targets = reward[:, None] + discount[:, None] * future
            loss = errors = losses.quantile_huber(taken, targets, delta)
        else:
            errors = reward + discount * future - taken
            loss = losses.huber(errors, delta) if self.config.loss == "huber" else 0.5 * errors**2
        if self._extra_loss is not None:
            loss = loss + self._extra_loss(values, extra, batch)
        if "weight" in batch:
            loss = loss * batch["weight"]
        return loss.mean(), (errors, taken.mean() * reward_unit(frozen))

    def errors(self, weights: Weights, batch: Batch) -> np.ndarray:
        return np.asarray(self._errors(weights, batch))

    def gradients(
        self, state: State, batch: Batch, keys: jax.Array | None = None
    ) -> tuple[Weights, tuple[jax.Array, jax.Array, jax.Array]]:
        """The gradient for the network's weights, with the loss, errors and mean value."""

        def of_network(network: Weights) -> Any:
            return self.loss(state.weights | network, state.target, batch, keys)

        (loss, details), gradients = jax.value_and_grad(of_network, has_aux=True)(_network(state))
        return gradients, (loss, *details)

    def apply(self, state: State, gradients: Weights, rate: jax.Array) -> State:
        """One step of the optimiser, and of the target network."""
        network = _network(state)
        step, optimizer = self._optimizer.update(gradients, state.optimizer, network)
        network = stepped(network, step, rate, self._sparse)
        updates = state.updates + 1
        if self.config.target == "soft":
            target = optax.incremental_update(network, state.target, self.config.tau)
        else:
            due = updates % self.config.target_every == 0
            target = {name: jnp.where(due, network[name], state.target[name]) for name in network}
        return State(state.weights | network, target, optimizer, updates)

    def update(
        self, state: State, batches: Batch, moment: ScheduleState, rng: np.random.Generator
    ) -> tuple[State, np.ndarray, dict[str, float]]:
        rate = schedules.learning_rate(self.config, moment.fraction)
        keys = self._keys(rng, len(batches["action"]), 3)
        state, errors, summary = self._burst(state, batches, keys, np.float32(rate))
        loss, value = np.asarray(summary).tolist()
        return state, np.asarray(errors), {"loss": loss, "q": value, "learning_rate": rate}

    def _scan(
        self, state: State, batches: Batch, keys: jax.Array | None, rate: jax.Array
    ) -> tuple[State, jax.Array, jax.Array]:
        one = functools.partial(self._one_update, rate)
        state, (loss, errors, value) = jax.lax.scan(one, state, (batches, keys))
        return state, errors, jnp.stack([loss.mean(), value.mean()])

    def _one_update(self, rate: jax.Array, state: State, inputs: Any) -> tuple[State, Any]:
        gradients, outputs = self.gradients(state, *inputs)
        return self.apply(state, gradients, rate), outputs

    def _greedy_target(self, online: jax.Array, target: jax.Array, batch: Batch) -> jax.Array:
        choosing = online if self.config.double else target
        return losses.bootstrap(choosing, target, batch.get("next_mask"))

    def _keys(self, rng: np.random.Generator, *shape: int) -> np.ndarray | None:
        return rng.integers(2**32, size=(*shape, 2), dtype=np.uint32) if self.config.noisy else None


def _network(state: State) -> Weights:
    return {name: state.weights[name] for name in state.target}
