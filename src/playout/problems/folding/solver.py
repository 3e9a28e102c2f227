"""The interface of a folding algorithm, and the table of algorithms."""

import pkgutil
from collections.abc import Callable
from typing import Protocol

import numpy as np

from playout.problems.folding.config import FoldConfig
from playout.problems.folding.protein import Protein
from playout.runs.budget import ScheduleState
from playout.runs.files import Tree
from playout.runs.folder import Parts

# Imported on use: only the agents need JAX.
_SOLVERS = {
    "remc": "remc:ReplicaExchange",
    "swarm": "swarm:SwarmSolver",
    "mean-field": "agents:AgentSolver",
}


class BestFold:
    """The lowest fold so far, as step numbers. It starts as a straight chain."""

    def __init__(self, length: int) -> None:
        self.energy, self.bonds = 0, np.zeros(length - 1, np.uint8)

    def offer(self, energy: int, bonds: np.ndarray) -> None:
        if energy < self.energy:
            self.energy, self.bonds = energy, bonds.astype(np.uint8)


class Solver(Protocol):
    """Searches the folds of one protein, and offers them to the `BestFold` it was made with."""

    steps: int

    def advance(self, allowance: float, schedule: Callable[[], ScheduleState], /) -> Tree | None:
        """Search for a few milliseconds, with `allowance` steps left. It may give metrics."""

    def close(self) -> None:
        """Offer any unfinished fold, and stop the threads. It can be saved or closed afterwards."""

    def save(self) -> tuple[Tree, Parts]: ...

    def restore(self, state: Tree, load: Callable[[str], Tree]) -> None: ...


def make_solver(protein: Protein, config: FoldConfig, best: BestFold) -> Solver:
    build = pkgutil.resolve_name(f"playout.problems.folding.{_SOLVERS[config.algo]}")
    return build(protein, config, best)
