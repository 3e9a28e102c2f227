"""Runs of kind `fold`: what `resume`, `evaluate` and `load` do with one."""

import dataclasses
from typing import Any

import numpy as np

from playout.api.fold_files import Entry, entries_of, fold_of
from playout.api.fold_sitting import FoldSitting
from playout.errors import PlayoutError
from playout.learning.budget import new_limits
from playout.problems.folding.config import ADJUSTABLE, FoldConfig
from playout.problems.folding.results import Fold, FoldResult
from playout.runs.files import Tree
from playout.runs.folder import RunFolder
from playout.runs.results import Evaluation
from playout.runs.signals import StopRequest


def resume(
    run: RunFolder,
    changes: dict[str, Any],
    env: Any,
    ray: str | None,
    stop: StopRequest,
    quiet: bool,
) -> FoldResult:
    asked = changes | {"env": env, "ray": ray}
    given = {name: value for name, value in asked.items() if value is not None}
    for name in given.keys() - set(ADJUSTABLE):
        raise PlayoutError(f"A fold has no --{name.replace('_', '-')}. Leave it out.")
    checkpoint = run.load_checkpoint()
    config = _extended(_config(run), len(run.spec["records"]), checkpoint, given)
    sitting = FoldSitting(run, config, checkpoint, stop, quiet)
    if given.keys() - {"workers"}:
        for entry in sitting.entries:
            entry.reason = "optimal" if entry.reason == "optimal" else None
    return sitting.fold()


def load(run: RunFolder, env: Any = None) -> list[Fold]:
    _refuse_environment(run, env)
    config = _config(run)
    return [fold_of(run, config, entry) for entry in entries_of(run, config, run.load_policy())]


def evaluate(run: RunFolder, seeds: range, env: Any, env_kwargs: Any) -> Evaluation:
    """A return is minus an energy.

    Trained agents fold each of their sequences from a fresh start for each seed, and are scored
    by the lowest energy of the episode. Otherwise each stored fold is scored again, once.
    """
    _refuse_environment(run, env or env_kwargs)
    config = _config(run)
    returns: list[float] = []
    lengths: list[int] = []
    for entry in entries_of(run, config, run.load_policy()):
        if entry.weights is None:
            energies, length = [entry.protein.energy(entry.coordinates)], len(entry.protein) - 1
        else:
            energies, length = _fresh_starts(entry, config, seeds), config.rounds
        returns += [float(-energy) for energy in energies]
        lengths += [length] * len(energies)
    mean, spread = float(np.mean(returns)), float(np.std(returns))
    return Evaluation(str(run.path), mean, spread, returns, lengths, seeds.start)


def _fresh_starts(entry: Entry, config: FoldConfig, seeds: range) -> list[int]:
    from playout.problems.folding.agents import play, trained

    assert entry.weights is not None
    choose = trained(entry.protein, config, entry.weights)
    episodes = (play(entry.protein, config, choose, 1, config.rounds, seed) for seed in seeds)
    return [int(episode.energies.min()) for episode in episodes]


def _config(run: RunFolder) -> FoldConfig:
    return run.config(FoldConfig, ADJUSTABLE).resolved(len(run.spec["records"]))


def _extended(
    config: FoldConfig, records: int, checkpoint: Tree | None, changes: dict[str, Any]
) -> FoldConfig:
    """New limits take the place of `effort`, and of a time budget that was only the default."""
    if changes.keys() & {"steps", "minutes"}:
        usual = config.minutes == config.default_minutes(records)
        config = dataclasses.replace(config, effort=None, minutes=None if usual else config.minutes)
    saved = checkpoint or {"entries": [{"steps": 0}], "seconds": 0.0, "stop_reason": None}
    done = saved | {"steps": max(entry["steps"] for entry in saved["entries"])}
    return dataclasses.replace(config, **new_limits(config, done, changes))


def _refuse_environment(run: RunFolder, given: Any) -> None:
    if given is not None:
        raise PlayoutError(f"{run.path} is a fold, which takes no environment. Leave it out.")
