"""Deep CFR's memories of weighted rows, and saving several memories in one checkpoint."""

from collections.abc import Callable, Sequence

import numpy as np

from playout.replay.blocks import Columns
from playout.replay.columns import Load, Saved
from playout.replay.reservoir import Reservoir
from playout.replay.shards import ShardedReservoir
from playout.runs.files import Tree


class MergedMemory:
    """Every row ever offered, with those of one information state merged into their weighted mean.

    Under a squared error or a cross-entropy, that gives the gradient of an unbounded memory.
    """

    def __init__(self, legal: np.ndarray) -> None:
        self._legal = legal
        self._weights, self._sums = np.zeros(len(legal)), np.zeros(legal.shape)

    def __len__(self) -> int:
        return int(np.count_nonzero(self._weights))

    def add(self, rows: Columns, rng: np.random.Generator) -> None:
        states, weights = rows["observation"], rows["weight"].astype(np.float64)
        self._weights += np.bincount(states, weights, len(self._legal))
        for action, targets in enumerate(rows["target"].T):
            self._sums[:, action] += np.bincount(states, weights * targets, len(self._legal))

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Columns:
        """Rows in proportion to their weight. If all fit in a batch, one batch of them all."""
        shares = self._weights / self._weights.sum()
        if len(shares) <= shape[-1]:
            states, weights = np.arange(len(shares))[None], shares[None]
        else:
            states, weights = rng.choice(len(shares), shape, p=shares), np.ones(shape)
        means = self._sums / np.maximum(self._weights, 1e-300)[:, None]
        return {
            "observation": states.astype(np.int32),
            "mask": self._legal[states],
            "target": means.astype(np.float32)[states],
            "weight": weights.astype(np.float32),
        }

    def save(self) -> Saved:
        return {"weights": self._weights, "sums": self._sums}, {}

    def restore(self, state: Tree, load: Load) -> None:
        self._weights[:], self._sums[:] = state["weights"], state["sums"]


Memory = MergedMemory | Reservoir | ShardedReservoir
"""Rows of `observation`, `mask`, `target` and `weight`."""


def join_saved(saved: Sequence[Saved]) -> tuple[list[Tree], dict[str, Callable[[], Tree]]]:
    """Several states and their parts, with each one's number added to the names of its parts."""
    parts = {
        f"{name}-{number}": part
        for number, (_, own) in enumerate(saved)
        for name, part in own.items()
    }
    return [state for state, _ in saved], parts


def part_loader(load: Load, number: int) -> Load:
    """Reads the parts that `join_saved` numbered so."""
    return lambda name: load(f"{name}-{number}")
