"""The three lattices, and their sites packed into single integers."""

import itertools
from typing import NamedTuple

import numpy as np

PACKING = np.array([1, 2**21, 2**42])
"""`coordinates @ PACKING` is one integer a site, which a step changes by a constant."""


class Lattice(NamedTuple):
    """`steps` `[z, dimensions]` lead to a site's neighbours. Step z − 1 − k undoes step k."""

    name: str
    steps: np.ndarray

    @property
    def dimensions(self) -> int:
        return int(self.steps.shape[1])

    @property
    def bipartite(self) -> bool:
        """Whether only residues an odd distance apart along the chain can touch."""
        return self.name != "fcc"

    def pack(self, coordinates: np.ndarray) -> np.ndarray:
        return coordinates @ PACKING[: self.dimensions]

    def walk(self, bonds: np.ndarray) -> np.ndarray:
        """The `[n, dimensions]` coordinates that n − 1 step numbers lead to from the origin."""
        origin = np.zeros((1, self.dimensions), np.int64)
        return np.concatenate([origin, self.steps[bonds].cumsum(axis=0)])

    def directed_walk(self, length: int, rng: np.random.Generator) -> np.ndarray:
        """A random chain that cannot meet itself, as each of its steps leads the same way."""
        return rng.integers(len(self.steps) // 2, size=length - 1)


def _lattice(name: str, dimensions: int, squared_length: int) -> Lattice:
    steps = np.array(list(itertools.product((1, 0, -1), repeat=dimensions)))
    return Lattice(name, steps[np.square(steps).sum(axis=1) == squared_length])


LATTICES = {
    lattice.name: lattice
    for lattice in (_lattice("square", 2, 1), _lattice("cubic", 3, 1), _lattice("fcc", 3, 2))
}
