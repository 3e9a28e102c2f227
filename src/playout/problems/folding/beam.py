"""Beam search that grows a chain one residue at a time. Long chains need it to find a good fold.

Ranking partial folds by energy alone favours those that wrap their core in polar residues, so that
it cannot grow. They are ranked by energy plus a heuristic, which rewards:

- each free site beside a hydrophobic residue, unless the chain could not pass through that site;
- each contact of two polar residues, which packs them away from the core;
- the contacts that the next residue could make, if it is hydrophobic.

The folds of the beam form a tree, in depth-first order. So one grid serves them all: going to the
next fold lifts and places only the residues in which the two differ.
"""

from typing import NamedTuple

import numpy as np

from playout.kernels import kernel
from playout.problems.folding.protein import Protein

_WORK = 100_000  # Sites that are looked at for each residue. It sets the width.
_MAX_NODES = 4_000_000
_MAX_DOUBLINGS = 2  # Of the width that those two allow.
_HASTE = 8  # The first search is this many times as narrow, and as quick.
_CELLS = 2**21  # The grid wraps round, which can only add obstacles and contacts.
_TIE_BREAK = 0.01 / 2**20
_CYCLE, _FRESH_SEARCHES = 16, 6

# The heuristic's weights, in typical contacts. Each search draws the first two from this range.
_WEIGHTS = 0.08, 0.22
_LOOKAHEAD = 0.7
_FADE = 15  # The heuristic fades to 0 over this many last hydrophobic residues.
_TAKEN = 16  # A cell of `around` is its hydrophobic neighbours, plus this for each neighbour.


class _Model(NamedTuple):
    kinds: np.ndarray  # uint8 [n]
    hydrophobic: np.ndarray  # uint8 [n + 1]
    active: np.ndarray  # bool [classes]: a contact of that class can have an energy.
    pairs: np.ndarray  # int64 [classes + 1, classes + 1]: contact energies, and 0 with none.
    steps: np.ndarray  # int64 [z]
    openings: np.ndarray  # [256]: the reward for a free site, by its cell of `around`.
    packing: float  # The reward for a polar contact.
    lookahead: float
    fade: np.ndarray  # [n]


class _Folds(NamedTuple):
    """Partial folds of one length, a row each."""

    energies: np.ndarray
    rewards: np.ndarray  # The heuristic, without its lookahead.
    shapes: np.ndarray  # A hash of where the residues that have any energy lie.
    parents: np.ndarray
    sites: np.ndarray  # Of the last residue.


def _model(protein: Protein, rng: np.random.Generator) -> _Model:
    lattice, hydrophobic = protein.lattice, protein.hydrophobic.astype(np.uint8)
    axes = np.array([1, 2**10]) if lattice.dimensions == 2 else np.array([1, 2**7, 2**14])
    sides = len(lattice.steps)
    opening, packing = rng.uniform(*_WEIGHTS, 2) * protein.unit
    taken, beside = np.divmod(np.arange(256), _TAKEN)
    usable = np.select([taken == sides, taken == sides - 1], [0, 0.25], 1)
    return _Model(
        kinds=protein.kinds.astype(np.uint8),
        hydrophobic=np.pad(hydrophobic, (0, 1)),
        active=np.asarray(protein.pairs[:, np.unique(protein.kinds)].any(axis=1)),
        pairs=np.pad(protein.pairs, (0, 1)),
        steps=lattice.steps @ axes,
        openings=opening * beside * usable,
        packing=packing,
        lookahead=_LOOKAHEAD * protein.unit,
        fade=np.minimum(1, (hydrophobic.sum() - hydrophobic.cumsum()) / _FADE),
    )


class Beam:
    """One search, which starts from the step numbers `prefix`. It needs at least one."""

    def __init__(self, protein: Protein, prefix: np.ndarray, seed: int, scale: float = 1) -> None:
        n = self._residues = len(protein)
        self._model = _model(protein, np.random.default_rng(seed))
        self._steps = self._model.steps
        self._width = max(1, int(scale * min(_WORK // len(self._steps) ** 2, _MAX_NODES // n)))
        self._grid = np.full(_CELLS, len(protein.pairs), np.uint8)
        self._around = np.zeros(_CELLS, np.uint8)
        self._parents, self._sites = np.zeros((2, n, self._width), np.int32)
        self.length = len(prefix) + 1  # The residues that are placed.
        self._sites[1 : self.length, 0] = self._steps[prefix].cumsum() % _CELLS
        last = self._parents[self.length - 1, :1], self._sites[self.length - 1, :1]
        self._folds = _Folds(np.zeros(1, np.int64), np.zeros(1), np.array([seed], np.uint64), *last)

    @property
    def done(self) -> bool:
        return self.length == self._residues or not len(self._folds.sites)

    def grow(self) -> None:
        """Add a residue to each fold in every way, and keep the best."""
        tree, grids = (self._parents, self._sites), (self._grid, self._around)
        scores, children = _children(self.length, self._folds, tree, self._model, grids)
        kept = np.flatnonzero(scores < np.inf)
        if len(kept) > self._width:
            kept = np.sort(np.argpartition(scores, self._width)[: self._width])
        self._folds = _Folds(*(column[kept] for column in children))
        self._parents[self.length, : len(kept)] = self._folds.parents
        self._sites[self.length, : len(kept)] = self._folds.sites
        self.length += 1

    def bonds(self) -> np.ndarray | None:
        """The lowest fold's step numbers, or None if every fold has walled itself in."""
        if not len(self._folds.sites):
            return None
        node, sites = self._folds.energies.argmin(), np.empty(self.length, np.int64)
        for level in reversed(range(self.length)):
            sites[level], node = self._sites[level, node], self._parents[level, node]
        return ((np.diff(sites)[:, None] - self._steps) % _CELLS == 0).argmax(axis=1)


@kernel()
def _mixed(number: np.uint64) -> np.uint64:
    """SplitMix64's hash."""
    number = (number ^ number >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    number = (number ^ number >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return number ^ number >> np.uint64(31)


@kernel(inline="always")
def _count(around: np.ndarray, site: int, steps: np.ndarray, change: int) -> None:
    for step in steps:
        around[site + step & _CELLS - 1] += change


@kernel(nogil=True)
def _children(
    i: int,
    folds: _Folds,
    tree: tuple[np.ndarray, np.ndarray],
    model: _Model,
    grids: tuple[np.ndarray, np.ndarray],
) -> tuple[np.ndarray, _Folds]:
    """Each way to place residue i, and its score, of which the lowest is best.

    Of the folds that share a shape and an end, all but the best get an infinite score, or else a
    run of polar residues would fill the beam with copies of one core.
    """
    (parents, sites), (grid, around) = tree, grids
    kinds, hydrophobic, active, pairs, steps, openings, packing, lookahead, fade = model
    old_energies, old_rewards, old_shapes, _, ends = folds
    most, empty, kind = len(ends) * len(steps), len(pairs) - 1, kinds[i]
    scores, rewards, energies = np.empty(most), np.empty(most), np.empty(most, np.int64)
    shapes = np.empty(most, np.uint64)
    new_parents, new_sites = np.empty(most, np.int32), np.empty(most, np.int32)
    seen = np.full(2 << int(np.log2(most)), -1, np.int32)  # A hash table of the children.
    placed, count = np.full(i, -1), 0
    mark, crowded = _TAKEN + hydrophobic[i], _TAKEN * (len(steps) - 1)
    packing, lookahead = packing * (1 - hydrophobic[i]), lookahead * hydrophobic[i + 1]
    for fold in range(len(ends)):
        level, node = i - 1, fold
        while level >= 0 and placed[level] != node:
            if placed[level] >= 0:
                grid[sites[level, placed[level]]] = empty
                _count(around, sites[level, placed[level]], steps, -_TAKEN - hydrophobic[level])
            placed[level], node = node, parents[level, node]
            level -= 1
        for k in range(level + 1, i):
            grid[sites[k, placed[k]]] = kinds[k]
            _count(around, sites[k, placed[k]], steps, _TAKEN + hydrophobic[k])
        for step in steps:
            site = ends[fold] + step & _CELLS - 1
            if grid[site] != empty:
                continue
            here = around[site]
            if here >= crowded + _TAKEN and i < len(kinds) - 1:
                continue
            energy = old_energies[fold] - pairs[kind, kinds[i - 1]]
            reward = old_rewards[fold] - openings[here] + packing * (here // _TAKEN - here % _TAKEN)
            ahead = 0
            for side in steps:
                other = site + side & _CELLS - 1
                energy += pairs[kind, grid[other]]
                if grid[other] == empty:
                    there = around[other]
                    reward += openings[there + mark] - openings[there]
                    ahead = max(ahead, there % _TAKEN * (there < crowded))
            shape = old_shapes[fold] + _mixed(np.uint64(site * 8 + kind)) * np.uint64(active[kind])
            key = _mixed(shape + np.uint64(site))
            reward += _TIE_BREAK * (key >> np.uint64(44))
            score = energy - fade[i] * reward - lookahead * ahead
            slot = key & np.uint64(len(seen) - 1)
            twin = seen[slot]
            if twin >= 0 and shapes[twin] == shape and new_sites[twin] == site:
                if scores[twin] <= score:
                    continue
                scores[twin] = np.inf
            scores[count], energies[count], rewards[count] = score, energy, reward
            shapes[count], new_parents[count], new_sites[count] = shape, fold, site
            seen[slot], count = count, count + 1
    for k in range(i):
        grid[sites[k, placed[k]]] = empty
        _count(around, sites[k, placed[k]], steps, -_TAKEN - hydrophobic[k])
    return scores[:count], _Folds(energies, rewards, shapes, new_parents, new_sites)


class Regrowth:
    """Cycles of beam searches. The first few of a cycle start from nothing.

    The others keep one end of the cycle's lowest `fold`, and grow the rest again. The first search
    is narrow, so that a short run has a good fold. The second and third cycles double the width.
    """

    def __init__(self, protein: Protein, seed: int) -> None:
        self._protein, self._seed = protein, seed
        self.searches = 0
        self.energy, self.fold = 1, np.zeros(len(protein) - 1, np.int64)
        self._begin()

    def advance(self) -> None:
        """Milliseconds of work. A search of any length takes at most a few hundred of these."""
        for _ in range((1 + len(self._protein) // 256) * (1 if self.searches else _HASTE)):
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
        scale = 2 ** min(self.searches // _CYCLE, _MAX_DOUBLINGS) if self.searches else 1 / _HASTE
        prefix = self._oriented(self.fold)[:kept]
        self._beam = Beam(protein, prefix, int(rng.integers(2**63)), scale)

    def _oriented(self, bonds: np.ndarray) -> np.ndarray:
        """Odd searches start at the last residue. Reversed steps give the inverted fold."""
        return bonds[::-1] if self.searches % 2 else bonds
