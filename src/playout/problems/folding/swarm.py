"""The library's Swarm Wave on the growth simulator."""

import math
from collections.abc import Callable

import numpy as np

from playout.planning.config import SearchConfig
from playout.planning.search import Search
from playout.problems.folding.config import FoldConfig
from playout.problems.folding.lattice import Lattice
from playout.problems.folding.protein import Protein
from playout.problems.folding.simulator import FoldSimulator
from playout.problems.folding.solver import BestFold
from playout.runs.budget import ScheduleState
from playout.runs.files import Tree
from playout.runs.folder import Parts

_SITES = 2**17  # Walkers times residues, by default.
_PASSES = 2  # Samples of one search, in passes of the swarm along the chain.

# Searches take turns: the better end to start from, and weight of rewards, vary by sequence.
_VARIANTS = [(back, balance) for balance in (3.0, 5.0, 2.0) for back in (False, True)]


class SwarmSolver:
    """A `Solver` that makes one search after another. A step is a residue placed by a walker."""

    def __init__(self, protein: Protein, config: FoldConfig, best: BestFold) -> None:
        self.steps = 0
        self._protein, self._seed, self._best = protein, config.seed, best
        self._walkers = config.walkers or min(max(_SITES // len(protein), 32), 4096)
        self._searches = 0
        self._search: Search | None = None
        self._backwards, self._collected = False, -math.inf

    def advance(self, _allowance: float, _schedule: Callable[[], ScheduleState]) -> None:
        search = self._search = self._search or self._begin()
        before = search.samples
        search.planner.advance(math.inf)
        self.steps += search.samples - before
        standing = search.planner.best()
        if standing.finished and standing.score > self._collected:
            self._collected = standing.score
            self._collect(search)
        if search.samples >= _PASSES * self._walkers * len(self._protein):
            self.close()

    def close(self) -> None:
        if self._search is not None:
            self._collect(self._search)
        self._search = None

    def save(self) -> tuple[Tree, Parts]:
        return {"steps": self.steps, "searches": self._searches}, {}

    def restore(self, state: Tree, _load: Callable[[str], Tree]) -> None:
        self.steps, self._searches = state["steps"], state["searches"]

    def _begin(self) -> Search:
        self._backwards, balance = _VARIANTS[self._searches % len(_VARIANTS)]
        protein = self._protein.reversed() if self._backwards else self._protein
        config = SearchConfig(
            walkers=self._walkers, balance=balance, samples=2**62, dt_mean=1, neighbours=1,
            max_episode_steps=len(protein), archive=0,
        )  # fmt: skip
        seed = int(np.random.SeedSequence([self._seed, self._searches]).generate_state(1)[0])
        self._searches, self._collected = self._searches + 1, -math.inf
        return Search(FoldSimulator(protein), config, seed=seed)

    def _collect(self, search: Search) -> None:
        protein = self._protein
        bonds = completed(protein.lattice, search.actions(), len(protein))
        bonds = bonds[::-1] if self._backwards else bonds  # Its mirror image, which is as good.
        self._best.offer(protein.energy(protein.lattice.walk(bonds)), bonds)


def completed(lattice: Lattice, bonds: np.ndarray, length: int) -> np.ndarray:
    """A whole chain from the start of one, which may be walled in.

    It goes straight on from the last residue that had nothing beyond it in some direction.
    """
    if len(bonds) == length - 1:
        return bonds
    heights = lattice.walk(bonds) @ lattice.steps.T
    residues, steps = np.nonzero(heights == np.maximum.accumulate(heights))
    kept = residues[-1]
    return np.concatenate([bonds[:kept], np.full(length - 1 - kept, steps[-1])])
