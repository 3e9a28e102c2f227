"""`playout.load`, `resume` and `evaluate`: what can be done with a stored run of any kind."""

import importlib
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from playout.errors import PlayoutError
from playout.learning.config import MAX_EPISODES
from playout.runs.config import MAX_SEED
from playout.runs.folder import RunFolder, RunPath
from playout.runs.results import Evaluation
from playout.runs.settings import check_argument
from playout.runs.signals import StopRequest
from playout.solving.results import GameEvaluation

# From a run's kind to the module that has its `load`, `resume` and `evaluate`.
_KINDS = {
    "train": "playout.api.gym_runs",
    "seeds": "playout.api.seed_runs",
    "toric": "playout.api.toric",
}
# The options that not every kind takes, apart from those of a solved game.
_TAKEN_BY = {
    "network": (["train", "seeds"], "a run of `train`"),
    "video": (["train", "seeds", "coach", "plan"], "a run in an environment that draws"),
    "epsilon": (["train", "seeds", "coach"], "a trained or coached policy"),
    "teacher": (["coach"], "a run of `coach`"),
}
_EPISODES = 100

Env = Any
"""A name, a function that makes an environment, or a game."""


def load(run: RunPath, *, env: Env = None, network: Any = None, average: str | None = None) -> Any:
    """The run's best policy. It needs no environment; one that is given is checked against it."""
    folder = RunFolder(run)
    return _handler(folder).load(folder, env, **taken_by(folder, average=average, network=network))


def resume(
    run: RunPath,
    *,
    steps: int | None = None,
    samples: int | None = None,
    minutes: float | None = None,
    stop_at: float | None = None,
    actors: int | None = None,
    actor_timeout: float | None = None,
    max_restarts: int | None = None,
    iterations: int | None = None,
    workers: int | None = None,
    worker_timeout: float | None = None,
    ray: str | None = None,
    env: Env = None,
    network: Any = None,
    teacher: Any = None,
    quiet: bool = False,
) -> Any:
    """Go on from the run's last checkpoint.

    `steps` or `samples` is a new total, and `minutes` counts from now; each extends a finished run.
    A run on the user's own code needs that code again as `env`, and one on Ray its address.
    A solved game counts `iterations`.
    """
    folder = RunFolder(run)
    with StopRequest() as stop, folder.writing():
        changes = {"steps": steps, "minutes": minutes, "stop_at": stop_at, "actors": actors}
        changes |= {"actor_timeout": actor_timeout, "max_restarts": max_restarts}
        changes |= {"samples": samples, "workers": workers, "worker_timeout": worker_timeout}
        changes |= taken_by(folder, iterations=iterations, network=network, teacher=teacher)
        return _handler(folder).resume(folder, changes, env, ray, stop, quiet)


def evaluate(
    run: RunPath,
    episodes: int | None = None,
    seed: int = 0,
    *,
    env: Env = None,
    env_kwargs: dict[str, Any] | str | None = None,
    network: Any = None,
    video: RunPath | None = None,
    epsilon: float | None = None,
    against: RunPath | Sequence[RunPath] | None = None,
    average: str | None = None,
    exact: bool | None = None,
    lbr_deals: int | None = None,
    quiet: bool = True,
) -> Evaluation | GameEvaluation:
    """Play the run's best policy greedily. Episode i starts from `reset(seed=seed + i)`.

    `env` and `env_kwargs` replace the run's own, and must give the same spaces. `video` films
    the first episode, and `epsilon` is the chance of a random action at each step.
    A solved game is judged exactly if its tree fits, and plays duplicate deals `against` others.
    """
    if episodes is not None:
        episodes = check_argument("episodes", episodes, int, 1, MAX_EPISODES)
    seed = check_argument("seed", seed, int, 0, MAX_SEED)
    folder = RunFolder(run)
    handler = _handler(folder)
    options = taken_by(folder, against=against, average=average, exact=exact, lbr_deals=lbr_deals)
    options |= taken_by(folder, network=network, video=video, epsilon=epsilon)
    if epsilon is not None:
        options["epsilon"] = check_argument("epsilon", epsilon, float, 0, 1)
    if video is not None:
        from playout.runs.video import check_video

        options["video"] = check_video(video)
    if folder.kind == "solve":
        episodes, options["quiet"] = episodes or handler.default_episodes(folder), quiet
    seeds = range(seed, seed + (episodes or _EPISODES))
    return handler.evaluate(folder, seeds, env, env_kwargs, **options)


def taken_by(folder: RunFolder, **options: Any) -> dict[str, Any]:
    """Those of the options that were given, which only some kinds of run take."""
    given = {name: value for name, value in options.items() if value is not None}
    for name in given:
        kinds, words = _TAKEN_BY.get(name, (["solve"], "a solved game"))
        if folder.kind not in kinds:
            flag = name.replace("_", "-")
            raise PlayoutError(f"--{flag} is for {words}, and {folder.path} is not one.")
    return given


def _handler(folder: RunFolder) -> ModuleType:
    if folder.kind not in _KINDS:
        raise PlayoutError(
            f"{folder.path} is a run of kind {folder.kind!r}, which this Playout does not know. "
            "Upgrade Playout."
        )
    return importlib.import_module(_KINDS[folder.kind])
