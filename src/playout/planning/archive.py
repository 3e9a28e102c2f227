"""An archive of states to explore from, after Go-Explore (Ecoffet et al., 2021)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from playout.planning.backtracking import Snapshot
from playout.planning.novelty import Novelty
from playout.planning.states import each, take
from playout.planning.swarm import Walkers
from playout.planning.tree import Tree

_DEATH_TRIES = 2  # A move that dies counts as this many further tries of its start.


class Entries(NamedTuple):
    """A row for each state."""

    walkers: Walkers
    depths: np.ndarray  # Moves since the episode's start.
    ages: np.ndarray  # Moves since the last reward.
    contexts: np.ndarray  # As for `Novelty`.
    weights: np.ndarray  # A factor of its priority.


class Archive:
    """Keeps the `capacity` states of highest priority: weight × rarity ÷ (1 + tries)."""

    def __init__(self, capacity: int, rng: np.random.Generator) -> None:
        self._capacity, self._rng, self._size = capacity, rng, 0
        self._novelty = Novelty()
        self._entries: Entries
        self._tries = np.zeros(capacity)
        # Visits only add up, so a stored rarity is an upper bound until it is computed again.
        self._rarities = np.zeros(capacity)
        self._chosen = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return self._size

    def held(self) -> Entries:
        """A view of all that it holds."""
        return each(lambda column: column[: self._size], self._entries)

    def add(self, new: Entries) -> None:
        seen, count = new.walkers.observations, min(len(new.depths), self._capacity)
        if not count:
            return
        if self._novelty.visit(seen, new.contexts) and self._size:
            self._refresh(np.arange(self._size))
        if count < len(new.depths):
            new = take(new, self._rng.permutation(len(new.depths))[:count])
        if not self._size:
            self._entries = each(lambda a: np.empty((self._capacity, *a.shape[1:]), a.dtype), new)
        slots = np.arange(self._size, min(self._size + count, self._capacity))
        if (missing := count - len(slots)) > 0:
            slots = np.r_[slots, np.argpartition(self._priorities(), missing - 1)[:missing]]
        self._size = min(self._size + count, self._capacity)
        self._entries = each(lambda old, rows: _put(old, slots, rows), self._entries, new)
        self._tries[slots], self._rarities[slots] = 0, 1

    def choose(self, count: int) -> Entries:
        """The starts of `count` moves. Rows 2i and 2i + 1 are the same state."""
        wanted, known = (count + 1) // 2, np.zeros(self._size, bool)
        noise = self._rng.uniform(0.5, 1.0, self._size)
        for attempt in range(1, 64):
            priorities = self._priorities() * noise
            best = _highest(priorities, wanted)
            if known[best].all():
                break
            likely = _highest(priorities, wanted << min(attempt + 1, 20))
            self._refresh(likely[~known[likely]])
            known[likely] = True
        self._chosen = np.resize(best, wanted).repeat(2)[:count]
        np.add.at(self._tries, self._chosen, 0.5)
        return take(self._entries, self._chosen)

    def learn(self, reached: Entries, dead: np.ndarray) -> None:
        """Take in where the moves from the last `choose` led."""
        np.add.at(self._tries, self._chosen[dead], _DEATH_TRIES)
        first = 2 * np.flatnonzero(~dead[:-1:2] & ~dead[1::2])
        if len(first):
            before, after = self._entries.walkers.observations, reached.walkers.observations
            self._novelty.compare(before[self._chosen[first]], after[first], after[first + 1])
        self.add(take(reached, np.flatnonzero(~dead)))

    def lineage(self, last: Entries, tree: Tree) -> list[Snapshot]:
        """The states that it holds on the way to one entry, which ends the list."""
        held = self.held()
        earlier = tree.ancestors(int(last.walkers.origin[0]), int(last.depths[0]))[1:]
        rows = np.flatnonzero(np.isin(held.walkers.origin, earlier))
        rows = rows[np.unique(held.depths[rows], return_index=True)[1]]
        rows = rows[held.depths[rows] < last.depths[0]]
        way = [Snapshot(int(held.depths[row]), take(held.walkers, row[None])) for row in rows]
        return [*way, Snapshot(int(last.depths[0]), last.walkers)]

    def rewrite(self, change: Callable[[Walkers], Walkers]) -> None:
        """Give the walkers the origins that `change` gives them."""
        if self._size:
            self._entries.walkers.origin[: self._size] = change(self.held().walkers).origin

    def _priorities(self) -> np.ndarray:
        size = self._size
        return self._entries.weights[:size] * self._rarities[:size] / (1 + self._tries[:size])

    def _refresh(self, slots: np.ndarray) -> None:
        seen, contexts = self._entries.walkers.observations, self._entries.contexts
        if len(slots):
            self._rarities[slots] = self._novelty.rarity(seen[slots], contexts[slots])


def _highest(values: np.ndarray, count: int) -> np.ndarray:
    return (
        np.argpartition(-values, count)[:count] if count < len(values) else np.arange(len(values))
    )


def _put(column: np.ndarray, slots: np.ndarray, rows: np.ndarray) -> np.ndarray:
    if not np.can_cast(rows.dtype, column.dtype):  # A first state may be of a narrower type.
        column = column.astype(np.result_type(column, rows))
    column[slots] = rows
    return column
