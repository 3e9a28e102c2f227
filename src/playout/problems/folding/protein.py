"""A chain of residues on a lattice, and the energy of its folds.

HP is the model of Lau and Dill (1989), and hHPNX that of Hoque, Chetty and Sattar (2009).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from playout.errors import PlayoutError
from playout.problems.folding.config import ModelConfig
from playout.problems.folding.lattice import LATTICES, Lattice
from playout.problems.folding.sequences import CLASSES, Record, classes_of, parse_sequence

_CONTACTS = {
    "hp": {"HH": -1},
    "hhpnx": {"hh": 2, "hH": -4, "HH": -3, "PP": 1, "NN": 1, "PN": -1},
}


@dataclass(frozen=True, eq=False)
class Protein:
    """`kinds[i]` is residue i's place in `CLASSES`, and `pairs` the energy of each contact."""

    lattice: Lattice
    kinds: np.ndarray
    pairs: np.ndarray

    @classmethod
    def of(cls, record: Record, lattice: str, energy: str) -> "Protein":
        pairs = np.zeros((len(CLASSES), len(CLASSES)), np.int64)
        for pair, value in _CONTACTS[energy].items():
            first, second = map(CLASSES.index, pair)
            pairs[first, second] = pairs[second, first] = value
        kinds = np.array([CLASSES.index(kind) for kind in classes_of(record, energy)])
        return cls(LATTICES[lattice], kinds, pairs)

    @classmethod
    def parse(cls, sequence: str, lattice: str, energy: str, amino: bool) -> "Protein":
        """From a user's arguments, which it checks."""
        model = ModelConfig.build({"lattice": lattice, "energy": energy, "amino": amino})
        return cls.of(parse_sequence(sequence, model.amino), model.lattice, model.energy)

    def __len__(self) -> int:
        return len(self.kinds)

    def reversed(self) -> "Protein":
        return Protein(self.lattice, self.kinds[::-1].copy(), self.pairs)

    @property
    def hydrophobic(self) -> np.ndarray:
        """bool `[n]`: the residues of classes h and H."""
        return self.kinds <= CLASSES.index("H")

    @property
    def unit(self) -> float:
        """The mean strength of the attractions among its residues: the scale of temperatures."""
        counts = np.bincount(self.kinds, minlength=len(CLASSES))
        weights = np.outer(counts, counts) * (self.pairs < 0) * self.pairs**2
        return float(-(weights * self.pairs).sum() / weights.sum()) if weights.any() else 1.0

    def contacts(self, coordinates: ArrayLike) -> np.ndarray:
        """`[k, 2]`: the residues i < j that touch and are not bonded. The fold must be valid."""
        sites = self.lattice.pack(self._checked(coordinates))
        order = sites.argsort()
        around = sites[:, None] + self.lattice.pack(self.lattice.steps)
        nearest = order[np.searchsorted(sites[order], around).clip(max=len(sites) - 1)]
        first, step = np.nonzero(sites[nearest] == around)
        found = np.column_stack([first, nearest[first, step]])
        return found[found[:, 1] > found[:, 0] + 1]

    def energy(self, coordinates: ArrayLike) -> int:
        first, second = self.kinds[self.contacts(coordinates)].T
        return int(self.pairs[first, second].sum())

    def bound(self) -> int:
        """An energy that no fold is below: each residue fills its free sides at best."""
        index, bipartite = np.arange(len(self)), self.lattice.bipartite
        sides = len(self.lattice.steps) - 2 + (index == 0) + (index == len(self) - 1)
        best = np.zeros(len(self), np.int64)
        for i in index:
            gaps = np.abs(index - i)
            partners = self.kinds[(gaps > 1) & ((gaps % 2 == 1) | (not bipartite))]
            best[i] = np.sort(self.pairs[self.kinds[i], partners])[: sides[i]].clip(max=0).sum()
        if bipartite:  # Every contact has one even residue and one odd.
            return int(max(best[::2].sum(), best[1::2].sum()))
        return -int(-best.sum() // 2)

    def _checked(self, coordinates: ArrayLike) -> np.ndarray:
        points, steps = np.asarray(coordinates), self.lattice.steps
        if points.shape != (len(self), steps.shape[1]) or points.dtype.kind != "i":
            raise PlayoutError(
                f"A fold of this chain is {len(self)} rows of {steps.shape[1]} whole numbers."
            )
        points = points.astype(np.int64) - points[0]
        bonded = (np.diff(points, axis=0)[:, None] == steps).all(axis=2).any(axis=1)
        if not bonded.all():
            raise PlayoutError(f"The fold is broken after residue {bonded.argmin() + 1}.")
        if len(np.unique(self.lattice.pack(points))) < len(self):
            raise PlayoutError("The fold has two residues on one site.")
        return points
