"""A simulator from one batched function."""

from collections.abc import Callable
from typing import cast

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from playout.errors import PlayoutError
from playout.planning.contract import Outcome, States
from playout.planning.states import each


class BatchSimulator:
    """A `Simulator` from `step(states, actions) -> (states, rewards, terminated)`.

    `start` is one state, or a function from a seed to one. `actions` is a Gymnasium space, or the
    number of discrete actions. `observe` and `mask` map a batch of states to their observations
    (by default the states themselves) and legal actions. `render` draws one state.
    """

    def __init__(
        self,
        step: Callable[[States, np.ndarray], tuple[States, ArrayLike, ArrayLike]],
        start: States,
        actions: int | spaces.Space,
        *,
        observe: Callable[[States], np.ndarray] | None = None,
        mask: Callable[[States], np.ndarray] | None = None,
        render: Callable[[States], np.ndarray] | None = None,
    ) -> None:
        if isinstance(actions, int | np.integer) and actions > 0:
            actions = spaces.Discrete(actions)
        self.action_space = cast(spaces.Space, actions)  # `Actions` refuses anything else.
        self._step, self._start, self._observe, self._mask = step, start, observe, mask
        if render is not None:
            self.render = lambda states: render(each(lambda array: array[0], states))

    def reset(self, seed: int) -> Outcome:
        state = self._start(seed) if callable(self._start) else self._start
        return self.outcome_of(each(lambda part: np.array([part]), state))

    def outcome_of(self, states: States) -> Outcome:
        """States with their observations and masks, as if each were a start."""
        return self._outcome(states, 0.0, False)

    def step(self, states: States, actions: np.ndarray) -> Outcome:
        result = self._step(states, actions)
        if not isinstance(result, tuple) or len(result) != 3:
            raise PlayoutError("The step function must return (states, rewards, terminated).")
        return self._outcome(*result)

    def _outcome(self, states: States, *results: ArrayLike) -> Outcome:
        observations = (self._observe or _side_by_side)(states)
        masks = None if self._mask is None else self._mask(states)
        rewards, terminated = cast(tuple[np.ndarray, ...], results)  # `Stepwise` converts them.
        return Outcome(states, observations, rewards, terminated, masks=masks)


def _side_by_side(states: States) -> np.ndarray:
    if not isinstance(states, tuple | dict):
        return states
    parts: list[np.ndarray] = []
    each(lambda array: parts.append(np.reshape(array, (len(array), -1))), states)
    return np.hstack(parts)
