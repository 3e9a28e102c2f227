"""What the search needs from a planner."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from playout.planning.contract import States
from playout.planning.swarm import Move, Swarm, Walkers
from playout.planning.tree import Branch


class Standing(NamedTuple):
    """The best path so far."""

    score: float
    steps: int
    finished: bool  # It reaches the episode's end.
    alive: int
    walkers: int


class Planner(Protocol):
    def follow(self, actions: np.ndarray) -> None:
        """Before any search: begin with these actions, one a step."""

    def advance(self, allowance: float) -> str | None:
        """Search a little, with at most this many samples. Gives the reason if it is over."""

    def standing(self) -> Standing: ...

    def leader(self) -> States:
        """One state that shows where the search is."""

    def path(self) -> Branch:
        """The best path so far."""

    def notes(self) -> list[dict[str, Any]]:
        """Rows for the metrics, made since the last call."""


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
    """Whether a path meets `stop_at`. Unfinished, it has yet to pay the rest of any costs."""
    return target is not None and total >= target and (finished or target > 0)
