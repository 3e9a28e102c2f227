"""Diversity by counts of visits, for a small swarm whose observations are a machine's memory.

Distances between such observations are mostly clocks and animations, so they favour the walkers
that are dying. Counts favour places where the search has seldom been, and they outlast a retry.
"""

import numpy as np

from playout.planning.novelty import Novelty
from playout.planning.swarm import Swarm, Walkers

_WEIGHT = 3.0


class Curiosity:
    def __init__(self, swarm: Swarm) -> None:
        self._swarm, self.novelty = swarm, Novelty()

    def twins(self, walkers: Walkers, counts: np.ndarray) -> np.ndarray | None:
        """Two walkers that are in one state, whose `counts` it makes equal."""
        unit, origins = self._swarm.config.dt_unit, walkers.origin
        rows = np.flatnonzero(origins == origins[self._swarm.rng.integers(len(origins))])[:2]
        if len(rows) < 2:
            return None
        counts[rows] = counts[rows].sum() // (2 * unit) * unit
        return rows

    def bonus(self, walkers: Walkers) -> np.ndarray:
        """Count a visit for each walker, and give the log of its diversity."""
        contexts = np.zeros(len(walkers.time), np.int64)
        self.novelty.visit(walkers.observations, contexts)
        return _WEIGHT * self.novelty.surprise(walkers.observations, contexts)
