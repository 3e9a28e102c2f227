"""What the loop needs from an agent."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from playout.envs.contract import View
from playout.runs.budget import ScheduleState

if TYPE_CHECKING:
    import jax
    import optax

    from playout.nets.weights import Weights

Batch = dict[str, Any]
"""Transitions, as NumPy or JAX arrays, with the keys that `Replay.sample` gives."""

Penalty = Callable[["Weights", Batch], "jax.Array"]
"""One more term of a loss."""


class State(NamedTuple):
    """All that learning changes. `weights` alone are enough to act."""

    weights: Weights  # The network's, and the statistics under `scaling/`.
    target: Weights
    optimizer: optax.OptState
    updates: jax.Array | np.int32


class Exploration(NamedTuple):
    """The chance, for all environments or for each, of a step that is not the agent's own."""

    epsilon: float | np.ndarray  # A random legal action.
    guided: float = 0.0  # The view's `guide`.
    scale: float = 0.0  # Of `noise`, for a policy that has no spread of its own.
    noise: np.ndarray | None = None  # For Box actions, the actor adds standard normal `[E, D]`.


class Agent(Protocol):
    """A learning rule. It holds no state of its own, so one agent serves any loop."""

    action: np.ndarray  # A batch of one action, for its shape and type.

    def init(self, statistics: Weights, /) -> State:
        """The first state, with the `statistics` for scaling among its weights."""

    def exploration(self, moment: ScheduleState) -> Exploration:
        """How much to explore now."""

    def act(
        self,
        weights: Weights,
        view: View,
        exploration: Exploration | None = None,
        rng: np.random.Generator | None = None,
    ) -> np.ndarray:
        """An action for each row of the view: greedy, unless it is told how to explore."""

    def errors(self, weights: Weights, batch: Batch) -> np.ndarray:
        """The `[B]` errors that `update` would give, with these weights as the target too."""

    def update(
        self, state: State, batches: Batch, moment: ScheduleState, rng: np.random.Generator
    ) -> tuple[State, np.ndarray, dict[str, float]]:
        """One update per batch of a `[K, B, ...]` stack.

        Gives the new state, the `[K, B]` errors for priorities, and metrics that include `loss`.
        """


@runtime_checkable
class Penalized(Protocol):
    """An agent that adds `penalty` to the loss of the network that acts."""

    penalty: Penalty | None
