"""How rare an observation is among those that a search has seen.

Go-Explore counts visits to cells that someone has designed for the problem. Here each column is
cut into bins, and visits are counted for every column alone and for pairs of columns, as in
width-based planning (Lipovetzky and Geffner, 2012). Only the columns that actions control are
paired, so clocks and enemies do not make every state look new. Where whole observations do come
again, as on a grid, they are counted too.
"""

import numpy as np

_COLUMNS = 256  # Wider observations are summed in blocks, down to this many.
_PAIRED = 16  # The most columns that are paired.
_POSITIONS = 3
_LEAST_WEIGHT = 0.03
_WHOLE_WEIGHT = 0.3
_REPEATED = 0.5  # The share of visits that must be repeats, for whole observations to count.
_BINS = 16
_FINER_AFTER = 8192  # Visits after which the bins grow with their square root.
_LOGGED = 2**16  # Visits after which the bins stay as they are.
_CHUNK = 2048
_TABLE_BITS = 21
_MIX = np.uint32(0x9E3779B1)


class Novelty:
    """Counts of visits. A `context` is a whole number, and each one has counts of its own."""

    def __init__(self) -> None:
        self._counts = np.zeros(2**_TABLE_BITS, np.float32)
        self._log: list[tuple[np.ndarray, np.ndarray]] = []
        self._visits = self._refit_at = 0
        self._moves: list[np.ndarray] = []  # Each is `[3, moves, columns]`, as `compare` got them.
        self._widths = self._weights = np.ones(0)
        self._first = self._second = np.zeros(0, np.int64)
        self._salts = self._factors = np.zeros(0, np.uint32)
        self.positions = self._first  # The few columns that actions control most.

    def visit(self, observations: np.ndarray, contexts: np.ndarray) -> bool:
        """Count them. Gives whether the bins have changed, and with them every rarity."""
        rows, logs = _columns(observations), self._visits < _LOGGED
        self._visits += len(rows)
        if logs:
            self._log.append((rows, contexts))
            if self._visits >= min(self._refit_at, _LOGGED):
                self._refit(observations.dtype.kind != "f")
                return True
        self._count(rows, contexts)
        return False

    def compare(self, before: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
        """Learn what actions control, from two moves of one length from each state `before`."""
        if self._visits < _LOGGED:
            self._moves.append(np.stack([_columns(rows) for rows in (before, first, second)]))

    def rarity(self, observations: np.ndarray, contexts: np.ndarray) -> np.ndarray:
        """A weighted mean of 1 / visits, over an observation's bins and pairs of bins."""
        counts = self._counts[self._slots(_columns(observations), contexts)]
        return (1 / np.maximum(counts, 1)) @ self._weights

    def surprise(self, observations: np.ndarray, contexts: np.ndarray) -> np.ndarray:
        """The same mean of −log(visits). What observations share cancels in their difference."""
        counts = self._counts[self._slots(_columns(observations), contexts)]
        return -np.log(np.maximum(counts, 1)) @ self._weights

    def _refit(self, whole: bool) -> None:
        rows, contexts = map(np.concatenate, zip(*self._log, strict=True))
        self._log = [(rows, contexts)] if self._visits < _LOGGED else []
        self._refit_at = 3 * self._visits // 2
        bins = _BINS * max(1.0, self._visits / _FINER_AFTER) ** 0.5
        widths = np.ptp(rows, axis=0) / bins
        self._widths = np.maximum(np.ceil(widths), 1) if whole else np.where(widths, widths, 1e-3)
        each = np.arange(rows.shape[1])
        binned = np.sort(np.floor(rows[-_FINER_AFTER:] / self._widths), axis=0)
        variety = np.log(1 + np.count_nonzero(np.diff(binned, axis=0), axis=0))
        control = self._control() * variety if self._moves else np.zeros(len(each))
        control /= max(control.max(), 1e-9)
        paired = np.argsort(-control, kind="stable")[:_PAIRED]
        self.positions = paired[:_POSITIONS][control[paired[:_POSITIONS]] > 0.5]
        first, second = paired[np.array(np.triu_indices(len(paired), 1))]
        self._first, self._second = np.r_[each, first], np.r_[each, second]
        weights = np.r_[control + _LEAST_WEIGHT, control[first] * control[second] + 1e-3]
        self._weights = (weights / weights.sum()).astype(np.float32)
        rng = np.random.default_rng(0)
        self._salts = rng.integers(2**32, size=len(self._first), dtype=np.uint32)
        self._factors = rng.integers(2**32, size=len(each), dtype=np.uint32) | np.uint32(1)
        wholes = self._slots(rows[-_CHUNK:], contexts[-_CHUNK:])[:, -1]
        repeats = len(np.unique(wholes)) <= (1 - _REPEATED) * len(wholes)
        self._weights = np.r_[self._weights, np.float32(_WHOLE_WEIGHT * repeats)]
        self._counts[:] = 0
        for start in range(0, len(rows), _CHUNK):
            self._count(rows[start : start + _CHUNK], contexts[start : start + _CHUNK])

    def _control(self) -> np.ndarray:
        """From 0 to 1, how much each column is like a position: actions change it, and that lasts.

        A clock changes alike whatever the action, and a copy of the last action does not last.
        """
        self._moves = [np.concatenate(self._moves, axis=1)]
        before, first, second = self._moves[0]
        changed = ((first != before) | (second != before)).sum(axis=0)
        moved = np.square(first - before, dtype=float).mean(axis=0)
        variance = before.var(axis=0, dtype=float) + first.var(axis=0, dtype=float)
        lasting = np.maximum(1 - moved / np.maximum(variance, 1e-300), 0)  # About a correlation.
        return (first != second).sum(axis=0) / (changed + 2) * lasting**2

    def _count(self, rows: np.ndarray, contexts: np.ndarray) -> None:
        np.add.at(self._counts, self._slots(rows, contexts).ravel(), np.float32(1))

    def _slots(self, rows: np.ndarray, contexts: np.ndarray) -> np.ndarray:
        bins = np.floor(rows / self._widths).clip(-2e9, 2e9).astype(np.int32).view(np.uint32)
        keys = (contexts.astype(np.uint32)[:, None] * _MIX) ^ self._salts
        for columns in (self._first, self._second):
            keys = (keys + bins[:, columns]) * _MIX
            keys ^= keys >> np.uint32(15)
        whole = (bins * self._factors).sum(axis=1, dtype=np.uint32) + contexts.astype(np.uint32)
        return (np.c_[keys, whole] * _MIX) >> np.uint32(32 - _TABLE_BITS)


def _columns(observations: np.ndarray) -> np.ndarray:
    rows = observations.reshape(len(observations), -1)
    if rows.shape[1] <= _COLUMNS:
        return rows.astype(np.float32)
    starts = np.arange(_COLUMNS) * rows.shape[1] // _COLUMNS
    return np.add.reduceat(rows, starts, axis=1, dtype=np.float32)
