"""The tree of paths that walkers have taken, as arrays."""

from typing import NamedTuple

import numpy as np

from playout.errors import PlayoutError

ROOT = -1


class Branch(NamedTuple):
    """A path from the episode's start, with a row for each action that was held."""

    actions: np.ndarray
    steps: np.ndarray  # How long it was held.
    rewards: np.ndarray  # Summed over those steps.
    observations: np.ndarray | None = None  # After them, if they were recorded.

    def each_step(self) -> np.ndarray:
        """The actions with a row for each step."""
        return np.repeat(self.actions, self.steps, axis=0)


class Tree:
    """Nodes are numbered from 0, and each comes after its parent. The start is `ROOT`."""

    def __init__(self, columns: dict[str, np.ndarray] | None = None) -> None:
        self._columns = columns or {}
        self._size = len(columns["parents"]) if columns else 0

    def __len__(self) -> int:
        return self._size

    @property
    def parents(self) -> np.ndarray:
        return self.columns().get("parents", np.empty(0, np.int64))

    def columns(self) -> dict[str, np.ndarray]:
        return {name: column[: self._size] for name, column in self._columns.items()}

    def add(self, parents: np.ndarray, edges: Branch) -> np.ndarray:
        """Add one edge under each parent, and give the new nodes."""
        start, stop = self._size, self._size + len(parents)
        for name, values in {"parents": parents, **edges._asdict()}.items():
            if values is None:
                continue
            column = self._columns.get(name, values[:0])
            if len(column) < stop or not np.can_cast(values.dtype, column.dtype):
                dtype = np.result_type(column, values)
                grown = np.empty((2 * stop, *values.shape[1:]), dtype)
                grown[:start] = column[:start]
                column = self._columns[name] = grown
            column[start:stop] = values
        self._size = stop
        return np.arange(start, stop)

    def leaves(self) -> np.ndarray:
        """The nodes at which a branch ends."""
        return np.setdiff1d(np.arange(self._size), self.parents)

    def ancestors(self, node: int, count: int) -> list[int]:
        """`node`, its parent and so on: `count` nodes, or as many as there are."""
        parents, nodes = self.parents, list[int]()
        while node != ROOT and len(nodes) < count:
            nodes.append(node)
            node = parents.item(node)
        return nodes

    def branch(self, node: int) -> Branch:
        """The path from the start to `node`."""
        if not ROOT <= node < self._size:
            raise PlayoutError(f"The tree's nodes run from 0 to {self._size - 1}, not {node}.")
        if not self._columns:
            return Branch(np.empty(0), np.empty(0, np.int64), np.empty(0))
        order = np.array(self.ancestors(node, self._size)[::-1], np.int64)
        return Branch(**{n: c[order] for n, c in self._columns.items() if n != "parents"})

    def prune(self, held: np.ndarray) -> np.ndarray:
        """Keep only the paths to `held`. Gives the new number of each old node, and of `ROOT`."""
        parents, kept = self.parents.tolist(), bytearray(self._size) + b"\1"
        for node in np.unique(held).tolist():
            while not kept[node]:
                kept[node] = 1
                node = parents[node]
        rows = np.flatnonzero(np.frombuffer(kept, np.uint8)[:-1])
        numbers = np.full(self._size + 1, ROOT)
        numbers[rows] = np.arange(len(rows))
        self._columns = {name: column[rows] for name, column in self._columns.items()}
        self._size = len(rows)
        if self._columns:
            self._columns["parents"] = numbers[self._columns["parents"]]
        return numbers
