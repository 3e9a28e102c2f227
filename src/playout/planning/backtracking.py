"""Backtracking: which earlier swarm to return to when every walker has died."""

import collections
import dataclasses
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from playout.planning.swarm import Walkers

_AVOIDABLE = 32  # Iterations before a loss from which it may still be avoided.
_MARGIN = 2  # Deaths this close together are at one obstacle, for `AdaptiveBacktracker`.
_LEVELS = np.arange(1, 31)  # It goes back 2 to one of these powers.
_LEAST_CHANCE = 0.05
_DODGES = (2, 2, 4, 8)


class Snapshot(NamedTuple):
    depth: int  # Iterations since the start.
    walkers: Walkers


@dataclasses.dataclass
class Obstacle:
    """A depth at which the swarm keeps dying."""

    depth: int
    level: int = 0  # Of the latest retry. Each goes twice as far back as the one below.
    survivors: Snapshot | None = None  # The best swarm that only lost a life here.
    tries: collections.Counter[int] = dataclasses.field(default_factory=collections.Counter)


class Backtracker:
    """Keeps O(log depth) earlier swarms, with larger gaps between older ones.

    Each failure at one obstacle goes twice as far back. After `patience` of them, a swarm that
    only lost a life goes on. That lowers the patience, and passing an obstacle raises it.
    """

    def __init__(self, start: Walkers, patience: int) -> None:
        self.depth = 0
        self._saved = [Snapshot(0, start)]
        self._obstacles: list[Obstacle] = []
        self._most_patience = self._patience = patience
        self._skipped = 0
        self.before_loss: Snapshot | None = None  # From before the first loss that was accepted.
        self._accepted = 0  # The depth of the last loss that was accepted.

    def advance(self, walkers: Walkers) -> None:
        """Record a living swarm, one iteration deeper."""
        depth = self.depth = self._depth_of(Snapshot(self.depth + 1, walkers))
        self._saved = [*self._thinned(), Snapshot(depth, walkers)]
        obstacles = self._obstacles
        while obstacles and depth > obstacles[-1].depth + self._margin(obstacles[-1]):
            self._passed(obstacles.pop())

    def go_back(self, survivors: Walkers | None) -> Walkers:
        """Where to go on from. `survivors` lost a life, but their episodes are not over."""
        obstacles, depth = self._obstacles, self.depth + 1
        if not self.at_obstacle:
            obstacles.append(Obstacle(depth, self._skipped))
        obstacle = obstacles[-1]
        obstacle.depth, obstacle.level = max(obstacle.depth, depth), self._next_level(obstacle)
        if survivors is not None and (
            obstacle.survivors is None or _rank(survivors) > _rank(obstacle.survivors.walkers)
        ):
            obstacle.survivors = Snapshot(depth, survivors)
        if obstacle.survivors is None:
            return self._retry(obstacle, None)
        if self._worth_retrying(obstacle):
            return self._retry(obstacle, self._accepted)
        obstacles.pop()
        self._gave_up()
        return self.accept(obstacle.survivors)

    def dodge(self) -> Walkers | None:
        """A short way back for a swarm that only seems lost, or None to go on."""
        return None

    @property
    def obstacle(self) -> Obstacle | None:
        """The one that it is trying to pass."""
        return self._obstacles[-1] if self._obstacles else None

    @property
    def at_obstacle(self) -> bool:
        """Whether a death now would count against that one."""
        obstacle = self.obstacle
        return obstacle is not None and self.depth + 1 >= obstacle.depth - self._margin(obstacle)

    @property
    def latest(self) -> Walkers:
        return self._saved[-1].walkers

    def snapshots(self) -> list[Snapshot]:
        """The swarms on the way here, the latest last."""
        return list(self._saved)

    def graft(self, way: list[Snapshot]) -> Walkers:
        """Go on from the last of these, which were reached without it."""
        way = [Snapshot(self._depth_of(saved), saved.walkers) for saved in way]
        first, last = way[0].depth, way[-1]
        self._saved = [saved for saved in self._saved if saved.depth < max(first, 1)]
        self._saved += [saved for saved in way[:-1] if saved.depth > 0]
        self._accepted = min(self._accepted, first)
        if not last.walkers.losses[0]:
            self.before_loss = None
        self._saved.append(last)
        self.depth, self._obstacles = last.depth, []
        return last.walkers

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

    def _margin(self, obstacle: Obstacle) -> int:
        return 1 << obstacle.level

    def _next_level(self, obstacle: Obstacle) -> int:
        return obstacle.level + 1

    def _worth_retrying(self, obstacle: Obstacle) -> bool:
        return obstacle.level <= self._patience

    def _retry(self, obstacle: Obstacle, earliest: int | None) -> Walkers:
        return self._return_to(max(obstacle.depth - (2 << obstacle.level), earliest or 0))

    def _passed(self, obstacle: Obstacle) -> None:
        # The next obstacle probably needs as long a way back, so skip the shortest retries.
        self._skipped = min(max(obstacle.level - 2, 0), 2)
        self._patience = min(self._patience + 1, self._most_patience)

    def _gave_up(self) -> None:
        self._patience = max(self._patience - 1, min(self._most_patience, 1))

    def _depth_of(self, saved: Snapshot) -> int:
        return saved.depth

    def _thinned(self) -> list[Snapshot]:
        return [
            Snapshot(depth, walkers)
            for depth, walkers in self._saved
            if depth in (0, self._accepted) or self.depth - depth < 8 * (depth & -depth)
        ]

    def _return_to(self, depth: int) -> Walkers:
        self._saved = [saved for saved in self._saved if saved.depth <= max(depth, 0)]
        self.depth, walkers = self._saved[-1]
        self._accepted = min(self._accepted, self.depth)
        if self.before_loss and self.depth <= self.before_loss.depth:
            self.before_loss = None
        if depth <= 0 and not any(obstacle.survivors for obstacle in self._obstacles):
            self._obstacles = []  # A fresh start, with nothing further back to try.
        return walkers


class AdaptiveBacktracker(Backtracker):
    """Learns how far back it pays to go, and tries short ways more often than long ones.

    A missed ball needs many short retries, and a death that shows late needs one long one. A lost
    life is accepted once the retries have gone back as far in all as those of `Backtracker` would.
    """

    def __init__(self, start: Walkers, patience: int, hold: Callable[[], float]) -> None:
        super().__init__(start, patience)
        self._hold = hold  # The mean steps of an iteration.
        self._tries, self._passes = np.zeros((2, len(_LEVELS)))
        self._dodges = self._dodged_at = 0

    def advance(self, walkers: Walkers) -> None:
        if self._depth_of(Snapshot(0, walkers)) > self.depth:
            super().advance(walkers)

    def dodge(self) -> Walkers | None:
        """A short way back, for a swarm that only seems lost. None after a few at one place."""
        if not -2 * _DODGES[-1] < self.depth - self._dodged_at <= _MARGIN:
            self._dodges, self._dodged_at = 0, self.depth
        self._dodged_at, self._dodges = max(self.depth, self._dodged_at), self._dodges + 1
        if self._dodges > len(_DODGES):
            return None
        return self._return_to(max(self.depth + 1 - _DODGES[self._dodges - 1], self._accepted, 1))

    def _depth_of(self, saved: Snapshot) -> int:
        """By time, so that a timer that runs out is at one depth by any way."""
        steps = saved.walkers.time.mean() - self._saved[0].walkers.time[0]
        return math.ceil(steps / self._hold())

    def _thinned(self) -> list[Snapshot]:
        kept = self._saved[:1]
        for saved, after in itertools.pairwise(self._saved[1:]):
            gap = after.depth - kept[-1].depth
            if saved.depth == self._accepted or 3 * gap > self.depth - saved.depth:
                kept.append(saved)
        return kept + self._saved[1:][-1:]

    def _margin(self, obstacle: Obstacle) -> int:
        return _MARGIN

    def _next_level(self, obstacle: Obstacle) -> int:
        chances = np.maximum((self._passes + 0.25) / (self._tries + 1), _LEAST_CHANCE)
        failures = np.array([obstacle.tries[level] for level in _LEVELS.tolist()])
        return int(_LEVELS[((2.0**_LEVELS + _MARGIN) * (1 + failures) / chances).argmin()])

    def _worth_retrying(self, obstacle: Obstacle) -> bool:
        spent = sum(count << level for level, count in obstacle.tries.items())
        return spent + (1 << obstacle.level) <= 4 * ((1 << self._patience) - 1)

    def _retry(self, obstacle: Obstacle, earliest: int | None) -> Walkers:
        obstacle.tries[obstacle.level] += 1
        self._tries[obstacle.level - 1] += 1
        return self._return_to(max(obstacle.depth - (1 << obstacle.level), earliest or 0))

    def _passed(self, obstacle: Obstacle) -> None:
        self._passes[obstacle.level - 1] += 1
        self._patience = min(self._patience + 1, self._most_patience)


def _rank(walkers: Walkers) -> tuple[float, int]:
    return walkers.total.max(), walkers.time.max()
