"""What the two planners, `Wave` and `Online`, share."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from playout.planning.swarm import Move, Swarm, Walkers


class BestPath(NamedTuple):
    """The best path's score and length, and the swarm's size."""

    score: float
    steps: int
    finished: bool  # It reaches the episode's end.
    alive: int
    walkers: int


def played(swarm: Swarm, walker: Walkers, actions: np.ndarray) -> Iterator[Move]:
    """The moves of one walker that takes these actions, one a step, until its episode ends."""
    flat = actions.reshape(len(actions), swarm.actions.low.size)
    changes = np.flatnonzero((flat[1:] != flat[:-1]).any(axis=1)) + 1
    step = 0
    for stop in [*changes.tolist(), len(actions)]:
        while step < stop:
            move = swarm.move(walker, actions[step : step + 1], np.array([stop - step]))
            yield move
            if move.ended[0]:
                return
            walker, step = move.walkers, step + int(move.steps[0])


def reached(target: float | None, total: float, finished: bool) -> bool:
    """Whether a path meets `stop_at`. A target of 0 or less needs a finished path."""
    return target is not None and total >= target and (finished or target > 0)
