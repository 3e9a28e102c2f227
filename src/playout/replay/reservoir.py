"""A uniform sample of all the rows ever offered (Vitter's algorithm R, a batch at a time)."""

import numpy as np

from playout.replay.blocks import Columns
from playout.replay.columns import ColumnStore, Layout, Load, Saved, check_fits, row_bytes
from playout.runs.files import Tree


class Reservoir:
    """Holds up to `capacity` rows. A row's weight, if it has one, is a column."""

    def __init__(self, layout: Layout, capacity: int) -> None:
        check_fits(capacity, row_bytes(layout), "--reservoir")
        self.capacity = capacity
        self.seen = 0
        self._store = ColumnStore(layout, capacity)
        self._version = 0

    def __len__(self) -> int:
        return min(self.seen, self.capacity)

    def add(self, rows: Columns, rng: np.random.Generator) -> None:
        slots = self.seen + np.arange(len(next(iter(rows.values()))))
        self.seen += len(slots)
        late = slots >= self.capacity
        slots[late] = rng.integers(slots[late] + 1)
        kept = np.flatnonzero(slots < self.capacity)
        slots = slots[kept]
        for name, column in self._store.columns.items():
            column[slots] = rows[name][kept]  # Of rows that share a slot, the last stays.
        self._version += 1
        self._store.mark(slots, self._version)

    def take(self, slots: np.ndarray) -> Columns:
        return {name: column.take(slots, axis=0) for name, column in self._store.columns.items()}

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Columns:
        """Rows drawn uniformly, with replacement, under leading axes `shape`."""
        return self.take(rng.integers(len(self), size=shape))

    def drain(self) -> Columns:
        """Return every row, and empty the reservoir."""
        rows = self.take(np.arange(len(self)))
        self.seen = 0
        self._store.clear()
        return rows

    def save(self) -> Saved:
        store, parts = self._store.save(len(self))
        return {"store": store, "seen": self.seen, "version": self._version}, parts

    def restore(self, state: Tree, load: Load) -> None:
        self._store.restore(state["store"], load)
        self.seen, self._version = state["seen"], state["version"]
