"""Mean-field Q-learning (Yang et al., 2018), for many agents that share one network.

Each agent is a row of a `BatchedEnv`. The environment puts `mean_action` into the agent's
observation, so a transition's next observation holds the next mean action, ā′, by itself.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from playout.envs.contract import View, network_input
from playout.errors import PlayoutError
from playout.learning.agent import Batch, Exploration, State
from playout.learning.algorithms.base import Traits
from playout.learning.algorithms.dqn import DQN, DQNAlgorithm, DQNConfig, DQNTrainConfig
from playout.learning.algorithms.lazy import boltzmann, jax, jnp, networks
from playout.learning.config import ExplorationConfig
from playout.runs.budget import ScheduleState
from playout.runs.settings import Values, setting

if TYPE_CHECKING:
    import equinox as eqx

    from playout.envs.spaces import Spec
    from playout.nets.weights import Weights

NOBODY = -1
DEFAULTS: Values = {"n_step": 1, "dueling": True, "gamma": 0.9, "hidden": (64, 64)}
_UNUSED = ("double", *(field.name for field in ExplorationConfig.fields()))


@dataclass(frozen=True, kw_only=True)
class MeanFieldConfig(DQNTrainConfig):
    """Mean-field Q-learning."""

    mean_action: bool = setting(True, "show each agent the mean of its neighbours' last actions")
    temperature_start: float = setting(0.3, "of the softmax, in typical rewards", above=0)
    temperature_end: float = setting(0.05, "once it has fallen, and in evaluations", above=0)
    temperature_fraction: float = setting(
        0.9, "share of the budget in which it falls", low=0, high=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in _UNUSED:
            if getattr(self, name) != getattr(DQNTrainConfig, name):
                raise PlayoutError(
                    f"{name} has no effect in mean-field, which explores and bootstraps by a "
                    "softmax. See --temperature-start and --temperature-end."
                )


class MeanFieldAlgorithm(DQNAlgorithm):
    settings, spaces, many_agents_only = MeanFieldConfig, ("Discrete",), True
    tables: ClassVar = {"For mean-field": DEFAULTS}

    def defaults(self, traits: Traits, given: Values) -> Values:
        defaults = DEFAULTS | super().defaults(traits, given)
        defaults |= {"temperature_start": 0.1} if given.get("start_from") else {}
        return {name: value for name, value in defaults.items() if name not in _UNUSED}

    def describe_network(self, config: DQNTrainConfig) -> Spec:
        assert isinstance(config, MeanFieldConfig)
        return super().describe_network(config) | {"temperature": config.temperature_end}

    def agent(self, config: DQNTrainConfig, spec: Spec, own: networks.OwnNetwork | None) -> DQN:
        assert isinstance(config, MeanFieldConfig)
        ends = config.temperature_start, config.temperature_end
        cooling = Cooling(*ends, config.temperature_fraction)
        network = self.network(config, spec, own)
        return MeanFieldDQN(config, network, spec["action"]["n"], cooling, config.shift)

    def function(
        self, spec: Spec, rng: np.random.Generator, own: networks.OwnNetwork | None
    ) -> boltzmann.BoltzmannFunction:
        network = networks.build_network(spec, rng, own)
        return boltzmann.BoltzmannFunction(network, spec["network"]["temperature"])


@dataclass(frozen=True)
class Cooling:
    """A temperature that falls geometrically over the first `span` of a run, and then stays."""

    start: float
    end: float
    span: float = 1.0

    def __call__(self, fraction: float) -> float:
        done = 1.0 if fraction >= self.span else fraction / self.span
        return float(self.start * (self.end / self.start) ** done)


def mean_action(neighbours: np.ndarray | None, actions: np.ndarray, count: int) -> np.ndarray:
    """ā `[agents, count]`: the mean one-hot action of each agent's neighbours, or 0 with none.

    `neighbours` `[agents, k]` holds their indices, padded with `NOBODY`; with None, they are all
    the other agents. An agent that has not acted has the action `NOBODY`, and is left out.
    """
    if neighbours is None:
        own = actions[:, None] == np.arange(count)
        votes = own.sum(axis=0) - own
    else:
        taken = np.where(neighbours == NOBODY, NOBODY, actions[neighbours])
        agent, slot = np.nonzero(taken != NOBODY)
        votes = np.bincount(agent * count + taken[agent, slot], minlength=len(neighbours) * count)
    table = votes.reshape(-1, count).astype(np.float32)
    return table / np.maximum(table.sum(axis=1, keepdims=True), 1)


def mixture(policy: jax.Array, values: jax.Array) -> jax.Array:
    """The policy's mean of values `[B, A]`, or N equal atoms of its mixture of `[B, A, N]`.

    Averaging quantiles would lose the spread between the actions. So the actions' distributions
    are laid end to end, each as wide as its chance, and read at N even levels. That is systematic
    resampling: each action has its share of the atoms to within one, and nothing is sorted.
    """
    if values.ndim == 2:
        return (policy * values).sum(axis=1)
    _, actions, count = values.shape
    levels = (jnp.arange(count) + 0.5) / count
    ends = jnp.cumsum(policy, axis=1)
    action = jnp.minimum((ends[:, None, :] <= levels[:, None]).sum(axis=2), actions - 1)
    end, chance = (jnp.take_along_axis(table, action, axis=1) for table in (ends, policy))
    within = 1 - (end - levels) / jnp.maximum(chance, 1e-12)
    quantile = jnp.clip(within * count, 0, count - 1).astype(jnp.int32)
    atoms = jnp.take_along_axis(values.reshape(len(values), -1), action * count + quantile, axis=1)
    return jnp.where(ends[:, -1:] > 0, atoms, 0.0)


def mean_field_target(online: jax.Array, target: jax.Array, batch: Batch) -> jax.Array:
    """A `TargetRule`: the target network's values at (s′, ā′), mixed by the online policy."""
    policy = boltzmann.boltzmann(online, batch.get("next_mask"), batch["temperature"])
    return mixture(policy, target)


class MeanFieldDQN(DQN):
    """A DQN that acts by `boltzmann` and learns towards `mean_field_target`.

    It runs in the single loop. The temperature is the exploration's `scale`, in the units of the
    network's values, and ε serves only the loop's warm-up.
    """

    def __init__(
        self, config: DQNConfig, network: eqx.Module, actions: int, cooling: Cooling, shift: int = 0
    ) -> None:
        super().__init__(config, network, actions, target=mean_field_target, shift=shift)
        self.cooling = cooling
        self.q: boltzmann.BoltzmannFunction = boltzmann.BoltzmannFunction(network, cooling.end)

    def exploration(self, moment: ScheduleState) -> Exploration:
        return Exploration(0.0, scale=self.cooling(moment.furthest))

    def act(
        self,
        weights: Weights,
        view: View,
        exploration: Exploration | None = None,
        rng: np.random.Generator | None = None,
    ) -> np.ndarray:
        if exploration is None or rng is None or np.any(exploration.epsilon):
            return super().act(weights, view, exploration, rng)
        return self.draw(weights, view, exploration.scale, rng, self._keys(rng))

    def draw(
        self,
        weights: Weights,
        view: View,
        temperature: float,
        rng: np.random.Generator,
        key: np.ndarray | None = None,
    ) -> np.ndarray:
        """An action for each agent from π. Without a key, noisy layers are silent."""
        rows, mask = network_input(view), view.get("mask")
        return self.q.draw(weights, rows, mask, self.q.noise(rng, len(rows)), temperature, key)

    def errors(self, weights: Weights, batch: Batch) -> np.ndarray:
        return super().errors(weights, {"temperature": np.float32(self.cooling.end)} | batch)

    def update(
        self, state: State, batches: Batch, moment: ScheduleState, rng: np.random.Generator
    ) -> tuple[State, np.ndarray, dict[str, float]]:
        temperature = self.cooling(moment.furthest)
        each = np.full(len(batches["action"]), temperature, np.float32)
        state, errors, metrics = super().update(state, batches | {"temperature": each}, moment, rng)
        return state, errors, metrics | {"temperature": temperature}
