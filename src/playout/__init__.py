"""Playout: sequential decisions, learned fast. docs/api.md lists the public API."""

import importlib
from typing import TYPE_CHECKING

from playout.errors import PlayoutError, PlayoutWarning, WorkerError

if TYPE_CHECKING:
    from playout.api.coaching import coach
    from playout.api.folding import fold
    from playout.api.planning import check_simulator, plan
    from playout.api.poker import postflop
    from playout.api.reporting import report
    from playout.api.solving import solve
    from playout.api.stored import evaluate, export, load, resume
    from playout.api.training import train
    from playout.learning.coach.results import CoachResult
    from playout.learning.multi_agent.policy import MultiAgentPolicy
    from playout.learning.policy import Policy
    from playout.learning.results import MultiAgentEvaluation, SeedsResult, TrainResult
    from playout.planning.contract import Outcome, Simulator
    from playout.planning.controller import Controller
    from playout.planning.function import BatchSimulator
    from playout.planning.results import Plan, PlanResult
    from playout.problems.folding.results import Fold, FoldResult
    from playout.problems.poker.postflop.results import PostflopResult
    from playout.problems.poker.postflop.solution import SpotNode, SpotSolution
    from playout.runs.results import Evaluation, Event
    from playout.runs.signals import Interrupted
    from playout.solving.game import Game
    from playout.solving.policy import GamePolicy
    from playout.solving.results import GameEvaluation, SolveResult

__version__ = "0.1.0"
__all__ = [
    "BatchSimulator",
    "CoachResult",
    "Controller",
    "Evaluation",
    "Event",
    "Fold",
    "FoldResult",
    "Game",
    "GameEvaluation",
    "GamePolicy",
    "Interrupted",
    "MultiAgentEvaluation",
    "MultiAgentPolicy",
    "Outcome",
    "Plan",
    "PlanResult",
    "PlayoutError",
    "PlayoutWarning",
    "Policy",
    "PostflopResult",
    "SeedsResult",
    "Simulator",
    "SolveResult",
    "SpotNode",
    "SpotSolution",
    "TrainResult",
    "WorkerError",
    "check_simulator",
    "coach",
    "evaluate",
    "export",
    "fold",
    "load",
    "plan",
    "postflop",
    "report",
    "resume",
    "solve",
    "train",
]

# Imported on first use, so that `import playout` does not wait for JAX or Numba.
_MODULES = {
    "api.coaching": ["coach"],
    "api.folding": ["fold"],
    "api.planning": ["check_simulator", "plan"],
    "api.poker": ["postflop"],
    "api.reporting": ["report"],
    "api.solving": ["solve"],
    "api.stored": ["evaluate", "export", "load", "resume"],
    "api.training": ["train"],
    "learning.coach.results": ["CoachResult"],
    "learning.multi_agent.policy": ["MultiAgentPolicy"],
    "learning.policy": ["Policy"],
    "learning.results": ["MultiAgentEvaluation", "SeedsResult", "TrainResult"],
    "planning.contract": ["Outcome", "Simulator"],
    "planning.controller": ["Controller"],
    "planning.function": ["BatchSimulator"],
    "planning.results": ["Plan", "PlanResult"],
    "problems.folding.results": ["Fold", "FoldResult"],
    "problems.poker.postflop.results": ["PostflopResult"],
    "problems.poker.postflop.solution": ["SpotNode", "SpotSolution"],
    "runs.results": ["Evaluation", "Event"],
    "runs.signals": ["Interrupted"],
    "solving.game": ["Game"],
    "solving.policy": ["GamePolicy"],
    "solving.results": ["GameEvaluation", "SolveResult"],
}

if not TYPE_CHECKING:  # A type checker that saw this would accept any name.

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(importlib.import_module(f"playout.{module}"), name)
        raise AttributeError(f"module 'playout' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
