"""Mean-field Q-learning (Yang et al., 2018), for many agents that share one network.

Each agent is a row of a `BatchedEnv`. The environment puts `mean_action` into the agent's
observation, so a transition's next observation holds the next mean action, ā′, by itself.
"""

from dataclasses import dataclass

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from playout.envs.contract import View
from playout.learning import losses
from playout.learning.agent import Batch, Exploration, State
from playout.learning.algorithms.dqn import DQN, DQNConfig
from playout.nets.weights import Weights
from playout.runs.budget import ScheduleState

NOBODY = -1


@dataclass(frozen=True)
class Cooling:
    """A temperature that falls geometrically over the first `span` of a run, and then stays."""

    start: float
    end: float
    span: float = 1.0

    def __call__(self, fraction: float) -> float:
        done = 1.0 if fraction >= self.span else fraction / self.span
        return float(self.start * (self.end / self.start) ** done)


def mean_action(neighbours: np.ndarray, actions: np.ndarray, count: int) -> np.ndarray:
    """ā `[agents, count]`: the mean one-hot action of each agent's neighbours, or 0 with none.

    `neighbours` `[agents, k]` holds their indices, padded with `NOBODY`. An agent that has not
    acted yet has the action `NOBODY`, and is left out.
    """
    taken = np.where(neighbours == NOBODY, NOBODY, actions[neighbours])
    agent, slot = np.nonzero(taken != NOBODY)
    votes = np.bincount(agent * count + taken[agent, slot], minlength=len(neighbours) * count)
    table = votes.reshape(-1, count).astype(np.float32)
    return table / np.maximum(table.sum(axis=1, keepdims=True), 1)


def boltzmann(values: jax.Array, mask: jax.Array | None, temperature: jax.Array) -> jax.Array:
    """π ∝ exp(Q / T) over the legal actions, `[B, A]`. It is all 0 where none is legal."""
    return jax.nn.softmax(losses.expected(values) / temperature, axis=1, where=mask)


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
    return mixture(boltzmann(online, batch.get("next_mask"), batch["temperature"]), target)


class MeanFieldDQN(DQN):
    """A DQN that acts by `boltzmann` and learns towards `mean_field_target`.

    It runs in the single loop. The temperature is the exploration's `scale`, in the units of the
    network's values, and ε serves only the loop's warm-up.
    """

    def __init__(
        self, config: DQNConfig, network: eqx.Module, actions: int, cooling: Cooling
    ) -> None:
        super().__init__(config, network, actions, target=mean_field_target)
        self.cooling = cooling
        self._policy = jax.jit(self._chances)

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
        inputs = view["observation"], view.get("mask"), np.float32(temperature), key
        ends = np.asarray(self._policy(weights, *inputs)).cumsum(axis=1, dtype=np.float64)
        marks = rng.random((len(ends), 1)) * ends[:, -1:]
        return (ends > marks).argmax(axis=1).astype(np.int32)

    def errors(self, weights: Weights, batch: Batch) -> np.ndarray:
        return super().errors(weights, {"temperature": np.float32(self.cooling.end)} | batch)

    def update(
        self, state: State, batches: Batch, moment: ScheduleState, rng: np.random.Generator
    ) -> tuple[State, np.ndarray, dict[str, float]]:
        temperature = self.cooling(moment.furthest)
        each = np.full(len(batches["action"]), temperature, np.float32)
        state, errors, metrics = super().update(state, batches | {"temperature": each}, moment, rng)
        return state, errors, metrics | {"temperature": temperature}

    def _chances(
        self,
        weights: Weights,
        rows: jax.Array,
        mask: jax.Array | None,
        temperature: jax.Array,
        key: jax.Array | None,
    ) -> jax.Array:
        return boltzmann(self.q(weights, rows, key)[0], mask, temperature)
