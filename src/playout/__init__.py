"""Playout: sequential decisions, learned fast. docs/api.md lists the public API."""

import importlib
from typing import TYPE_CHECKING, Any

from playout import _numba_cache
from playout.errors import PlayoutError, WorkerError

if TYPE_CHECKING:
    from playout.api.coaching import coach
    from playout.api.exporting import export
    from playout.api.folding import fold
    from playout.api.planning import check_simulator, plan
    from playout.api.reporting import report
    from playout.api.solving import solve
    from playout.api.stored import evaluate, load, resume
    from playout.api.training import train
    from playout.learning.coach.results import CoachResult
    from playout.learning.policy import Policy
    from playout.learning.results import SeedsResult, TrainResult
    from playout.planning.contract import Outcome, Simulator
    from playout.planning.function import BatchSimulator
    from playout.planning.results import Plan, PlanResult
    from playout.problems.folding.results import Fold, FoldResult
    from playout.runs.results import Evaluation
    from playout.runs.signals import Interrupted
    from playout.solving.game import Game
    from playout.solving.policy import GamePolicy
    from playout.solving.results import GameEvaluation, SolveResult

_numba_cache.find_a_place()

__version__ = "0.1.0"
__all__ = [
    "BatchSimulator",
    "CoachResult",
    "Evaluation",
    "Fold",
    "FoldResult",
    "Game",
    "GameEvaluation",
    "GamePolicy",
    "Interrupted",
    "Outcome",
    "Plan",
    "PlanResult",
    "PlayoutError",
    "Policy",
    "SeedsResult",
    "Simulator",
    "SolveResult",
    "TrainResult",
    "WorkerError",
    "check_simulator",
    "coach",
    "evaluate",
    "export",
    "fold",
    "load",
    "plan",
    "report",
    "resume",
    "solve",
    "train",
]

# Imported on first use, so that `import playout` does not wait for JAX or Numba.
_HOMES = {
    "BatchSimulator": "planning.function",
    "CoachResult": "learning.coach.results",
    "Evaluation": "runs.results",
    "Fold": "problems.folding.results",
    "FoldResult": "problems.folding.results",
    "Game": "solving.game",
    "GameEvaluation": "solving.results",
    "GamePolicy": "solving.policy",
    "Interrupted": "runs.signals",
    "Outcome": "planning.contract",
    "Plan": "planning.results",
    "PlanResult": "planning.results",
    "Policy": "learning.policy",
    "SeedsResult": "learning.results",
    "Simulator": "planning.contract",
    "SolveResult": "solving.results",
    "TrainResult": "learning.results",
    "check_simulator": "api.planning",
    "coach": "api.coaching",
    "evaluate": "api.stored",
    "export": "api.exporting",
    "fold": "api.folding",
    "load": "api.stored",
    "plan": "api.planning",
    "report": "api.reporting",
    "resume": "api.stored",
    "solve": "api.solving",
    "train": "api.training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'playout' has no attribute {name!r}")
    return getattr(importlib.import_module(f"playout.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
