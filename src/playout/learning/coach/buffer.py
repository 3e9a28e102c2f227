"""A replay buffer of the latest rows, sampled uniformly."""

from collections.abc import Callable

import numpy as np

from playout.replay.columns import ColumnStore, Layout, check_fits, row_bytes
from playout.runs.files import Tree
from playout.runs.folder import Parts

Batch = dict[str, np.ndarray]


class UniformBuffer:
    """A ring of `capacity` rows. `name` prefixes its saved parts, and `flag` sets its size."""

    def __init__(self, name: str, layout: Layout, capacity: int, flag: str) -> None:
        check_fits(capacity, row_bytes(layout), flag)
        self._name, self._capacity = name, capacity
        self._store = ColumnStore(layout, capacity)
        self._written = 0

    def __len__(self) -> int:
        return min(self._written, self._capacity)

    def add(self, **row: np.ndarray) -> None:
        slot = self._written % self._capacity
        for name, value in row.items():
            self._store.columns[name][slot] = value
        self._written += 1
        self._store.mark(np.array(slot), self._written)

    def sample(self, count: int, rng: np.random.Generator) -> Batch:
        """With replacement, so that a batch has one shape however few rows there are."""
        slots = rng.integers(len(self), size=count)
        return {name: column[slots] for name, column in self._store.columns.items()}

    def save(self) -> tuple[Tree, Parts]:
        store, parts = self._store.save(len(self))
        state = {"written": self._written, "store": store}
        return state, {self._name + name: part for name, part in parts.items()}

    def restore(self, state: Tree, load: Callable[[str], Tree]) -> None:
        self._written = state["written"]
        self._store.restore(state["store"], lambda name: load(self._name + name))
