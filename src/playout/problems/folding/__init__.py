"""Lattice protein folding. docs/folding.md is the manual."""

import gymnasium

from playout.problems.folding.results import Fold, FoldResult
from playout.problems.folding.simulator import FoldSimulator

__all__ = ["Fold", "FoldResult", "FoldSimulator"]

gymnasium.register("playout/Folding-v0", "playout.problems.folding.gym_env:FoldingEnv")
