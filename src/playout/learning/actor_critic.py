"""What SAC and TD3 share: twin critics with soft targets, and an actor that climbs them.

An encoder learns from the critics' loss alone, as in Yarats et al. (2021).
"""

import functools
import math
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax

from playout.envs.contract import View, network_input
from playout.learning import losses, schedules
from playout.learning.actor_function import ActorFunction
from playout.learning.agent import Batch, Exploration, State
from playout.learning.config import ActorCriticConfig
from playout.learning.optimizers import clipped, direction, stepped
from playout.learning.pruning import prunable, unpruned
from playout.learning.scaling import reward_unit
from playout.nets.actor_critic import ActorCriticNetwork, Value
from playout.nets.weights import Weights
from playout.runs.budget import ScheduleState

_TEMPERATURE = "network/log_temperature"
_TEMPERATURE_PACE = 5.0  # One number has further to go than any weight.
_uniform = np.vectorize(lambda normal: math.erf(normal / math.sqrt(2)), otypes=[np.float32])


class Rule(Protocol):
    """Where the algorithms differ. `noise` is standard normal, in the shape of the actions."""

    deterministic: bool  # Such an actor explores at a set scale, and has a target of its own.

    def explore(self, outputs: jax.Array, noise: jax.Array, scale: jax.Array) -> jax.Array:
        """Actions for training, from the actor's outputs."""

    def next_value(
        self, network: ActorCriticNetwork, features: jax.Array, value: Value, noise: jax.Array
    ) -> jax.Array:
        """What to bootstrap from, `[B]`."""

    def actor_loss(
        self, network: ActorCriticNetwork, features: jax.Array, value: Value, noise: jax.Array
    ) -> tuple[jax.Array, dict[str, jax.Array]]:
        """The loss of the actor and the temperature, and metrics."""


class ActorCritic:
    """The `Agent` for Box actions. With `sparse`, pruned weights stay at zero."""

    def __init__(
        self,
        config: ActorCriticConfig,
        network: ActorCriticNetwork,
        rule: Rule,
        *,
        sparse: bool = False,
    ) -> None:
        self.config, self._rule = config, rule
        self.function = ActorFunction(network)
        self.action = np.zeros((1, network.dimensions), np.float32)
        names = self.function.skeleton.initial
        self._actor = [n for n in names if n.startswith(("network/actor.", _TEMPERATURE))]
        self._critic = [name for name in names if name not in self._actor]
        self._sparse = prunable(names) if sparse else []
        self._optimizer = clipped(direction(config), config.grad_clip)
        self._explore = jax.jit(self._exploring)
        self._burst = jax.jit(self._scan)
        self._errors = jax.jit(lambda w, batch: self.loss(w, w, batch, 0 * batch["action"])[1][0])

    def init(self, scaling: Weights) -> State:
        network = unpruned(self.function.skeleton.initial, self._sparse)
        parts = {"actor": _only(network, self._actor), "critic": _only(network, self._critic)}
        optimizer = jax.jit(lambda p: {name: self._optimizer.init(p[name]) for name in p})(parts)
        target = dict(network) if self._rule.deterministic else parts["critic"]
        return jax.device_put(State(network | scaling, target, optimizer, np.int32(0)))

    def exploration(self, moment: ScheduleState) -> Exploration:
        config = self.config
        scale = schedules.linear(
            config.noise_start, config.noise_end, moment.furthest, config.noise_fraction
        )
        return Exploration(schedules.epsilon(config, moment.steps, moment.furthest), scale=scale)

    def act(
        self,
        weights: Weights,
        view: View,
        exploration: Exploration | None = None,
        rng: np.random.Generator | None = None,
    ) -> np.ndarray:
        observations = network_input(view)
        if exploration is None or rng is None:
            return self.function.greedy(weights, observations)
        noise = exploration.noise
        assert noise is not None
        explores = rng.random(len(noise)) < exploration.epsilon
        if explores.all():  # Random actions are uniform, and follow the same noise.
            return _uniform(noise)
        scale = np.float32(exploration.scale)
        actions = np.asarray(self._explore(weights, observations, noise, scale))
        return np.where(explores[:, None], _uniform(noise), actions) if explores.any() else actions

    def loss(
        self, weights: Weights, target: Weights, batch: Batch, noise: jax.Array
    ) -> tuple[jax.Array, tuple[jax.Array, jax.Array, jax.Array]]:
        """The critics' loss, with the per-sample errors, the mean value and the features."""
        frozen = jax.lax.stop_gradient(weights)
        later, following = self.function(frozen | target, batch["next_observation"])
        future = self._rule.next_value(
            later, following, functools.partial(later.values, following), noise
        )
        wanted = batch["return"] / reward_unit(frozen) + batch["discount"] * future
        network, features = self.function(weights, batch["observation"])
        values = network.values(features, batch["action"])
        first, second = (wanted - value for value in values)
        loss = (self._cost(first) + self._cost(second)) * batch.get("weight", 1.0)
        errors = (jnp.abs(first) + jnp.abs(second)) / 2
        return loss.mean(), (errors, values[0].mean() * reward_unit(frozen), features)

    def errors(self, weights: Weights, batch: Batch) -> np.ndarray:
        return np.asarray(self._errors(weights, batch))

    def update(
        self, state: State, batches: Batch, moment: ScheduleState, rng: np.random.Generator
    ) -> tuple[State, np.ndarray, dict[str, float]]:
        rate = schedules.learning_rate(self.config, moment.fraction)
        updates, *shape = batches["action"].shape
        noise = rng.standard_normal((updates, 2, *shape), np.float32)
        state, errors, summary = self._burst(state, batches, noise, np.float32(rate))
        metrics = {name: float(value) for name, value in jax.device_get(summary).items()}
        if not metrics.pop("actor_steps"):
            metrics = _only(metrics, ["loss", "q"])
        if self._rule.deterministic:
            metrics["noise"] = self.exploration(moment).scale
        return state, np.asarray(errors), metrics | {"learning_rate": rate}

    def _exploring(self, weights: Weights, observations: Any, noise: Any, scale: Any) -> jax.Array:
        network, features = self.function(weights, observations)
        return self._rule.explore(network.actor(features), noise, scale)

    def _cost(self, errors: jax.Array) -> jax.Array:
        huber = self.config.loss == "huber"
        return losses.huber(errors, self.config.huber_delta) if huber else 0.5 * errors**2

    def _scan(self, state: State, batches: Batch, noise: jax.Array, rate: jax.Array) -> Any:
        one = functools.partial(self._one_update, rate)
        state, (errors, critics, actor) = jax.lax.scan(one, state, (batches, noise))
        steps = actor.pop("actor_steps").sum()
        summary = {name: values.sum() / jnp.maximum(steps, 1) for name, values in actor.items()}
        summary |= {name: values.mean() for name, values in critics.items()}
        return state, errors, summary | {"actor_steps": steps}

    def _one_update(self, rate: jax.Array, state: State, inputs: Any) -> tuple[State, Any]:
        batch, noise = inputs

        def of_critics(part: Weights) -> Any:
            return self.loss(state.weights | part, state.target, batch, noise[0])

        part = _only(state.weights, self._critic)
        (loss, (errors, q, features)), gradients = jax.value_and_grad(of_critics, has_aux=True)(
            part
        )
        step, moments = self._optimizer.update(gradients, state.optimizer["critic"], part)
        weights = state.weights | stepped(part, step, rate, self._sparse)
        updates = state.updates + 1

        actor = _only(weights, self._actor), state.optimizer["actor"]
        improve = functools.partial(self._improve, weights, features, batch, noise[1], rate)
        if self.config.policy_every == 1:
            actor, metrics = improve(actor)
        else:
            idle = jax.tree.map(jnp.zeros_like, jax.eval_shape(improve, actor)[1])
            due = updates % self.config.policy_every == 0
            actor, metrics = jax.lax.cond(due, improve, lambda same: (same, idle), actor)
        weights |= actor[0]
        following = _only(weights, list(state.target))
        target = optax.incremental_update(following, state.target, self.config.tau)
        state = State(weights, target, {"actor": actor[1], "critic": moments}, updates)
        return state, (errors, {"loss": loss, "q": q}, metrics)

    def _improve(
        self, weights: Weights, features: Any, batch: Batch, noise: Any, rate: Any, actor: Any
    ) -> Any:
        """One step of the actor and the temperature, with their optimiser."""

        def of_actor(part: Weights) -> Any:
            network = self.function.skeleton.fill(weights | part)
            value = functools.partial(network.values, features)
            loss, metrics = self._rule.actor_loss(network, features, value, noise)
            if "imitation" in batch:  # Behaviour cloning, as in Nair et al. (2018).
                gap = jnp.square(network.greedy(features) - batch["action"]).sum(axis=1)
                loss += (batch["imitation"] * gap).mean()
            return loss, metrics

        part, moments = actor
        gradients, metrics = jax.grad(of_actor, has_aux=True)(part)
        step, moments = self._optimizer.update(gradients, moments, part)
        if _TEMPERATURE in step:
            step[_TEMPERATURE] *= _TEMPERATURE_PACE
        metrics["actor_steps"] = jnp.float32(1)
        return (stepped(part, step, rate, self._sparse), moments), metrics


def _only(values: dict[str, Any], names: list[str]) -> dict[str, Any]:
    return {name: values[name] for name in names}
