"""Proving that a simulator restores exactly, before anything is planned on it."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from playout.errors import PlayoutError
from playout.planning.actions import Actions
from playout.planning.contract import Held, Holder, Outcome
from playout.planning.holding import holder
from playout.planning.replays import replay
from playout.planning.states import join, take


class _Try(NamedTuple):
    before: Outcome
    action: np.ndarray
    counts: np.ndarray
    held: Held


class Proof(NamedTuple):
    costs: float  # The share of the moves that had a negative reward.
    exact: bool  # A batch rounds just as single states do.


ROUNDING = (
    "The simulator rounds differently in a batch than on one state, as matrix products do. If its "
    "dynamics magnify that, a plan will not play the same again: compute in float64, or row by row."
)


def prove(
    simulator: Any, seed: int, moves: int, limit: int, through: Holder | None = None
) -> Proof:
    """Take short random moves, for `limit` steps an episode, and raise if a state is not a value.

    `through` is what will really step it.
    """
    unit = 8 if getattr(simulator, "atari", False) else 1  # Little happens in one frame.
    holding = through or holder(simulator)
    actions, rng = Actions(holding.action_space), np.random.default_rng([seed, 3])
    start = holding.reset(seed)
    episodes: list[list[_Try]] = [[]]
    now, time = start, 0
    for _ in range(moves):
        action, decoy = actions.draw(rng, 1, now.masks), actions.draw(rng, 1, start.masks)
        count = np.minimum(unit * rng.integers(1, 4, size=1), limit - time)
        first = holding.hold(now.states, action, count, False)
        holding.hold(start.states, decoy, count, False)  # Whatever is not in the state moves on.
        again = holding.hold(now.states, action, count, False)
        _compare(first, again, 0.0, "the same state and action, stepped twice, gave different {}")
        episodes[-1].append(_Try(now, action, count, again))
        now, time = again.outcome, time + int(again.steps[0])
        if (now.terminated | now.truncated)[0] or time == limit:
            now, time = start, 0
            episodes.append([])
    tries = list(itertools.chain(*episodes))
    batch = join(tries[::-1])
    together = holding.hold(batch.before.states, batch.action, batch.counts, False)
    # Arithmetic on a batch may round in another way.
    _compare(batch.held, together, 1e-4, "states gave different {} in a batch than one by one")
    _against_replay(simulator, seed, start, max(episodes, key=len))
    exact = _close(batch.held.outcome.observations, together.outcome.observations, 0.0)
    return Proof(float(np.mean(batch.held.outcome.rewards < 0)), exact)


def _compare(first: Held, second: Held, tolerance: float, complaint: str) -> None:
    for name in Outcome._fields[1:]:
        a, b = getattr(first.outcome, name), getattr(second.outcome, name)
        if (a is None) != (b is None) or (a is not None and not _close(a, b, tolerance)):
            raise refusal(complaint.format({"lost": "lives"}.get(name, name)))


def _close(a: np.ndarray, b: np.ndarray, tolerance: float) -> bool:
    return a.shape == b.shape and np.allclose(a, b, tolerance, tolerance / 10, equal_nan=True)


def _against_replay(simulator: Any, seed: int, start: Outcome, tries: list[_Try]) -> None:
    played = join(tries)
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
        ended = bool((expected.terminated | expected.truncated)[0])
        if (
            len(stretch) < steps
            or stretch[-1].ended != ended
            or not _close(np.array([sum(f.reward for f in stretch)]), expected.rewards, 1e-12)
            or not _close(stretch[-1].observe(), expected.observations[0], 0.0)
        ):
            raise refusal(f"by step {time}, a restored copy has parted from an unbroken episode")


def refusal(reason: str) -> PlayoutError:
    return PlayoutError(
        f"The simulator does not restore exactly: {reason}. A plan would be made on a wrong copy. "
        "Keep all that a step depends on in the state, with any randomness drawn from a generator "
        "that the seed sets (np_random, in Gymnasium). Or learn with `playout train`."
    )
