"""What SAC and TD3 share: twin critics with soft targets, and an actor that maximises them.

An encoder learns from the critics' loss alone, as in Yarats et al. (2021).
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol, TypeVar

import numpy as np

from playout.envs.contract import View, network_input
from playout.errors import PlayoutError
from playout.learning import schedules
from playout.learning.agent import Batch, Exploration, Penalty, State
from playout.learning.algorithms.base import Traits
from playout.learning.algorithms.lazy import (
    compiling,
    critic_moments,
    devices,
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
from playout.learning.algorithms.off_policy import DEMOS, IMAGES, OffPolicy, OffPolicyConfig
from playout.runs.budget import ScheduleState
from playout.runs.settings import Values, setting

if TYPE_CHECKING:
    from playout.envs.spaces import Spec
    from playout.nets.actor_critic import ActorCriticNetwork, Value
    from playout.nets.weights import Weights

Metrics = dict[str, "jax.Array"]
_Actor = tuple["Weights", "optax.OptState"]

BOX: Values = {
    "envs": 4,
    "learn_every": 32,
    "updates": 32,
    "batch_size": 128,
    "n_step": 1,
    "learning_rate": 1e-3,
    "final_rate_share": 0.2,
    "noise_steps": 0,
    "warmup": 4000,
    "epsilon_start": 0.0,
    "epsilon_end": 0.0,
}
SMALL_BOX: Values = {
    "hidden": (64, 64),
    "n_step": 3,
    "buffer": 25_000,
    "noise_steps": 64,
    "warmup": 1000,
    "epsilon_start": 0.5,
    "epsilon_fraction": 0.3,
}
BOX_DATA: Values = DEMOS | {
    "pretrain_updates": 10_000,
    "imitation": 0.02,
    "demo_share": 0.5,
    "n_step": 1,
}
BOX_HER: Values = {"n_step": 1, "gamma": 0.95, "buffer": None, "hidden": (64, 64)}
FEW_NUMBERS = 12
MAX_HORIZON = 1000  # Of 1 / (1 − gamma), for critics with atoms.
_TOP_REWARD = 4.0  # The outermost atom is the value of this many typical rewards at every step,
_LEAST_LIMIT = 100.0  # or of this many at once.
_LEAST_VARIANCE = 0.01
_TEMPERATURE = "network/log_temperature"
_PACE = {_TEMPERATURE: 5.0}  # The temperature has further to move than any weight.
_uniform = np.vectorize(lambda normal: math.erf(normal / math.sqrt(2)), otypes=[np.float32])


@dataclass(frozen=True, kw_only=True)
class ActorCriticConfig(OffPolicyConfig):
    """Actor and critics."""

    policy_every: int = setting(2, "updates of the critics for each of the actor", low=1, high=1000)
    noise_steps: float = setting(
        64.0, "longest time over which exploration noise is correlated; 0 makes it white",
        low=0, high=10**6,
    )  # fmt: skip
    batch_norm: bool = setting(False, "normalise the critics over the batch, in place of each row")
    atoms: int = setting(
        0, "values to which a critic gives chances; with 0 it gives one value", low=0, high=1001
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.batch_norm and self.batch_size < 2:
            raise PlayoutError(
                "batch_norm needs a batch_size of at least 2. Or add --no-batch-norm."
            )
        if self.atoms in (1, 2):
            raise PlayoutError(f"atoms must be 0, or at least 3, not {self.atoms}.")
        if self.atoms and (need := needed_for_atoms(vars(self))):
            raise PlayoutError(f"Critics with atoms need {need}. Change that, or give --atoms 0.")


def needed_for_atoms(values: Values) -> str | None:
    """What these settings would have to be for critics with atoms, or None if they suit them."""
    if not values.get("normalize_rewards", True):
        return "normalised rewards"
    if values.get("gamma", 0) > 1 - 1 / MAX_HORIZON:
        return f"a gamma of at most {1 - 1 / MAX_HORIZON}"
    if values.get("loss") == "huber":
        return "their own loss, the cross-entropy, in place of --loss huber"
    return None


C = TypeVar("C", bound=ActorCriticConfig)


class ActorCriticAlgorithm(OffPolicy[C]):
    spaces = ("Box",)
    tables: ClassVar = {
        "With Box actions": BOX,
        f"If those and the observation are {FEW_NUMBERS} numbers or fewer": SMALL_BOX,
        "With images": IMAGES,
        "With --demos": DEMOS,
        "With --data and Box actions": BOX_DATA,
        "With --her and Box actions": BOX_HER,
    }
    her_defaults, data_defaults = BOX_HER, BOX_DATA
    rule: Callable[[C], Rule]

    def own_defaults(self, traits: Traits, given: Values) -> Values:
        small = SMALL_BOX if traits.numbers <= FEW_NUMBERS else {}
        return BOX | small | (IMAGES if traits.images else {})

    def describe_network(self, config: C) -> Spec:
        spec: Spec = {"batch_norm": True} if config.batch_norm else {}
        if config.atoms:
            limit = max(_TOP_REWARD / (1 - config.gamma), _LEAST_LIMIT)
            spec["support"] = {"count": config.atoms, "limit": limit}
        return spec

    def agent(self, config: C, spec: Spec, own: networks.OwnNetwork | None) -> ActorCritic:
        network = self.network(config, spec, own)
        assert isinstance(network, networks.ActorCriticNetwork)
        rule, sparse = self.rule(config), config.sparsity > 0
        return ActorCritic(config, network, rule, sparse=sparse, logged="data" in spec)


class Rule(Protocol):
    """Where the algorithms differ. `noise` is standard normal, in the shape of the actions."""

    deterministic: bool  # Such an actor explores at a set scale, and has a target of its own.

    def scale(self, fraction: float) -> float:
        """That scale, at this share of the run."""

    def explore(self, outputs: jax.Array, noise: jax.Array, scale: jax.Array) -> jax.Array:
        """Actions for training, from the actor's outputs."""

    def next_action(
        self, network: ActorCriticNetwork, features: jax.Array, noise: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """The actions to bootstrap from, and what to add to their values, `[B]`."""

    def actor_loss(
        self, network: ActorCriticNetwork, features: jax.Array, value: Value, noise: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        """The loss of the actor and the temperature, and metrics."""


class Fit(NamedTuple):
    """What the critics' loss finds on its way."""

    errors: jax.Array  # For priorities, `[B]`.
    q: jax.Array  # The mean value, in the environment's units.
    features: jax.Array
    moments: Weights  # The batch's, for critics that are normalised over it.


class ActorCritic:
    """The `Agent` for Box actions. With `sparse`, pruned weights stay at zero.

    `logged` says that the steps to imitate may be poor. The imitation term is then divided by the
    square of its own mean. So it is strong for a log that has one action in each state, and weak
    for one that has tried many.
    """

    penalty: Penalty | None = None

    def __init__(
        self,
        config: ActorCriticConfig,
        network: ActorCriticNetwork,
        rule: Rule,
        *,
        sparse: bool = False,
        logged: bool = False,
    ) -> None:
        self.config, self._rule, self._logged = config, rule, logged
        self.function = networks.ActorFunction(network)
        self.action = np.zeros((1, network.dimensions), np.float32)
        names = self.function.skeleton.initial
        self._actor = [n for n in names if n.startswith(("network/actor.", _TEMPERATURE))]
        self._moments = critic_moments.moment_names(names)
        self._critic = [name for name in names if name not in self._actor + self._moments]
        self._sparse = pruning.prunable(names) if sparse else []
        self._optimizer = optimizers.clipped(optimizers.direction(config), config.grad_clip)
        self._explore = devices.Acting(self._exploring, networks.multiplications(network))
        self._burst = compiling.compiled_update(self._scan)
        self._errors = jax.jit(
            lambda w, batch: self.loss(w, w, batch, 0 * batch["action"], learning=False)[1].errors
        )

    def init(self, statistics: Weights) -> State:
        network = pruning.unpruned(self.function.skeleton.initial, self._sparse)
        parts = {"actor": _only(network, self._actor), "critic": _only(network, self._critic)}
        optimizer = {
            n: optimizers.first_moments(self._optimizer, part) for n, part in parts.items()
        }
        followed = network if self._rule.deterministic else self._critic + self._moments
        return states.first_state(network | statistics, _only(network, followed), optimizer)

    def exploration(self, moment: ScheduleState) -> Exploration:
        epsilon = schedules.epsilon(self.config, moment.steps, moment.furthest)
        return Exploration(epsilon, scale=self._rule.scale(moment.furthest))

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
        self,
        weights: Weights,
        target: Weights,
        batch: Batch,
        noise: jax.Array,
        learning: bool = True,
    ) -> tuple[jax.Array, Fit]:
        """The critics' loss. Unless they are `learning`, no row's error depends on the others."""
        frozen = jax.lax.stop_gradient(weights)
        unit = scaling.reward_unit(frozen)
        network, features = self.function(weights, batch["observation"])
        if learning and self._moments:
            outputs, measured = network.measured(features, batch["action"])
            moments = jax.lax.stop_gradient(critic_moments.moments_of(measured))
            target = target | critic_moments.shifted(target, frozen, moments)
        else:
            outputs, moments = network.outputs(features, batch["action"]), {}

        later, following = self.function(frozen | target, batch["next_observation"])
        action, bonus = self._rule.next_action(later, following, noise)
        futures = later.outputs(following, action)
        one, other = map(later.value_of, futures)
        reward, discount = batch["return"] / unit, batch["discount"]
        wanted = reward + discount * (jnp.minimum(one, other) + bonus)
        values = [network.value_of(output) for output in outputs]
        first, second = (wanted - value for value in values)

        if (support := network.support) is None:
            loss = self._cost(first) + self._cost(second)
        else:  # The whole distribution of the lower critic is the target.
            chances = support.chances(jnp.where((one < other)[:, None], futures[0], futures[1]))
            returns = reward[:, None] + discount[:, None] * (support.atoms + bonus[:, None])
            chances = support.project(returns, chances)
            loss = jnp.add(*(support.cross_entropy(output, chances) for output in outputs))
        errors = (jnp.abs(first) + jnp.abs(second)) / 2
        fit = Fit(errors, values[0].mean() * unit, features, moments)
        return (loss * batch.get("weight", 1.0)).mean(), fit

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

    def _exploring(
        self, weights: Weights, observations: jax.Array, noise: jax.Array, scale: jax.Array
    ) -> jax.Array:
        network, features = self.function(weights, observations)
        return self._rule.explore(network.actor(features), noise, scale)

    def _cost(self, errors: jax.Array) -> jax.Array:
        huber = self.config.loss == "huber"
        return losses.huber(errors, self.config.huber_delta) if huber else 0.5 * errors**2

    def _scan(
        self, state: State, batches: Batch, noise: jax.Array, rate: jax.Array
    ) -> tuple[State, jax.Array, Metrics]:
        one = functools.partial(self._one_update, rate)
        state, outputs = jax.lax.scan(one, state, (batches, noise))
        if self._moments:
            network = self.function.skeleton.fill(state.weights)
            state = state._replace(
                weights=state.weights | critic_moments.with_unit_weights(network)
            )
        errors, critics, actor = outputs
        steps = actor.pop("actor_steps").sum()
        summary = {name: values.sum() / jnp.maximum(steps, 1) for name, values in actor.items()}
        summary |= {name: values.mean() for name, values in critics.items()}
        return state, errors, summary | {"actor_steps": steps}

    def _one_update(
        self, rate: jax.Array, state: State, inputs: tuple[Batch, jax.Array]
    ) -> tuple[State, tuple[jax.Array, Metrics, Metrics]]:
        batch, noise = inputs

        def of_critics(part: Weights) -> tuple[jax.Array, Fit]:
            return self.loss(state.weights | part, state.target, batch, noise[0])

        part = _only(state.weights, self._critic)
        (loss, fit), gradients = jax.value_and_grad(of_critics, has_aux=True)(part)
        part, moments = optimizers.descend(
            self._optimizer, part, state.optimizer["critic"], gradients, rate, self._sparse
        )
        weights = state.weights | part | critic_moments.averaged(state.weights, fit.moments)
        updates = state.updates + 1

        actor = _only(weights, self._actor), state.optimizer["actor"]
        improve = functools.partial(self._improve, weights, fit.features, batch, noise[1], rate)
        if self.config.policy_every == 1:
            actor, metrics = improve(actor)
        else:
            idle = jax.tree.map(jnp.zeros_like, jax.eval_shape(improve, actor)[1])
            due = updates % self.config.policy_every == 0
            actor, metrics = jax.lax.cond(due, improve, lambda same: (same, idle), actor)
        weights |= actor[0]
        following = _only(weights, state.target)
        target = optax.incremental_update(following, state.target, self.config.tau)
        state = State(weights, target, {"actor": actor[1], "critic": moments}, updates)
        return state, (fit.errors, {"loss": loss, "q": fit.q}, metrics)

    def _improve(
        self,
        weights: Weights,
        features: jax.Array,
        batch: Batch,
        noise: jax.Array,
        rate: jax.Array,
        actor: _Actor,
    ) -> tuple[_Actor, Metrics]:
        """One step of the actor and the temperature, with their optimiser."""

        def of_actor(part: Weights) -> tuple[jax.Array, Metrics]:
            network = self.function.skeleton.fill(weights | part)
            value = functools.partial(network.values, features)
            loss, metrics = self._rule.actor_loss(network, features, value, noise)
            if "imitation" in batch:  # Behaviour cloning, as in Nair et al. (2018).
                gap = jnp.square(network.greedy(features) - batch["action"]).sum(axis=1)
                if self._logged:
                    shown = batch["imitation"] > 0
                    variance = jax.lax.stop_gradient(gap @ shown / jnp.maximum(shown.sum(), 1))
                    gap /= (variance / network.dimensions + _LEAST_VARIANCE) ** 2
                loss += (batch["imitation"] * gap).mean()
            if self.penalty is not None:
                loss += self.penalty(weights | part, batch)
            return loss, metrics

        gradients, metrics = jax.grad(of_actor, has_aux=True)(actor[0])
        actor = optimizers.descend(self._optimizer, *actor, gradients, rate, self._sparse, _PACE)
        return actor, metrics | {"actor_steps": jnp.float32(1)}


def _only(values: Weights, names: Iterable[str]) -> Weights:
    return {name: values[name] for name in names}
