"""Backtracking: which earlier swarm to return to when every walker has died."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

from playout.planning.swarm import Walkers

_AVOIDABLE = 32  # Iterations before a loss from which it may still be avoided.


class Snapshot(NamedTuple):
    depth: int  # Iterations since the start.
    walkers: Walkers


@dataclasses.dataclass
class _Obstacle:
    """A depth at which the swarm keeps dying."""

    depth: int
    failures: int = 0
    survivors: Snapshot | None = None  # The best swarm that only lost a life here.

    @property
    def distance(self) -> int:
        return 2 << self.failures


class Backtracker:
    """Keeps O(log depth) earlier swarms, with larger gaps between older ones.

    Each failure at one obstacle goes twice as far back. After `patience` of them, a swarm that
    only lost a life goes on. That lowers the patience, and passing an obstacle raises it.
    """

    def __init__(self, start: Walkers, patience: int) -> None:
        self.depth = 0
        self._saved = [Snapshot(0, start)]
        self._obstacles: list[_Obstacle] = []
        self._most_patience = self._patience = patience
        self._skipped = 0
        self.before_loss: Snapshot | None = None  # From before the first loss that was accepted.
        self._accepted = 0  # The depth of the last loss that was accepted.

    def advance(self, walkers: Walkers) -> None:
        """Record a living swarm, one iteration deeper."""
        depth = self.depth = self.depth + 1
        self._saved = [saved for saved in self._saved if self._stays(saved.depth)]
        self._saved.append(Snapshot(depth, walkers))
        obstacles = self._obstacles
        while obstacles and depth > obstacles[-1].depth + obstacles[-1].distance // 2:
            # The next obstacle probably needs as long a way back, so skip the shortest retries.
            self._skipped = min(max(obstacles.pop().failures - 2, 0), 2)
            self._patience = min(self._patience + 1, self._most_patience)

    def go_back(self, survivors: Walkers | None) -> Walkers:
        """Where to go on from. `survivors` lost a life, but their episodes are not over."""
        depth, obstacles = self.depth + 1, self._obstacles
        if not obstacles or depth < obstacles[-1].depth - obstacles[-1].distance // 2:
            obstacles.append(_Obstacle(depth, self._skipped))
        obstacle = obstacles[-1]
        obstacle.depth, obstacle.failures = max(obstacle.depth, depth), obstacle.failures + 1
        if survivors is not None and (
            obstacle.survivors is None or _rank(survivors) > _rank(obstacle.survivors.walkers)
        ):
            obstacle.survivors = Snapshot(depth, survivors)
        if obstacle.survivors is None:
            return self._return_to(obstacle.depth - obstacle.distance)
        if obstacle.failures <= self._patience:
            return self._return_to(max(obstacle.depth - obstacle.distance, self._accepted))
        obstacles.pop()
        self._patience = max(self._patience - 1, min(self._most_patience, 1))
        return self.accept(obstacle.survivors)

    def accept(self, saved: Snapshot) -> Walkers:
        """Go on from a loss, and undo it later only to escape the episode's end."""
        if self.before_loss is None:
            early = max(saved.depth - _AVOIDABLE, 0)
            self.before_loss = [other for other in self._saved if other.depth <= early][-1]
        self._saved = [*(other for other in self._saved if other.depth < saved.depth), saved]
        self.depth = self._accepted = saved.depth
        return saved.walkers

    def undo_losses(self) -> Walkers:
        assert self.before_loss is not None
        depth = self.before_loss.depth
        self._saved = [*(saved for saved in self._saved if saved.depth < depth), self.before_loss]
        self._obstacles, self._patience = [], self._most_patience
        return self._return_to(depth)

    def restart(self) -> Walkers:
        return self._return_to(0)

    def swarms(self) -> list[Walkers]:
        """Every swarm that it may yet go back to."""
        snapshots = self._saved + [o.survivors for o in self._obstacles if o.survivors]
        return [saved.walkers for saved in [*snapshots, self.before_loss] if saved]

    def rewrite(self, change: Callable[[Walkers], Walkers]) -> None:
        self._saved = [Snapshot(depth, change(walkers)) for depth, walkers in self._saved]
        if self.before_loss:
            self.before_loss = Snapshot(self.before_loss.depth, change(self.before_loss.walkers))
        for obstacle in self._obstacles:
            if saved := obstacle.survivors:
                obstacle.survivors = Snapshot(saved.depth, change(saved.walkers))

    def _stays(self, depth: int) -> bool:
        return depth in (0, self._accepted) or self.depth - depth < 8 * (depth & -depth)

    def _return_to(self, depth: int) -> Walkers:
        self._saved = [saved for saved in self._saved if saved.depth <= max(depth, 0)]
        self.depth, walkers = self._saved[-1]
        self._accepted = min(self._accepted, self.depth)
        if self.before_loss and self.depth <= self.before_loss.depth:
            self.before_loss = None
        if depth <= 0 and not any(obstacle.survivors for obstacle in self._obstacles):
            self._obstacles = []  # A fresh start, with nothing further back to try.
        return walkers


def _rank(walkers: Walkers) -> tuple[float, int]:
    return walkers.total.max(), walkers.time.max()
