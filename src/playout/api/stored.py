"""`playout.load`, `resume`, `evaluate` and `export`: what can be done with a stored run.

A path does not say which kind of run it holds. For one, types are given as for a trained policy,
the commonest kind. For a result, they are exact.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack, cast, overload

from playout.errors import PlayoutError
from playout.kinds import accepted, kind_of, options_of
from playout.learning.config import MAX_EPISODES
from playout.nets.runtime import compilation_scope, no_preallocation
from playout.runs import runner
from playout.runs.config import MAX_SEED
from playout.runs.folder import RunFolder, RunPath
from playout.runs.output import whole_file
from playout.runs.results import Evaluation, RunResult
from playout.runs.settings import Values, check_argument
from playout.runs.task import Say, Task
from playout.runs.video import check_video

if TYPE_CHECKING:
    import playout
    from playout.envs.make import EnvSource
    from playout.learning.coach.sources import TeacherSource
    from playout.learning.extra_loss import OwnLoss
    from playout.learning.heuristics import Heuristic
    from playout.learning.networks import OwnNetwork
    from playout.planning.simulators import Source
    from playout.solving.sources import GameSource

R = TypeVar("R", bound=RunResult)

_RESOLVING_DEALS = 10  # A bot that solves as it plays takes seconds for a hand.


class _OwnCode(TypedDict, total=False):
    """What a run does not store, since opening one imports nothing."""

    env: Source | GameSource | None
    network: OwnNetwork | str | None


class LoadOptions(_OwnCode, total=False):
    average: str | None
    last: bool


class ExportOptions(LoadOptions, total=False):
    depth: int | None
    group: str | None


class ResumeOptions(_OwnCode, total=False):
    steps: int | None
    samples: int | None
    iterations: int | None
    minutes: float | None
    stop_at: float | None
    actors: int | None
    actor_timeout: float | None
    max_restarts: int | None
    workers: int | None
    worker_timeout: float | None
    ray: str | None
    eval_env: EnvSource | None
    extra_loss: OwnLoss | str | None
    teacher: TeacherSource | None
    callbacks: runner.Callbacks
    quiet: bool


class EvaluateOptions(LoadOptions, total=False):
    env_kwargs: Values | str | None
    video: RunPath | None
    epsilon: float | None
    envs: int | None
    max_episode_steps: int | None
    against: RunPath | Sequence[RunPath] | Heuristic | None
    team: str | None
    teams: Values | str | None
    deterministic: bool | None
    exact: bool | None
    lbr_deals: int | None
    resolve: bool
    quiet: bool


@overload
def load(run: playout.PlanResult, **options: Unpack[LoadOptions]) -> playout.Plan: ...
@overload
def load(run: playout.SolveResult, **options: Unpack[LoadOptions]) -> playout.GamePolicy: ...
@overload
def load(run: playout.FoldResult, **options: Unpack[LoadOptions]) -> list[playout.Fold]: ...
@overload
def load(run: playout.PostflopResult, **options: Unpack[LoadOptions]) -> playout.SpotSolution: ...
@overload
def load(run: RunPath, **options: Unpack[LoadOptions]) -> playout.Policy | Any: ...
def load(run: RunPath, **options: object) -> object:
    """The run's best policy, its plan or its folds.

    It needs no environment; an `env` that is given is checked against the run. A run that was
    trained with your own `network` needs that again. `last` gives the final policy
    of training, and `average` is for Deep CFR.
    """
    folder = RunFolder(run)
    with no_preallocation():
        return kind_of(folder).load(folder, **accepted(folder, "load", options))


@overload
def resume(run: R, **options: Unpack[ResumeOptions]) -> R: ...
@overload
def resume(run: RunPath, **options: Unpack[ResumeOptions]) -> playout.TrainResult | Any: ...
def resume(
    run: RunPath, *, callbacks: runner.Callbacks = None, quiet: bool = False, **options: Any
) -> RunResult:
    """Go on from the run's last checkpoint, and give the kind of result that made the run.

    `steps`, `samples` or `iterations` is a new total, and `minutes` counts from now; each extends
    a finished run. A run on your own code needs that code again, as `env`, `network` or `teacher`,
    and one on Ray its address. A resume that is refused changes nothing.
    """
    folder = RunFolder(run)
    kind, given = kind_of(folder), accepted(folder, "resume", options)
    changes = {name: given.pop(name) for name in kind.adjustable if name in given}

    @contextlib.contextmanager
    def open_task(say: Say) -> Iterator[Task[RunResult]]:
        with folder.writing(), kind.resume(folder, changes, say, **given) as task:
            yield task

    with compilation_scope():
        return runner.run(open_task, callbacks, quiet)


@overload
def evaluate(
    run: playout.SolveResult | playout.PostflopResult,
    episodes: int | None = None,
    seed: int = 0,
    **options: Unpack[EvaluateOptions],
) -> playout.GameEvaluation: ...
@overload
def evaluate(
    run: RunPath | Heuristic,
    episodes: int | None = None,
    seed: int = 0,
    **options: Unpack[EvaluateOptions],
) -> Evaluation | Any: ...
def evaluate(
    run: RunPath | Heuristic,
    episodes: int | None = None,
    seed: int = 0,
    *,
    quiet: bool = True,
    **options: Any,
) -> object:
    """Play the run's best policy greedily. Episode i starts from `reset(seed=seed + i)`.

    `env` and `env_kwargs` replace the run's own, and must give the same spaces. `video` films
    the first episode, and `epsilon` is the chance of a random action at each step.
    `envs` is the number of copies, and `last` takes the final policy in place of the best.
    In place of a run, a function from an observation to an action is played on the same seeds.
    A solved game is judged exactly if its tree fits, and plays duplicate deals `against` others.
    With many agents, a `team` plays `against` "random", a run or a function; by default each
    team does in turn. `teams` replaces the run's own, and `deterministic` chooses greedy actions
    or drawn ones.
    """
    seed = check_argument("seed", seed, int, 0, MAX_SEED)
    if episodes is not None:
        episodes = check_argument("episodes", episodes, int, 1, MAX_EPISODES)
    if not isinstance(run, str | os.PathLike):
        from playout.learning.heuristics import evaluate_heuristic

        return evaluate_heuristic(run, range(seed, seed + (episodes or 100)), options)
    folder = RunFolder(run)
    kind, given = kind_of(folder), accepted(folder, "evaluate", options)
    usual = _RESOLVING_DEALS if given.get("resolve") else kind.episodes(folder)
    seeds = range(seed, seed + (episodes or usual))
    if "envs" in given:
        given["envs"] = check_argument("envs", given["envs"], int, 1, 65_536)
    if "epsilon" in given:
        given["epsilon"] = check_argument("epsilon", given["epsilon"], float, 0, 1)
    if "video" in given:
        given["video"] = check_video(given["video"])
    if "quiet" in options_of(kind, "evaluate"):
        given["quiet"] = quiet
    with compilation_scope():
        return kind.evaluate(folder, seeds, **given)


def export(run: RunPath, out: RunPath, **options: Unpack[ExportOptions]) -> str | Any:
    """Write a trained or coached policy as ONNX, or a solved game's as JSON. Gives the path.

    Several groups of agents get a model each, `NAME.GROUP.onnx`, unless one `group` is named. It
    then gives their paths by group.
    """
    folder, path = RunFolder(run), Path(out).expanduser()
    kind = kind_of(folder)
    if kind.export is None:
        raise PlayoutError(
            f"{folder.path} is {kind.noun}, which has no policy to export. "
            "Runs of train and coach export to ONNX, and solved games to JSON."
        )
    if path.suffix.lower() != kind.suffix:
        raise PlayoutError(
            f"{kind.noun.capitalize()} exports to {kind.suffix[1:].upper()}. "
            f"Give --out FILE{kind.suffix}."
        )
    if path.name == "run.json" and (path.parent / "config.toml").exists():
        raise PlayoutError(f"{path} belongs to a run. Choose another --out.")
    if "groups" not in folder.spec:  # A path that cannot be written is refused before the work.
        with whole_file(str(path)) as file, no_preallocation():
            file.write(cast(bytes, kind.export(folder, **accepted(folder, "export", options))))
        return str(path)
    with no_preallocation():
        made = kind.export(folder, **accepted(folder, "export", options))
    models = made if isinstance(made, dict) else {"": made}
    paths = {name: path.with_stem(f"{path.stem}.{name}") if name else path for name in models}
    with contextlib.ExitStack() as stack:
        for name, model in models.items():
            stack.enter_context(whole_file(str(paths[name]))).write(model)
    return {name: str(own) for name, own in paths.items()} if isinstance(made, dict) else str(path)
