"""Learning which observations mean that a life is already lost.

A game takes a life away only after an animation. Until then the walker looks healthy, and so unlike
the others that they copy it. But some byte of its memory then has a value that it never has in
normal play. Such a column is an alarm.
"""

import numpy as np

from playout.planning.swarm import Move, Walkers
from playout.planning.tree import Tree

MAX_COLUMNS = 256
_SAFE_AFTER = 24  # A state is safe once a path from it has lived for this many more moves.
_LEAST_SAFE = 12
_LOSSES = 64  # The latest are kept.
_LEAST_LOSSES = 2
_ONE_PLACE = 3  # Losses within so many moves of one another count once.
_MOST_RECOVERIES = 0.25  # For each loss that followed a column's unknown value.
_LEAST_SHARE = 0.25  # Of those losses, that an alarm must have announced.
_MOST_FALSE = 0.03  # The share of safe states in which it may have gone off.
_DECAY = 0.998
_NEVER = np.iinfo(np.int64).max


class Hazards:
    """For observations of bytes, which the `tree` records. A move's origins are its new nodes."""

    def __init__(self, tree: Tree, columns: int, hold: float) -> None:
        self._place = _ONE_PLACE * hold
        self._recoveries, self._deaths = np.zeros((2, columns))
        self._tree, self._columns = tree, np.arange(columns)
        self._safe_since = np.full((columns, 256), _NEVER)  # By `_safe_states`.
        self._safe_states = 0
        self._false = np.zeros(columns)  # A running mean.
        self._before_losses: dict[int, np.ndarray] = {}  # By the place in time.
        self._loss_times: dict[int, int] = {}  # The latest of the first loss, the second and so on.
        self._alarms = self._columns[:0]
        self.positions = self._columns[:0]  # Never alarms, as avoiding them would prove them right.

    def learn(self, move: Move) -> None:
        move = move._replace(lost=move.lost & (move.walkers.last >= 0))  # A penalty comes at once.
        self._tally(move)
        self._blame(move)
        if not move.dead.all():
            self._trust(move, int(move.dead.argmin()))

    def alarms(self, walkers: Walkers) -> np.ndarray:
        """For each walker, how many have gone off."""
        values = walkers.observations.reshape(len(walkers.time), -1)[:, self._alarms]
        return (self._safe_since[self._alarms, values] == _NEVER).sum(axis=1)

    def _tally(self, move: Move) -> None:
        """Count how unknown values end: in a loss, or in a known value."""
        parents = self._tree.parents[move.walkers.origin]
        if self._safe_states and parents.min() >= 0:
            before, after = self._seen(parents), self._seen(move.walkers.origin)
            unknown = self._safe_since[self._columns, before] == _NEVER
            known = self._safe_since[self._columns, after] != _NEVER
            self._deaths = _DECAY * self._deaths + unknown[move.lost].sum(axis=0)
            self._recoveries = _DECAY * self._recoveries + (unknown & known)[~move.dead].sum(axis=0)

    def _blame(self, move: Move) -> None:
        walkers = move.walkers
        for row in np.flatnonzero(move.lost)[:_LOSSES].tolist():
            time, losses = int(walkers.time[row]), int(walkers.losses[row])
            self._loss_times[losses] = max(time, self._loss_times.get(losses, 0))
            last = self._tree.ancestors(int(walkers.origin[row]), 3)
            if len(last) == 3:
                self._before_losses[int(time / self._place)] = self._seen(last)
        if move.lost.any():
            self._before_losses = dict(list(self._before_losses.items())[-_LOSSES:])
            self._choose_alarms()

    def _trust(self, move: Move, row: int) -> None:
        walkers = move.walkers
        path = self._tree.ancestors(int(walkers.origin[row]), _SAFE_AFTER + 1)
        since = walkers.time[row] - self._tree.columns()["steps"][path].sum()
        if len(path) <= _SAFE_AFTER or since < self._loss_times.get(int(walkers.losses[row]), 0):
            return
        places = self._columns, self._seen(path[-1:])[0]
        if self._safe_states:
            # It was reached that many moves ago, when less was known to be safe.
            went_off = self._safe_since[places] > max(self._safe_states - _SAFE_AFTER, 0)
            self._false += (went_off - self._false) / min(self._safe_states, 128)
        self._safe_since[places] = np.minimum(self._safe_since[places], self._safe_states)
        self._safe_states += 1
        if not self._safe_states % 4:
            self._choose_alarms()

    def _seen(self, nodes: list[int] | np.ndarray) -> np.ndarray:
        return self._tree.columns()["observations"][nodes].reshape(len(nodes), -1)

    def _choose_alarms(self) -> None:
        if self._safe_states < _LEAST_SAFE or not self._before_losses:
            return
        seen = np.array(list(self._before_losses.values()))  # At each loss, and twice before it.
        unsafe = (self._safe_since[self._columns, seen[:, 1:]] == _NEVER).all(axis=1)
        # A new score or level is unknown too, but an animation's byte moves on, or is reset.
        announced = (unsafe & (seen[:, :1] != seen[:, 1:]).any(axis=1)).sum(axis=0)
        often = announced >= max(_LEAST_LOSSES, _LEAST_SHARE * len(seen))
        fatal = self._recoveries < _MOST_RECOVERIES * self._deaths
        fatal[self.positions] = False
        self._alarms = np.flatnonzero(often & fatal & (self._false < _MOST_FALSE))
