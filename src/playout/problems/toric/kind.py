"""Runs of kind `toric`: training a decoder, and what `resume`, `evaluate` and `load` do with it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from playout.learning.config import ADJUSTABLE
from playout.learning.results import TrainResult
from playout.learning.source import completed
from playout.nets.runtime import compilation_scope
from playout.problems.toric.config import DEFAULT_STEPS, ToricConfig
from playout.runs import runner
from playout.runs.budget import Changes
from playout.runs.config import merge_config
from playout.runs.folder import RunFolder, RunPath, check_unused
from playout.runs.results import Evaluation
from playout.runs.settings import Values
from playout.runs.task import Kind, Say
from playout.workers.pool import check_ray

if TYPE_CHECKING:
    from playout.learning.trainer import Trainer
    from playout.problems.toric.decoder import Decoder


def train(
    *,
    out: RunPath | None = None,
    config: RunPath | None = None,
    ray: str | None = None,
    callbacks: runner.Callbacks = None,
    quiet: bool = False,
    **settings: object,
) -> TrainResult:
    """Train a decoder in a new run folder. `settings` are the flags of `playout toric train`."""
    with compilation_scope():
        return runner.run(lambda say: _start(settings, out, config, ray, say), callbacks, quiet)


@contextlib.contextmanager
def _start(
    settings: Values, out: RunPath | None, file: RunPath | None, ray: str | None, say: Say
) -> Iterator[Trainer]:
    values = merge_config(file, settings)
    if isinstance(values.get("start_from"), int):
        values["start_from"] = str(values["start_from"])
    asked = ToricConfig.for_algo(values)
    check_ray(ray, asked.actors)
    check_unused(out)

    from playout.problems.toric import stored, training

    model = training.starting_model(asked.start_from)
    if model is not None:
        values = {name: getattr(model.architecture, name) for name in training.SHAPE} | values
    job = training.Training(_budgeted(ToricConfig.for_algo(values)), model)
    with (
        job.open(ray, say) as source,
        RunFolder.create(out, f"toric-d{asked.distance}", stored.KIND, job.config, job.spec) as run,
    ):
        yield job.task(run, None, source, say)


@contextlib.contextmanager
def resume(
    folder: RunFolder, changes: Changes, say: Say, *, ray: str | None = None
) -> Iterator[Trainer]:
    checkpoint = folder.load_checkpoint()
    config = _budgeted(folder.config(ToricConfig, ADJUSTABLE)).extended(checkpoint, changes)
    check_ray(ray, config.actors)

    from playout.problems.toric.training import Training, starting_model

    job = Training(config, starting_model(config.start_from if checkpoint is None else None))
    with job.open(ray, say) as source:
        yield job.task(folder, checkpoint, source, say)


def load(folder: RunFolder) -> Decoder:
    from playout.problems.toric.decoder import Decoder

    return Decoder.load(folder.path)


def evaluate(folder: RunFolder, seeds: range) -> Evaluation:
    """An episode is a shot at the run's `eval_p`, and its return is 1 for a success."""
    from playout.problems.toric.training import play

    played = completed(play(load(folder), folder.config(ToricConfig, ADJUSTABLE), seeds))
    return Evaluation.of(folder.path, played.returns, played.lengths, seeds.start)


def _budgeted(config: ToricConfig) -> ToricConfig:
    return config.with_budget(DEFAULT_STEPS[config.algo])


KIND = Kind("a toric decoder", "toric train", ADJUSTABLE, resume, load, evaluate)
