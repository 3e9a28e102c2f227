"""What a run needs from a way of folding, and the table of those ways."""

import importlib
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from playout.problems.folding.config import FoldConfig
from playout.problems.folding.protein import Protein
from playout.runs.budget import ScheduleState
from playout.runs.files import Tree
from playout.runs.folder import Parts

# Imported on use: only the agents need JAX, and the swarm does not even need Numba.
_SOLVERS = {
    "remc": ("remc", "ReplicaExchange"),
    "swarm": ("swarm", "SwarmSolver"),
    "mean-field": ("agents", "AgentSolver"),
}


class Best:
    """The lowest fold so far, as step numbers. It starts as a straight chain."""

    def __init__(self, length: int) -> None:
        self.energy, self.bonds = 0, np.zeros(length - 1, np.uint8)

    def offer(self, energy: int, bonds: np.ndarray) -> None:
        if energy < self.energy:
            self.energy, self.bonds = energy, bonds.astype(np.uint8)


class Solver(Protocol):
    """Searches the folds of one protein, and offers them to the `Best` that it was made with."""

    steps: int

    def advance(
        self, allowance: float, moment: Callable[[], ScheduleState]
    ) -> dict[str, Any] | None:
        """Search for a few milliseconds, with `allowance` steps left. It may give metrics."""

    def close(self) -> None:
        """Offer what is still held, and let go of any threads. It can be saved afterwards."""

    def save(self) -> tuple[Tree, Parts]: ...

    def restore(self, state: Tree, load: Callable[[str], Tree]) -> None: ...


def make_solver(protein: Protein, config: FoldConfig, best: Best) -> Solver:
    module, name = _SOLVERS[config.algo]
    build = getattr(importlib.import_module(f"playout.problems.folding.{module}"), name)
    return build(protein, config, best)
