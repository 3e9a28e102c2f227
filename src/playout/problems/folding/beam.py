"""Beam search that grows a chain one residue at a time. Long chains need it to find a good fold.

The folds of the beam form a tree, in depth-first order. So one grid serves them all: going to the
next fold lifts and places only the residues in which the two differ.
"""

import numpy as np

from playout.kernels import kernel
from playout.problems.folding.protein import Protein

_WORK = 100_000  # Sites that are looked at for each residue. It sets the width.
_MAX_NODES = 4_000_000
_CELLS = 2**21  # The grid wraps round, which can only add obstacles and contacts.
_TIE_BREAK = 0.01 / 2**20
_CYCLE, _FRESH_SEARCHES = 16, 6


class Beam:
    """One search, which starts from the step numbers `prefix`. It needs at least one."""

    def __init__(self, protein: Protein, prefix: np.ndarray, seed: int) -> None:
        lattice, n = protein.lattice, len(protein)
        axes = np.array([1, 2**10]) if lattice.dimensions == 2 else np.array([1, 2**7, 2**14])
        self._steps = lattice.steps @ axes
        self._width = max(1, min(_WORK // len(self._steps) ** 2, _MAX_NODES // n))
        self._kinds, self._pairs = protein.kinds.astype(np.uint8), np.pad(protein.pairs, (0, 1))
        self._active = np.asarray(protein.pairs[:, np.unique(protein.kinds)].any(axis=1))
        self._grid = np.full(_CELLS, len(protein.pairs), np.uint8)
        self._parents, self._sites = np.zeros((2, n, self._width), np.int32)
        self.length = len(prefix) + 1  # The residues that are placed.
        self._sites[1 : self.length, 0] = self._steps[prefix].cumsum() % _CELLS
        self._scores, self._shapes = np.zeros(1), np.array([seed], np.uint64)

    @property
    def done(self) -> bool:
        return self.length == len(self._kinds) or not len(self._scores)

    def grow(self) -> None:
        """Add a residue to each fold in every way, and keep the lowest."""
        tree, model = (self._parents, self._sites), (self._kinds, self._pairs, self._active)
        scores, shapes, parents, sites = _children(
            self.length, self._scores, self._shapes, tree, model, self._steps, self._grid
        )
        kept = np.flatnonzero(scores < np.inf)
        if len(kept) > self._width:
            kept = np.sort(np.argpartition(scores, self._width)[: self._width])
        self._scores, self._shapes = scores[kept], shapes[kept]
        self._parents[self.length, : len(kept)] = parents[kept]
        self._sites[self.length, : len(kept)] = sites[kept]
        self.length += 1

    def bonds(self) -> np.ndarray | None:
        """The lowest fold's step numbers, or None if every fold has walled itself in."""
        if not len(self._scores):
            return None
        node, sites = self._scores.argmin(), np.empty(self.length, np.int64)
        for level in reversed(range(self.length)):
            sites[level], node = self._sites[level, node], self._parents[level, node]
        return ((np.diff(sites)[:, None] - self._steps) % _CELLS == 0).argmax(axis=1)


@kernel()
def _mixed(number: np.uint64) -> np.uint64:
    """SplitMix64's hash."""
    number = (number ^ number >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    number = (number ^ number >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return number ^ number >> np.uint64(31)


@kernel(nogil=True)
def _children(
    i: int,
    scores: np.ndarray,
    shapes: np.ndarray,
    tree: tuple[np.ndarray, np.ndarray],
    model: tuple[np.ndarray, np.ndarray, np.ndarray],
    steps: np.ndarray,
    grid: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The score, shape, parent and site of each way to place residue i.

    A shape is a hash of where the residues that have any energy lie. Of the folds that share a
    shape and an end, all but the lowest get an infinite score, or else a run of polar residues
    would fill the beam with copies of one core.
    """
    (parents, sites), (kinds, pairs, active) = tree, model
    most, empty, kind = len(scores) * len(steps), len(pairs) - 1, kinds[i]
    new_scores, new_shapes = np.empty(most), np.empty(most, np.uint64)
    new_parents, new_sites = np.empty(most, np.int32), np.empty(most, np.int32)
    seen, placed, count = np.full(2**16, -1, np.int32), np.full(i, -1), 0
    for fold in range(len(scores)):
        level, node = i - 1, fold
        while level >= 0 and placed[level] != node:
            if placed[level] >= 0:
                grid[sites[level, placed[level]]] = empty
            placed[level], node = node, parents[level, node]
            level -= 1
        for k in range(level + 1, i):
            grid[sites[k, placed[k]]] = kinds[k]
        end = sites[i - 1, fold]
        for step in steps:
            site = end + step & _CELLS - 1
            if grid[site] != empty:
                continue
            energy, free = -pairs[kind, kinds[i - 1]], i == len(kinds) - 1
            for side in steps:
                other = grid[site + side & _CELLS - 1]
                energy, free = energy + pairs[kind, other], free | (other == empty)
            if not free:
                continue
            shape = shapes[fold] + _mixed(np.uint64(site * 8 + kind)) * np.uint64(active[kind])
            key = _mixed(shape + np.uint64(site))
            score = scores[fold] + energy + _TIE_BREAK * (key >> np.uint64(44))
            slot = key & np.uint64(len(seen) - 1)
            twin = seen[slot]
            if twin >= 0 and new_shapes[twin] == shape and new_sites[twin] == site:
                if new_scores[twin] <= score:
                    continue
                new_scores[twin] = np.inf
            new_scores[count], new_shapes[count] = score, shape
            new_parents[count], new_sites[count], seen[slot] = fold, site, count
            count += 1
    for k in range(i):
        grid[sites[k, placed[k]]] = empty
    return new_scores[:count], new_shapes[:count], new_parents[:count], new_sites[:count]


class Regrowth:
    """Cycles of beam searches. The first few of a cycle start from nothing.

    The others keep one end of the cycle's lowest `fold`, and grow the rest again.
    """

    def __init__(self, protein: Protein, seed: int) -> None:
        self._protein, self._seed = protein, seed
        self.searches = 0
        self.energy, self.fold = 1, np.zeros(len(protein) - 1, np.int64)
        self._begin()

    def advance(self) -> None:
        """A few milliseconds of work. A search of any length takes a few hundred of these."""
        for _ in range(1 + len(self._protein) // 256):
            if not self._beam.done:
                self._beam.grow()

    def collect(self) -> bool:
        """If the search is done, start the next. Gives whether it found a lower fold."""
        if not self._beam.done:
            return False
        if self.searches % _CYCLE == 0:
            self.energy = 1
        before = self.energy
        if (bonds := self._beam.bonds()) is not None:
            bonds = self._oriented(bonds)
            energy = self._protein.energy(self._protein.lattice.walk(bonds))
            if energy <= self.energy:  # An equal fold is taken too, so that the search drifts.
                self.energy, self.fold = energy, bonds
        self.searches += 1
        self._begin()
        return self.energy < before

    def save(self) -> dict[str, object]:
        counts = {"searches": self.searches, "length": self._beam.length}
        return counts | {"energy": self.energy, "fold": self.fold}

    def restore(self, searches: int, length: int, energy: int, fold: np.ndarray) -> None:
        self.searches, self.energy, self.fold = searches, energy, fold
        self._begin()
        while self._beam.length < length:
            self._beam.grow()

    def _begin(self) -> None:
        rng = np.random.default_rng([self._seed, 2, self.searches])
        fresh = self.searches % _CYCLE < _FRESH_SEARCHES
        kept = 1 if fresh else rng.integers(1, len(self.fold))
        protein = self._protein.reversed() if self.searches % 2 else self._protein
        self._beam = Beam(protein, self._oriented(self.fold)[:kept], int(rng.integers(2**63)))

    def _oriented(self, bonds: np.ndarray) -> np.ndarray:
        """Odd searches start at the last residue. Reversed steps give the inverted fold."""
        return bonds[::-1] if self.searches % 2 else bonds
