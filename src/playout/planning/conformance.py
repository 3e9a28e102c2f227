"""The check that a simulator restores exactly, before anything is planned on it."""

import itertools
from typing import NamedTuple

import numpy as np

from playout.errors import PlayoutError
from playout.planning.action_repeat import as_action_repeat
from playout.planning.actions import Actions
from playout.planning.contract import ActionRepeat, Held, Outcome, Simulator
from playout.planning.defaults import is_smooth
from playout.planning.replays import replay, replay_score
from playout.planning.states import join, take


class _Trial(NamedTuple):
    before: Outcome
    action: np.ndarray
    counts: np.ndarray
    held: Held


class Checked(NamedTuple):
    """A simulator that has passed the check."""

    simulator: Simulator  # Replays and draws the episodes.
    stepper: ActionRepeat  # Steps the walkers.
    costs: float  # The share of the moves that had a negative reward.
    exact: bool  # A batch rounds just as single states do.
    smooth: bool  # As `defaults.is_smooth` says.


ROUNDING = (
    "The simulator rounds differently in a batch than on one state, as matrix products do. If its "
    "dynamics magnify that, a plan will not play the same again: compute in float64, or row by row."
)


def check_conformance(
    simulator: Simulator, seed: int, moves: int, limit: int, through: ActionRepeat | None = None
) -> Checked:
    """Take short random moves, for `limit` steps an episode, and raise unless states restore.

    `through` steps the simulator in the search, such as a pool of workers.
    """
    unit = 8 if getattr(simulator, "atari", False) else 1  # Little happens in one frame.
    stepper = through or as_action_repeat(simulator)
    actions, rng = Actions(stepper.action_space), np.random.default_rng([seed, 3])
    start = stepper.reset(seed)
    episodes: list[list[_Trial]] = [[]]
    now, time = start, 0
    for _ in range(moves):
        action, other = actions.draw(rng, 1, now.masks), actions.draw(rng, 1, start.masks)
        count = np.minimum(unit * rng.integers(1, 4, size=1), limit - time)
        try:
            first = stepper.hold(now.states, action, count, False)
        except Exception:
            _check_failed_step(simulator, seed, episodes[-1], action, count)
            raise
        stepper.hold(start.states, other, count, False)  # Changes anything outside the state.
        again = stepper.hold(now.states, action, count, False)
        _compare(first, again, 0.0, "the same state and action, stepped twice, gave different {}")
        episodes[-1].append(_Trial(now, action, count, again))
        now, time = again.outcome, time + int(again.steps[0])
        if now.ended[0] or time == limit:
            now, time = start, 0
            episodes.append([])
    trials = list(itertools.chain(*episodes))
    batch = join(trials[::-1])
    together = stepper.hold(batch.before.states, batch.action, batch.counts, False)
    # Arithmetic on a batch may round in another way.
    _compare(batch.held, together, 1e-4, "states gave different {} in a batch than one by one")
    _against_replay(simulator, seed, start, max(episodes, key=len))
    exact = _close(batch.held.outcome.observations, together.outcome.observations, 0.0)
    costs = float(np.mean(batch.held.outcome.rewards < 0))
    return Checked(simulator, stepper, costs, exact, is_smooth(simulator, start))


def _check_failed_step(
    simulator: Simulator, seed: int, trials: list[_Trial], action: np.ndarray, count: np.ndarray
) -> None:
    """After a step has raised: refuse if that happens in a restored copy, and only there."""
    moves = [*((trial.action, trial.held.steps) for trial in trials), (action, count)]
    try:
        replay_score(simulator, seed, np.concatenate([a.repeat(n, axis=0) for a, n in moves]))
    except Exception:
        return  # The fault is the environment's own.
    stepper = as_action_repeat(simulator)
    try:
        now = stepper.reset(seed)
        for each, steps in moves:
            now = stepper.hold(now.states, each, steps, False).outcome
    except PlayoutError:
        raise
    except Exception as error:
        raise PlayoutError(
            "The simulator does not restore exactly: a deep copy fails where the original does "
            f"not ({type(error).__name__}: {error}). A copy of an EzPickle object, such as a "
            "PettingZoo game, starts afresh. Give that object a __deepcopy__ that copies its "
            "attributes, or learn with `playout train`, which copies nothing."
        ) from None


def _compare(first: Held, second: Held, tolerance: float, complaint: str) -> None:
    for name in Outcome._fields[1:]:
        a, b = getattr(first.outcome, name), getattr(second.outcome, name)
        if (a is None) != (b is None) or (a is not None and not _close(a, b, tolerance)):
            raise refusal(complaint.format({"lost": "lives"}.get(name, name)))


def _close(a: np.ndarray, b: np.ndarray, tolerance: float) -> bool:
    return a.shape == b.shape and np.allclose(a, b, tolerance, tolerance / 10, equal_nan=True)


def _against_replay(simulator: Simulator, seed: int, start: Outcome, trials: list[_Trial]) -> None:
    played = join(trials)
    frames = replay(simulator, seed, np.repeat(played.action, played.held.steps, axis=0))
    if not _close(next(frames).observe(), start.observations[0], 0.0):
        raise refusal(
            "two resets with one seed gave different observations, as when a wrapper keeps "
            "statistics from one episode to the next"
        )
    time = 0
    for row, steps in enumerate(played.held.steps.tolist()):
        expected, time = take(played.held.outcome, np.array([row])), time + steps
        stretch = list(itertools.islice(frames, steps))
        ended = bool(expected.ended[0])
        if (
            len(stretch) < steps
            or stretch[-1].ended != ended
            or not _close(np.array([sum(f.reward for f in stretch)]), expected.rewards, 1e-12)
            or not _close(stretch[-1].observe(), expected.observations[0], 0.0)
        ):
            raise refusal(f"by step {time}, a restored copy differs from an unbroken episode")


def refusal(reason: str) -> PlayoutError:
    return PlayoutError(
        f"The simulator does not restore exactly: {reason}. A plan would be made on a wrong copy. "
        "Keep all that a step depends on in the state, with any randomness drawn from a generator "
        "that the seed sets (np_random, in Gymnasium). Or learn with `playout train`."
    )
