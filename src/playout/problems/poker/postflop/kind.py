"""Runs of kind `postflop`: starting, resuming and opening one. Numba loads only when needed."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from playout.errors import PlayoutError
from playout.problems.poker.cards import spell
from playout.problems.poker.postflop.config import ADJUSTABLE, PostflopConfig
from playout.problems.poker.postflop.results import PostflopResult
from playout.runs.budget import Changes, extended
from playout.runs.folder import RunFolder, RunPath, check_unused
from playout.runs.task import Kind, Say, Task
from playout.solving.results import GameEvaluation

if TYPE_CHECKING:
    from playout.problems.poker.postflop.solution import SpotSolution


@contextlib.contextmanager
def start(
    settings: Mapping[str, object], out: RunPath | None, say: Say
) -> Iterator[Task[PostflopResult]]:
    config = PostflopConfig.build(settings).resolved()
    check_unused(out)

    from playout.problems.poker.postflop.solver import compile_kernels
    from playout.problems.poker.postflop.spot import read_spot
    from playout.problems.poker.postflop.task import PostflopTask

    spot = read_spot(config)
    compile_kernels(say)
    board, solver = spell(spot.runouts.cards[0]), spot.solver(config.workers)
    with RunFolder.create(out, f"postflop-{board}", "postflop", config, {"board": board}) as run:
        yield PostflopTask(run, config, None, solver)


@contextlib.contextmanager
def resume(run: RunFolder, changes: Changes, say: Say) -> Iterator[Task[PostflopResult]]:
    config, checkpoint = run.config(PostflopConfig, ADJUSTABLE), run.load_checkpoint()
    config = extended(config, checkpoint, changes, "iterations")
    if config.iterations is None and config.minutes is None:
        raise PlayoutError(f"{run.path / 'config.toml'} has no budget. Set iterations or minutes.")

    from playout.problems.poker.postflop.solver import compile_kernels
    from playout.problems.poker.postflop.spot import read_spot
    from playout.problems.poker.postflop.task import PostflopTask

    spot = read_spot(config)
    compile_kernels(say)
    yield PostflopTask(run, config, checkpoint, spot.solver(config.workers))


def load(run: RunFolder) -> "SpotSolution":
    from playout.problems.poker.postflop.solution import SpotSolution

    return SpotSolution(run)


def evaluate(run: RunFolder, seeds: range) -> GameEvaluation:
    """Judge the stored strategies again. That is exact, so no hands are dealt."""
    from playout.problems.poker.postflop.solution import start_of

    value, exploitability = start_of(load(run)).solver.judge()
    return GameEvaluation(
        run=str(run.path),
        exploitability=exploitability,
        value=value,
        matches=[],
        local_best_response=None,
        mean_return=value,
        returns=[],
        seed=seeds.start,
        nash_conv=2 * exploitability,
    )


def export(run: RunFolder, *, depth: int | None = None) -> bytes:
    from playout.problems.poker.postflop.export import as_json

    return as_json(load(run), depth)


KIND = Kind("a poker spot", "postflop", ADJUSTABLE, resume, load, evaluate, export, ".json")
