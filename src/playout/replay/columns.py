"""A preallocated table of arrays that tracks which of its chunks have changed."""

import functools
import math
from collections.abc import Callable, Mapping

import numpy as np
import psutil
from numpy.typing import DTypeLike

from playout.errors import PlayoutError
from playout.runs.files import Tree

Layout = Mapping[str, tuple[tuple[int, ...], DTypeLike]]
"""The shape and dtype of one row of each column."""

Saved = tuple[Tree, dict[str, Callable[[], Tree]]]
"""A small state, and the large parts by name. A checkpoint writes only the new parts."""

Load = Callable[[str], Tree]
"""Reads a saved part by its name."""

_MIN_CHUNK_BYTES = 2**20
_MAX_CHUNKS = 256


def row_bytes(layout: Layout) -> int:
    return sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in layout.values())


def check_fits(
    rows: int, bytes_per_row: int, flag: str = "--buffer", what: str = "A replay buffer"
) -> None:
    """Refuse a buffer that would not fit in memory once it is full."""
    needed, memory = rows * bytes_per_row, psutil.virtual_memory().total
    if needed > 0.9 * memory:
        raise PlayoutError(
            f"{what} of {rows:,} rows takes {needed / 1e9:,.1f} GB, and this machine has "
            f"{memory / 1e9:,.1f} GB. Lower {flag} to {memory // 2 // bytes_per_row:,} or so."
        )


class ColumnStore:
    """`capacity` rows in named columns. Memory is committed only as rows are written."""

    def __init__(self, layout: Layout, capacity: int) -> None:
        self.columns = {
            name: np.zeros((capacity, *shape), dtype) for name, (shape, dtype) in layout.items()
        }
        self._chunk_rows = max(-(-capacity // _MAX_CHUNKS), _MIN_CHUNK_BYTES // row_bytes(layout))
        self._versions = np.zeros(-(-capacity // self._chunk_rows), np.int64)

    def mark(self, slots: np.ndarray, version: int) -> None:
        """Mark these rows as changed. Versions start at 1 and only rise."""
        self._versions[slots // self._chunk_rows] = version

    def clear(self) -> None:
        """Mark every row as unused."""
        self._versions[:] = 0

    def save(self, rows: int) -> Saved:
        """A small state, and the first `rows` rows as parts that keep their names until changed."""
        parts: dict[str, Callable[[], Tree]] = {
            name: functools.partial(self._chunk, start, min(rows, start + self._chunk_rows))
            for name, start in self._chunks().items()
        }
        return {"chunk_rows": self._chunk_rows, "versions": self._versions.copy()}, parts

    def restore(self, state: Tree, load: Load) -> None:
        self._chunk_rows, self._versions = state["chunk_rows"], state["versions"].copy()
        for name, start in self._chunks().items():
            for column, values in load(name).items():
                self.columns[column][start : start + len(values)] = values

    def _chunks(self) -> dict[str, int]:
        return {
            f"replay-{index:03d}-{version}": index * self._chunk_rows
            for index, version in enumerate(self._versions.tolist())
            if version
        }

    def _chunk(self, start: int, stop: int) -> Tree:
        return {name: column[start:stop] for name, column in self.columns.items()}
