"""Action repeat over a simulator's single steps, with a check of every value that it gives."""

from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from playout.errors import PlayoutError
from playout.planning.actions import Actions
from playout.planning.contract import ActionRepeat, Held, Outcome, Simulator, States
from playout.planning.states import each, join, take


def as_action_repeat(simulator: Simulator | ActionRepeat) -> ActionRepeat:
    """The simulator itself if it has a faster `hold` of its own, as Gymnasium's adapter does."""
    if getattr(simulator, "holds_actions", False):
        return cast(ActionRepeat, simulator)
    return Stepwise(cast(Simulator, simulator))


class Stepwise:
    """An `ActionRepeat` that calls `step` once a step, on the states that are still moving."""

    holds_actions = True

    def __init__(self, simulator: Simulator) -> None:
        missing = [n for n in ("action_space", "reset", "step") if not hasattr(simulator, n)]
        if missing:
            raise PlayoutError(
                f"{simulator!r} is not a simulator: it has no {missing[0]}. Give a Gymnasium id, "
                "a function that makes an environment, or a playout.BatchSimulator."
            )
        self.simulator, self.action_space = simulator, simulator.action_space
        self._actions = Actions(self.action_space)

    def reset(self, seed: int) -> Outcome:
        return self.started(_outcome(self.simulator.reset(seed)))

    def started(self, first: Outcome) -> Outcome:
        """A checked copy of one state, with no reward and no end."""
        blank = (first.states, first.observations, 0.0, False, None, first.masks)
        return each(np.copy, self._checked(blank, 1))

    def hold(self, states: States, actions: np.ndarray, counts: np.ndarray, losses: bool) -> Held:
        moving, totals, step = np.arange(len(actions)), np.zeros(len(actions)), 0
        rows: list[np.ndarray] = []
        parts: list[Held] = []
        states = each(np.copy, states)  # A simulator may write into what it is given.
        while True:
            step += 1
            now = self._checked(self.simulator.step(states, actions.copy()), len(actions))
            totals = totals + now.rewards
            assert now.lost is not None
            lost = now.lost | (now.rewards < 0) if losses else now.lost
            stops = now.ended | lost | (counts <= step)
            if now.masks is not None:
                stops |= ~self._actions.legal(actions, now.masks)
            summed = now._replace(rewards=totals, lost=lost)
            held = Held(summed, np.full(len(actions), step), now.rewards)
            done, going = np.flatnonzero(stops), np.flatnonzero(~stops)
            if len(done):  # Taking rows copies them, in case the simulator reuses its arrays.
                rows.append(moving[done])
                parts.append(take(held, done))
            if not len(going):
                break
            moving, totals, counts, actions, states = take(
                (moving, totals, counts, actions, now.states), going
            )
        return parts[0] if len(parts) == 1 else take(join(parts), np.concatenate(rows).argsort())

    def _checked(self, given: object, size: int) -> Outcome:
        outcome = _outcome(given)
        states = each(lambda array: _rows("states", array, size), outcome.states)
        observations = _rows("observations", outcome.observations, size)
        if observations.dtype.kind not in "biuf":
            raise _fault("observations are not numbers")
        rewards = _column("rewards", outcome.rewards, size, np.float64)
        terminated, truncated, lost = (
            _column(name, getattr(outcome, name), size, np.bool_)
            for name in ("terminated", "truncated", "lost")
        )
        check_finite("rewards", rewards)
        ended = terminated | truncated
        if observations.dtype.kind == "f" and not np.isfinite(observations).all():
            check_finite("observations", observations[~ended])
        masks = outcome.masks
        if masks is not None:
            masks = _rows("masks", masks, size).astype(bool)
            if masks.shape != (size, self._actions.count):
                raise _fault("masks are not a flag for each action of a Discrete space")
            if not (masks.any(axis=1) | ended).all():
                raise _fault("masks allow no action in a state that has not ended")
        return Outcome(states, observations, rewards, terminated, truncated, masks, lost)


def _column(name: str, values: ArrayLike | None, size: int, dtype: type) -> np.ndarray:
    """One value for each of `size` states, from that or from one value for all. None is 0."""
    try:
        array: np.ndarray = np.asarray(0 if values is None else values, dtype)
        return np.full(size, array) if array.ndim == 0 else array.reshape(size)
    except (TypeError, ValueError):
        raise _fault(f"{name} are not one number for each of {size} states") from None


def check_finite(name: str, values: np.ndarray) -> None:
    if not (np.abs(values) < 1e30).all():
        raise _fault(f"{name} hold NaN or infinity")


def _outcome(given: object) -> Outcome:
    if not isinstance(given, tuple) or not 4 <= len(given) <= len(Outcome._fields):
        raise _fault(f"result is a {type(given).__name__}, and not a playout.Outcome")
    return Outcome(*given)


def _rows(name: str, values: ArrayLike | None, size: int) -> np.ndarray:
    array = np.asarray(values)
    if array.shape[:1] != (size,):
        raise _fault(f"{name} have shape {array.shape}, and not a row for each of {size} states")
    return array


def _fault(what: str) -> PlayoutError:
    return PlayoutError(f"Bad value from the simulator: its {what}. Fix the simulator.")
