"""Deep Q-learning (Mnih et al., 2015), with its variants as options.

Dueling, noisy and quantile heads belong to the network. Returns of n steps and importance weights
arrive in the batch. A network that gives quantiles makes this QR-DQN. An action of several
dimensions has a branch of the head for each, as `losses.Options` describes.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from playout.envs.actions import ActionCodec
from playout.envs.contract import View, network_input
from playout.learning import schedules
from playout.learning.agent import Batch, Exploration, Penalty, State
from playout.learning.algorithms.base import ATARI_STEPS, Traits
from playout.learning.algorithms.lazy import (
    compiling,
    direct,
    jax,
    jnp,
    losses,
    networks,
    optax,
    optimizers,
    pruning,
    scaling,
    states,
)
from playout.learning.algorithms.off_policy import (
    DEMOS,
    FINE_TUNING,
    IMAGES,
    OffPolicy,
    OffPolicyConfig,
)
from playout.learning.config import TDConfig
from playout.runs.budget import ScheduleState
from playout.runs.settings import Values, setting

if TYPE_CHECKING:
    import equinox as eqx

    from playout.envs.spaces import Spec
    from playout.nets.weights import Weights

TargetRule = Callable[["jax.Array", "jax.Array", Batch], "jax.Array"]
"""From the online and target networks' values at the next observation, to that state's value."""

ExtraLoss = Callable[["jax.Array", "jax.Array", Batch], "jax.Array"]
"""From the network's values and its extra output, to a loss per sample."""

ATARI: Values = {
    "frames": 4,
    "clip_rewards": True,
    "warmup": 5000,
    "overlap": True,
    "life_ends": True,
    "dueling": True,
    "double": False,
    "epsilon_end": 0.01,
    "epsilon_fraction": 0.1,
    "average_over": 1000,
    "shift": 1,
}
# Four games can take 15,000 steps, while the second core is idle.
_ATARI_EVALUATION: Values = {"eval_every": 50_000}
# With many dimensions exploring, few returns of several steps are those of the greedy policy.
BRANCHES: Values = {"n_step": 1}
DATA: Values = DEMOS | {
    "pretrain_updates": 20_000,
    "imitation": 0.1,
    "demo_share": 0.5,
    "n_step": 1,
    "dueling": True,
    "learning_rate": 5e-4,
}
HER: Values = {"n_step": 1, "gamma": 0.9, "hidden": (256,), "dueling": True}


@dataclass(frozen=True, kw_only=True)
class DQNConfig(TDConfig):
    """Q-learning."""

    double: bool = setting(True, "choose the next action with the online network")
    noisy: bool = setting(False, "explore with learned noise in the network's head as well")
    target: Literal["soft", "hard"] = setting("soft", "how the target network follows")
    target_every: int = setting(
        128, "updates between copies of a hard target", low=1, high=2**31 - 1
    )


@dataclass(frozen=True, kw_only=True)
class DQNTrainConfig(OffPolicyConfig, DQNConfig):
    """Q-learning."""

    dueling: bool = setting(False, "split values into a state value and advantages")
    life_ends: bool = setting(
        False, "Atari from pixels: learn as if a lost life ended the episode; scores stay whole"
    )
    shift: int = setting(
        0, "move replayed images at random by up to this many of the pixels that convolutions read",
        low=0, high=8,
    )  # fmt: skip
    noisy_sigma: float = setting(0.5, "initial noise of --noisy", above=0, high=100)


@dataclass(frozen=True, kw_only=True)
class QRDQNTrainConfig(DQNTrainConfig):
    """Quantile regression."""

    quantiles: int = setting(16, "quantiles of the return", low=1, high=1000)


class DQNAlgorithm(OffPolicy[DQNTrainConfig]):
    settings = DQNTrainConfig
    spaces: tuple[str, ...] = ("Discrete", "MultiDiscrete")
    fine_tuning_defaults: ClassVar = {"updates": 8, "learning_rate": 7e-4, "n_step": 3}
    tables: ClassVar = {
        "With --start-from, for dqn and qrdqn on vectors": FINE_TUNING | fine_tuning_defaults,
        "With images": IMAGES,
        "On Atari from pixels, also": ATARI | {"steps": ATARI_STEPS},
        "On Atari without --steps, also": _ATARI_EVALUATION,
        "For the DQN with several discrete dimensions": BRANCHES,
        "With --demos": DEMOS,
        "With --data": DATA,
        "With --her": HER,
    }
    her_defaults, data_defaults = HER, DATA

    def own_defaults(self, traits: Traits, given: Values) -> Values:
        hidden = (512,) if given.get("encoder") == "nature" else (128,)
        defaults = IMAGES | {"hidden": hidden} if traits.images else {}
        defaults |= ATARI if traits.atari else {}
        if not traits.convolves(given.get("encoder")):
            defaults.pop("shift", None)
        defaults |= _ATARI_EVALUATION if traits.atari and not given.get("steps") else {}
        defaults |= BRANCHES if traits.actions == "MultiDiscrete" else {}
        return defaults | ({"hidden": ()} if traits.own_network else {})

    def describe_network(self, config: DQNTrainConfig) -> Spec:
        noise, quantiles = config.noisy_sigma if config.noisy else None, None
        if isinstance(config, QRDQNTrainConfig):
            quantiles = config.quantiles
        return {"dueling": config.dueling, "noise": noise, "quantiles": quantiles}

    def agent(self, config: DQNTrainConfig, spec: Spec, own: networks.OwnNetwork | None) -> DQN:
        network, sparse = self.network(config, spec, own), config.sparsity > 0
        imitation = functools.partial(losses.imitation, options=getattr(network, "options", None))
        extra = imitation if "demos" in spec or "data" in spec else None
        size = ActionCodec(spec["action"]).size
        return DQN(config, network, size, extra_loss=extra, sparse=sparse, shift=config.shift)


class QRDQNAlgorithm(DQNAlgorithm):
    """Quantile regression (Dabney et al., 2018)."""

    settings = QRDQNTrainConfig


class DQN:
    """The `Agent` for discrete actions. `QFunction` says what the network must be.

    `guided` is the share of steps that follow the view's guide at the start, and the fraction of
    the run by which that falls to 0. `optimizer` replaces `direction(config)`. With `sparse`,
    pruned weights stay at zero. Each update moves its images by up to `shift` pixels, as DrQ does
    (Kostrikov et al., 2020), though by one offset for the whole batch, which is much cheaper.
    """

    action: np.ndarray = np.zeros(1, np.int32)
    penalty: Penalty | None = None

    def __init__(
        self,
        config: DQNConfig,
        network: eqx.Module,
        actions: int,
        *,
        target: TargetRule | None = None,
        extra_loss: ExtraLoss | None = None,
        optimizer: optax.GradientTransformation | None = None,
        guided: tuple[float, float] = (0.0, 1.0),
        sparse: bool = False,
        shift: int = 0,
    ) -> None:
        self.config = config
        self.q = networks.QFunction(network)
        if self.q.options:
            self.action = np.zeros((1, len(self.q.options)), np.int32)
        self._actions = actions
        self._target_rule = target or self._greedy_target
        self._extra_loss = extra_loss
        self._guided = guided
        self._shift = shift
        self._sparse = pruning.prunable(self.q.skeleton.initial) if sparse else []
        self._optimizer = optimizers.clipped(
            optimizer or optimizers.direction(config), config.grad_clip
        )
        self._burst = compiling.compiled_update(self._scan)
        self._errors = jax.jit(lambda weights, batch: self.loss(weights, weights, batch)[1][0])

    def init(self, statistics: Weights) -> State:
        network = pruning.unpruned(self.q.skeleton.initial, self._sparse)
        optimizer = optimizers.first_moments(self._optimizer, network)
        return states.first_state(network | statistics, network, optimizer)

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
        if options := self.q.options:  # Each dimension explores by itself.
            explores = rng.random((len(options), size)) < exploration.epsilon
            drawn = direct.best_options(
                rng.random((size, self._actions), np.float32), mask, options
            )
            best = self.q.greedy(weights, observations, mask, self._keys(rng))
            return np.where(explores.T, drawn, best)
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
        shift, next_shift = batch.get("shifts", (None, None))
        online_next, _ = self.q(frozen, batch["next_observation"], online_key, next_shift)
        target_next, _ = self.q(frozen | target, batch["next_observation"], target_key, next_shift)
        future = self._target_rule(online_next, target_next, batch)
        reward, discount = batch["return"] / scaling.reward_unit(frozen), batch["discount"]

        values, extra = self.q(weights, batch["observation"], key, shift)
        taken = losses.select(values, batch["action"], self.q.options)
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
        return loss.mean(), (errors, taken.mean() * scaling.reward_unit(frozen))

    def errors(self, weights: Weights, batch: Batch) -> np.ndarray:
        return np.asarray(self._errors(weights, batch))

    def gradients(
        self, state: State, batch: Batch, keys: jax.Array | None = None
    ) -> tuple[Weights, tuple[jax.Array, jax.Array, jax.Array]]:
        """The gradient for the network's weights, with the loss, errors and mean value."""

        def of_network(network: Weights) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
            weights = state.weights | network
            loss, details = self.loss(weights, state.target, batch, keys)
            return loss + self.penalty(weights, batch) if self.penalty else loss, details

        (loss, details), gradients = jax.value_and_grad(of_network, has_aux=True)(_network(state))
        return gradients, (loss, *details)

    def apply(self, state: State, gradients: Weights, rate: jax.Array) -> State:
        """One step of the optimiser, and of the target network."""
        network, optimizer = optimizers.descend(
            self._optimizer, _network(state), state.optimizer, gradients, rate, self._sparse
        )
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
        updates = len(batches["action"])
        keys = self._keys(rng, updates, 3)
        if most := self._shift:  # Down and right, for the observation and for the next one.
            batches = batches | {"shifts": rng.integers(-most, most + 1, (updates, 2, 2), np.int32)}
        state, errors, summary = self._burst(state, batches, keys, np.float32(rate))
        loss, value = np.asarray(summary).tolist()
        return state, np.asarray(errors), {"loss": loss, "q": value, "learning_rate": rate}

    def _scan(
        self, state: State, batches: Batch, keys: jax.Array | None, rate: jax.Array
    ) -> tuple[State, jax.Array, jax.Array]:
        one = functools.partial(self._one_update, rate)
        state, outputs = jax.lax.scan(one, state, (batches, keys))
        loss, errors, value = outputs
        return state, errors, jnp.stack([loss.mean(), value.mean()])

    def _one_update(
        self, rate: jax.Array, state: State, inputs: tuple[Batch, jax.Array | None]
    ) -> tuple[State, tuple[jax.Array, ...]]:
        gradients, outputs = self.gradients(state, *inputs)
        return self.apply(state, gradients, rate), outputs

    def _greedy_target(self, online: jax.Array, target: jax.Array, batch: Batch) -> jax.Array:
        choosing = online if self.config.double else target
        return losses.bootstrap(choosing, target, batch.get("next_mask"), self.q.options)

    def _keys(self, rng: np.random.Generator, *shape: int) -> np.ndarray | None:
        return rng.integers(2**32, size=(*shape, 2), dtype=np.uint32) if self.config.noisy else None


def _network(state: State) -> Weights:
    return {name: state.weights[name] for name in state.target}
