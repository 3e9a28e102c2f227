"""Runs of kind `solve`: starting one, and what `resume`, `load` and `evaluate` do with it."""

import dataclasses
from collections.abc import Collection
from typing import Any

from playout.api import game_setup
from playout.api.game_policies import StoredPolicy, default_episodes, evaluate, load, same_game
from playout.api.games import open_game
from playout.errors import PlayoutError
from playout.learning.budget import new_limits
from playout.runs.folder import RunFolder, RunPath
from playout.runs.progress import Progress
from playout.runs.signals import StopRequest
from playout.solving.config import ADJUSTABLE, SolveConfig
from playout.solving.driver import Driver
from playout.solving.results import SolveResult
from playout.workers.pool import check_ray

__all__ = ["default_episodes", "evaluate", "load", "resume", "start"]

_NOT_STARTED = {"iterations": 0, "seconds": 0.0, "stop_reason": None}


def start(
    game: Any,
    values: dict[str, Any],
    typed: Collection[str],
    out: RunPath | None,
    ray: str | None,
    stop: StopRequest,
    quiet: bool,
) -> SolveResult:
    progress, notes = Progress(quiet), list[str]()
    setup = game_setup.for_new_run(open_game(game), values, typed, notes.append)
    config, name = setup.config, setup.config.game.rpartition(":")[2]
    with (
        game_setup.open_solver(setup, ray, progress.say) as solver_in,
        RunFolder.create(out, name, "solve", config, setup.spec()) as run,
        progress,
    ):
        progress.say("\n".join([f"Solving {config.game} by {config.algo} in {run.path}", *notes]))
        return Driver(run, config, solver_in(run.path), setup.judge(), stop, progress, None).solve()


def resume(
    run: RunFolder,
    changes: dict[str, Any],
    env: Any,
    ray: str | None,
    stop: StopRequest,
    quiet: bool,
) -> SolveResult:
    config, checkpoint = _config(run), run.load_checkpoint()
    changes = {name: value for name, value in changes.items() if value is not None}
    for name in changes.keys() - {*ADJUSTABLE, "workers"}:
        raise PlayoutError(
            f"A solved game has no --{name.replace('_', '-')}. It counts --iterations, and may "
            "have --workers."
        )
    if changes.get("workers", config.workers) != config.workers and config.algo != "deep-cfr":
        why = "each worker has memories of its own" if config.algo == "nfsp" else "cfr has none"
        raise PlayoutError(f"The run's {config.workers} workers cannot change: {why}.")
    changes = new_limits(config, checkpoint or _NOT_STARTED, changes, "iterations")
    config = dataclasses.replace(config, **changes)
    check_ray(ray, config.workers, "workers")
    setup, progress = (
        game_setup.for_stored_run(same_game(run, env), config, run.spec),
        Progress(quiet),
    )
    if setup.tree is not None and (run.path / "policy.safetensors").exists():
        StoredPolicy(run, env).check_tree(setup.tree)
    with game_setup.open_solver(setup, ray, progress.say) as solver_in, progress:
        driver = Driver(run, config, solver_in(run.path), setup.judge(), stop, progress, checkpoint)
        progress.say(f"Resuming {config.algo} on {config.game} in {run.path}")
        return driver.solve()


def _config(run: RunFolder) -> SolveConfig:
    config = run.config(SolveConfig, (*ADJUSTABLE, "workers"))
    if config.iterations is None and config.minutes is None:
        raise PlayoutError(f"{run.path / 'config.toml'} has no budget. Set iterations or minutes.")
    return config if config.algo == "deep-cfr" else run.config(SolveConfig, ADJUSTABLE)
