"""The way back for a swarm in which every walker has died."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

from playout.planning.swarm import Walkers

_RUN_UP = 32  # Iterations before a loss from which it may still be avoided.


class Mark(NamedTuple):
    depth: int  # Iterations since the start.
    walkers: Walkers


@dataclasses.dataclass
class _Obstacle:
    """A depth at which the swarm keeps dying."""

    depth: int
    failures: int = 0
    survivors: Mark | None = None  # The best swarm that only lost a life here.

    @property
    def distance(self) -> int:
        return 2 << self.failures


class Trail:
    """Earlier swarms, ever more thinly spaced with their age, so there are O(log depth) of them.

    Each failure at one obstacle goes twice as far back. After `patience` of them, a swarm that
    only lost a life goes on without it. Patience wears thin in a game where that keeps happening.
    """

    def __init__(self, start: Walkers, patience: int) -> None:
        self.depth = 0
        self._marks = [Mark(0, start)]
        self._obstacles: list[_Obstacle] = []
        self._most_patience = self._patience = patience
        self._skipped = 0
        self.flawless: Mark | None = None  # From before the first loss that was accepted.
        self._accepted = 0  # The depth of the last loss that was accepted.

    def advance(self, walkers: Walkers) -> None:
        """Note a living swarm, one iteration on."""
        depth = self.depth = self.depth + 1
        self._marks = [mark for mark in self._marks if self._stays(mark.depth)]
        self._marks.append(Mark(depth, walkers))
        obstacles = self._obstacles
        while obstacles and depth > obstacles[-1].depth + obstacles[-1].distance // 2:
            # Doom tends to come as long before each death, so skip the retries that are too short.
            self._skipped = min(max(obstacles.pop().failures - 2, 0), 2)
            self._patience = min(self._patience + 1, self._most_patience)

    def go_back(self, survivors: Walkers | None) -> Walkers:
        """Where to go on from. `survivors` are the dead whose episodes are not over."""
        depth, obstacles = self.depth + 1, self._obstacles
        if not obstacles or depth < obstacles[-1].depth - obstacles[-1].distance // 2:
            obstacles.append(_Obstacle(depth, self._skipped))
        obstacle = obstacles[-1]
        obstacle.depth, obstacle.failures = max(obstacle.depth, depth), obstacle.failures + 1
        if survivors is not None and (
            obstacle.survivors is None or _merit(survivors) > _merit(obstacle.survivors.walkers)
        ):
            obstacle.survivors = Mark(depth, survivors)
        if obstacle.survivors is None:
            return self._return_to(obstacle.depth - obstacle.distance)
        if obstacle.failures <= self._patience:
            return self._return_to(max(obstacle.depth - obstacle.distance, self._accepted))
        obstacles.pop()
        self._patience = max(self._patience - 1, min(self._most_patience, 1))
        return self.accept(obstacle.survivors)

    def accept(self, mark: Mark) -> Walkers:
        """Go on from a loss, and undo it later only to escape the episode's end."""
        if self.flawless is None:
            early = max(mark.depth - _RUN_UP, 0)
            self.flawless = [other for other in self._marks if other.depth <= early][-1]
        self._marks = [*(other for other in self._marks if other.depth < mark.depth), mark]
        self.depth = self._accepted = mark.depth
        return mark.walkers

    def undo_losses(self) -> Walkers:
        assert self.flawless is not None
        depth = self.flawless.depth
        self._marks = [*(mark for mark in self._marks if mark.depth < depth), self.flawless]
        self._obstacles, self._patience = [], self._most_patience
        return self._return_to(depth)

    def restart(self) -> Walkers:
        return self._return_to(0)

    def swarms(self) -> list[Walkers]:
        """Every swarm that it may yet go back to."""
        marks = self._marks + [o.survivors for o in self._obstacles if o.survivors]
        return [mark.walkers for mark in [*marks, self.flawless] if mark]

    def rewrite(self, change: Callable[[Walkers], Walkers]) -> None:
        self._marks = [Mark(depth, change(walkers)) for depth, walkers in self._marks]
        if self.flawless:
            self.flawless = Mark(self.flawless.depth, change(self.flawless.walkers))
        for obstacle in self._obstacles:
            if mark := obstacle.survivors:
                obstacle.survivors = Mark(mark.depth, change(mark.walkers))

    def _stays(self, depth: int) -> bool:
        return depth in (0, self._accepted) or self.depth - depth < 8 * (depth & -depth)

    def _return_to(self, depth: int) -> Walkers:
        self._marks = [mark for mark in self._marks if mark.depth <= max(depth, 0)]
        self.depth, walkers = self._marks[-1]
        self._accepted = min(self._accepted, self.depth)
        if self.flawless and self.depth <= self.flawless.depth:
            self.flawless = None
        if depth <= 0 and not any(obstacle.survivors for obstacle in self._obstacles):
            self._obstacles = []  # A fresh start, with nothing further back to try.
        return walkers


def _merit(walkers: Walkers) -> tuple[float, int]:
    return walkers.total.max(), walkers.time.max()
