"""When the wave leaves its swarm to explore from an archive, and what brings it back."""

import numpy as np

from playout.planning.archive import Archive, Entries
from playout.planning.backtracking import Snapshot
from playout.planning.states import join, take
from playout.planning.swarm import Move, Swarm, Walkers

_CONFIRMING = 6  # Moves that a path must live for after a reward.
_STALL = 48  # Iterations with no difference in rewards, before a trip to the frontier.
_SHORT_STALL = 12  # Where the last reward was found by a trip.
_SHORTEST_TRIP, _LONGEST_TRIP = 16, 1024
_FRUITLESS_WAVES = 3
_DOOMED_WEIGHT = 0.02
_LOWER_SCORE_WEIGHT = 0.05
_LOSS_WEIGHT = 0.5


class Frontier:
    """Looks for a reward where the swarm finds none, or none better, in trips of `left` iterations.

    Each trip that finds nothing doubles the next, and each reward that the swarm finds halves it.
    Where rewards are sparse, visits are counted apart for each total, and the highest total leads.
    """

    def __init__(self, swarm: Swarm) -> None:
        config = self._config = swarm.config
        self.archive = Archive(max(config.archive, 2 * config.walkers), swarm.rng)
        self.left = 0
        self._flat = 0  # Iterations since the rewards last told two walkers apart.
        self._wait, self._length = _STALL, _SHORTEST_TRIP
        self._waves = self._iterations = 0  # Since the plan last improved, or since the last trip.
        self._sparse = False
        self._rate = 0.0  # The reward for each step, in the last iteration.
        self._best_rate = self._best_total = -np.inf
        self._totals: list[float] = []  # The highest that sparse rewards have led to, rising.

    def watch(self, move: Move, retrying: bool) -> None:
        """Follow an iteration of the swarm. One that is `retrying` does not count as stalled."""
        walkers, living = move.walkers, ~move.dead
        rates = walkers.last / move.steps
        terminal = move.ended & ~move.timed_out & ~move.lost
        self._flat, self._iterations = self._flat + (not retrying), self._iterations + 1
        if terminal.any() and rates[~move.lost].any():  # When an episode ends then matters.
            self._flat = 0
        if living.any():
            low, high = rates[living].min(), rates[living].max()
            if high - low > 1e-9 * abs(high) or abs(high - self._rate) > 1e-9 * abs(high):
                self._flat = 0
            if (total := walkers.total[living].max()) > self._best_total:
                self._wait, self._length = _STALL, max(self._length // 2, _SHORTEST_TRIP)
                self._best_total = total
            self._rate, self._best_rate = high, max(self._best_rate, high)

    @property
    def staleness(self) -> float:
        """From 0 just after a reward, to 1 some iterations later."""
        return min(self._flat / _SHORT_STALL, 1.0)

    def improved(self) -> None:
        """The best finished episode is better than it was."""
        self._waves = self._iterations = 0

    def wave_ended(self) -> None:
        self._waves += 1

    def start_if_stalled(self, snapshots: list[Snapshot]) -> None:
        """`snapshots` are the swarms on the way here, which a trip starts from too."""
        if self._flat >= self._wait:
            self.left, self._length = self._length, min(2 * self._length, _LONGEST_TRIP)
            self._sparse = self._rate == 0
        elif self._waves >= _FRUITLESS_WAVES:
            self.left, self._sparse = 1 + self._iterations // 4, False
        else:
            return
        self._flat = self._waves = self._iterations = 0
        self._remember(snapshots)

    def arrive(self, starts: Entries, move: Move, doomed: np.ndarray) -> Entries | None:
        """Take in one iteration of a trip. Gives the state that the swarm should go on from."""
        self.left -= 1
        walkers, sound = move.walkers, ~move.dead & ~doomed
        ages = np.where(walkers.last > 0, 0, starts.ages + 1)
        if self._sparse and sound.any() and self._raise_total(walkers.total[sound].max()):
            self.left = max(self.left, 4 * _CONFIRMING)
        reached = self._entries(walkers, starts.depths + 1, ages)
        reached.weights[doomed] *= _DOOMED_WEIGHT
        self.archive.learn(reached, move.dead)
        if self._sparse:
            better = (walkers.total > self._best_total) & (ages >= _CONFIRMING)
        else:
            better = walkers.last / move.steps > self._best_rate + 1e-9 * abs(self._best_rate)
        if not len(rows := np.flatnonzero(better & sound)):
            return None
        found: Entries = take(reached, rows[walkers.total[rows].argmax()][None])
        self._best_total = max(self._best_total, found.walkers.total[0])
        self._best_rate = max(self._best_rate, (walkers.last / move.steps)[rows].max())
        self.left, self._wait, self._length = (
            0,
            _SHORT_STALL,
            max(self._length // 2, _SHORTEST_TRIP),
        )
        return found

    def _remember(self, snapshots: list[Snapshot]) -> None:
        walkers = join([saved.walkers for saved in snapshots])
        depths = np.concatenate([np.full(len(s.walkers.time), s.depth) for s in snapshots])
        known = self.archive.held().walkers.origin if len(self.archive) else depths[:0]
        nodes, rows = np.unique(walkers.origin, return_index=True)
        if self._sparse:
            for total in np.unique(walkers.total)[-4:].tolist():
                self._raise_total(total)
        entries = self._entries(walkers, depths, np.zeros_like(depths))
        self.archive.add(take(entries, rows[~np.isin(nodes, known)]))

    def _entries(self, walkers: Walkers, depths: np.ndarray, ages: np.ndarray) -> Entries:
        time_left = 1 - walkers.time / self._config.max_episode_steps
        weights = time_left * _LOSS_WEIGHT ** np.minimum(walkers.losses, 30)
        contexts = np.zeros(len(depths), np.int64)
        if self._sparse:
            behind = len(self._totals) - np.searchsorted(self._totals, walkers.total, "right")
            weights *= _LOWER_SCORE_WEIGHT ** np.minimum(behind, 4)
            contexts = walkers.total.astype(np.float32).view(np.uint32).astype(np.int64) % 1000003
        return Entries(walkers, depths, ages, contexts, weights)

    def _raise_total(self, total: float) -> bool:
        """Gives whether it is the highest so far."""
        if self._totals and total <= self._totals[-1]:
            return False
        self._totals.append(total)
        if len(self.archive):
            self.archive.held().weights[:] *= _LOWER_SCORE_WEIGHT
        return True
