"""`playout.load`, `resume`, `evaluate` and `export`: what can be done with a stored run."""
# mypy: ignore-errors
# ruff: noqa

import contextlib
import importlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

from playout.api import legacy
from playout.errors import PlayoutError
from playout.kinds import KINDS, accepted, kind_of, options_of
from playout.learning.config import MAX_EPISODES
from playout.runs import runner
from playout.runs.config import MAX_SEED
from playout.runs.folder import RunFolder, RunPath
from playout.runs.output import whole_file
from playout.runs.results import Evaluation, RunResult
from playout.runs.settings import check_argument
from playout.runs.task import Say, Task

if TYPE_CHECKING:
    from playout.learning.coach.results import CoachResult
    from playout.learning.policy import Policy
    from playout.learning.results import SeedsResult, TrainResult
    from playout.planning.results import Plan, PlanResult
    from playout.problems.folding.results import Fold, FoldResult
    from playout.solving.policy import GamePolicy
    from playout.solving.results import GameEvaluation, SolveResult


def _old(run):
    return not hasattr(
        importlib.import_module(KINDS.get(RunFolder(run).kind, "playout.kinds")), "KIND"
    )


def load(run, **options):
    if _old(run):
        return legacy.load(run, **options)
    folder = RunFolder(run)
    return kind_of(folder).load(folder, **accepted(folder, "load", options))


def resume(run, *, callbacks=None, quiet=False, **options):
    if _old(run):
        return legacy.resume(run, quiet=quiet, **options)
    folder = RunFolder(run)
    kind, given = kind_of(folder), accepted(folder, "resume", options)
    changes = {name: given.pop(name) for name in kind.adjustable if name in given}

    @contextlib.contextmanager
    def open_task(say):
        with folder.writing(), kind.resume(folder, changes, say, **given) as task:
            yield task

    return runner.run(open_task, callbacks, quiet)


def evaluate(run, episodes=None, seed=0, *, quiet=True, **options):
    if _old(run):
        return legacy.evaluate(run, episodes, seed, quiet=quiet, **options)
    if episodes is not None:
        episodes = check_argument("episodes", episodes, int, 1, MAX_EPISODES)
    seed = check_argument("seed", seed, int, 0, MAX_SEED)
    folder = RunFolder(run)
    kind, given = kind_of(folder), accepted(folder, "evaluate", options)
    if "epsilon" in given:
        given["epsilon"] = check_argument("epsilon", given["epsilon"], float, 0, 1)
    if "video" in given:
        from playout.runs.video import check_video

        given["video"] = check_video(given["video"])
    if "quiet" in options_of(kind, "evaluate"):
        given["quiet"] = quiet
    seeds = range(seed, seed + (episodes or kind.episodes(folder)))
    return kind.evaluate(folder, seeds, **given)
