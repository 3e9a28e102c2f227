"""What a planner needs from a simulator."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium import Space
from numpy.typing import ArrayLike

States = Any
"""An array with a row for each state, of any dtype, or a tuple or dict of such arrays."""


class Outcome(NamedTuple):
    """The result of a step in N states."""

    states: States
    observations: np.ndarray  # Numbers [N, ...]. Distances between walkers are measured on these.
    rewards: np.ndarray  # [N]
    terminated: np.ndarray  # bool [N]
    truncated: np.ndarray | None = None  # bool [N]: cut off by a time limit.
    masks: np.ndarray | None = None  # bool [N, actions]: the legal ones of a Discrete space.
    lost: np.ndarray | None = None  # bool [N]: a life was lost, though the episode goes on.

    @property
    def ended(self) -> np.ndarray:
        return self.terminated if self.truncated is None else self.terminated | self.truncated


Prior = Callable[[np.ndarray, np.ndarray | None, np.random.Generator], ArrayLike]
"""From observations, masks and a generator to an action for each walker."""

Duration = Callable[[np.ndarray, np.random.Generator], ArrayLike]
"""From observations and a generator to how many dt units each walker holds its action."""

OutcomeHook = Callable[[Outcome], ArrayLike]
"""From an outcome to a reward, an end flag or an observation for each walker."""


class Simulator(Protocol):
    """A function from states and actions to new states.

    A state is a value: stepping it again with the same action gives the same outcome, so any
    randomness belongs in the state. A simulator may also have `render(states)`, which draws a batch
    of one state as uint8 `[height, width, 3]`.
    """

    @property
    def action_space(self) -> Space:
        """A Gymnasium Discrete, Box, MultiDiscrete or MultiBinary."""

    def reset(self, seed: int) -> Outcome:
        """The first state, as a batch of one. Its reward and end flags are not read."""

    def step(self, states: States, actions: np.ndarray) -> Outcome:
        """Take one action in each of N states, none of which has ended."""


class Held(NamedTuple):
    """The result of holding an action for some steps in each of N states."""

    outcome: Outcome  # Its rewards are summed over the steps, and only `masks` may be None.
    steps: np.ndarray  # int [N]: how many were really taken.
    last_rewards: np.ndarray  # [N]


class ActionRepeat(Protocol):
    """A simulator as planners use it. `as_action_repeat` makes one from any `Simulator`."""

    @property
    def action_space(self) -> Space: ...

    def reset(self, seed: int) -> Outcome: ...

    def hold(self, states: States, actions: np.ndarray, counts: np.ndarray, losses: bool) -> Held:
        """Repeat each action `counts` times, at least once.

        A hold stops early at the episode's end, at a loss, or when its action is no longer legal.
        With `losses`, a negative reward counts as a life lost.
        """
