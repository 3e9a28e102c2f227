"""Runs of kind `solve`: starting, resuming and opening one. Numba and JAX load only when needed."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from playout.errors import PlayoutError
from playout.runs.budget import Changes, extended
from playout.runs.config import merge_config
from playout.runs.folder import RunFolder, RunPath, check_unused
from playout.runs.task import Kind, Say, Task
from playout.solving.config import ADJUSTABLE, SolveConfig
from playout.solving.results import GameEvaluation, SolveResult
from playout.solving.sources import GameSource, game_name, is_own, open_game
from playout.workers.pool import check_ray, parse_address

if TYPE_CHECKING:
    from playout.solving.policy import GamePolicy

_RAY_WORKERS = 2
_DEALS = 10_000
_MATCH_MOVES = 200_000  # A long game gets fewer deals by default.


@contextlib.contextmanager
def start(
    game: GameSource | None,
    settings: Mapping[str, object],
    file: RunPath | None,
    out: RunPath | None,
    ray: str | None,
    say: Say,
) -> Iterator[Task[SolveResult]]:
    given = {"game": None if game is None else game_name(game), **settings}
    given = {name: value for name, value in given.items() if value is not None}
    values = merge_config(file, given)
    if ray is not None:
        parse_address(ray)
        values["workers"] = given["workers"] = values.get("workers") or _RAY_WORKERS
    if not (name := SolveConfig.build(values).game):
        raise PlayoutError("Name a game, as in: playout solve leduc")
    values["game"] = name = game_name(name)
    if game is None and is_own(name):
        raise PlayoutError(
            f"{file} names code to import ({name}), and a file is never trusted with that. "
            "Give the game yourself, beside --config."
        )
    check_unused(out)

    from playout.solving.setup import for_new_run, open_solver
    from playout.solving.task import SolveTask

    notes: list[str] = []  # Shown once nothing more can be refused.
    setup = for_new_run(open_game(name if game is None else game), values, given, notes.append)
    with (
        open_solver(setup, ray, say) as make_solver,
        RunFolder.create(out, name.rpartition(":")[2], "solve", setup.config, setup.spec()) as run,
    ):
        for note in notes:
            say(note)
        yield SolveTask(run, setup, None, make_solver(run.path))


@contextlib.contextmanager
def resume(
    run: RunFolder,
    changes: Changes,
    say: Say,
    *,
    env: GameSource | None = None,
    ray: str | None = None,
) -> Iterator[Task[SolveResult]]:
    config, checkpoint = run.config(SolveConfig, ADJUSTABLE), run.load_checkpoint()
    if config.iterations is None and config.minutes is None:
        raise PlayoutError(f"{run.path / 'config.toml'} has no budget. Set iterations or minutes.")
    config = extended(config, checkpoint, changes, "iterations")
    workers = run.settings(first=True)["workers"]
    if config.workers != workers and config.algo != "deep-cfr":
        why = "each worker has memories of its own" if config.algo == "nfsp" else "cfr has none"
        raise PlayoutError(f"The run's {workers} workers cannot change: {why}.")
    check_ray(ray, config.workers, "workers")

    from playout.solving.setup import for_stored_run, open_solver
    from playout.solving.task import SolveTask

    setup = for_stored_run(run, config, env)
    with open_solver(setup, ray, say) as make_solver:
        yield SolveTask(run, setup, checkpoint, make_solver(run.path))


def load(
    run: RunFolder, *, env: GameSource | None = None, average: str | None = None
) -> "GamePolicy":
    from playout.solving.stored import StoredPolicy

    return StoredPolicy(run, env, average).load()


def evaluate(
    run: RunFolder,
    seeds: range,
    *,
    env: GameSource | None = None,
    against: RunPath | Sequence[RunPath] | None = None,
    average: str | None = None,
    exact: bool | None = None,
    lbr_deals: int | None = None,
    resolve: bool = False,
    quiet: bool = True,
) -> GameEvaluation:
    from playout.solving.stored import StoredPolicy

    return StoredPolicy(run, env, average, resolve).evaluate(
        seeds, against, exact, lbr_deals, quiet
    )


def export(run: RunFolder, *, env: GameSource | None = None, average: str | None = None) -> bytes:
    from playout.solving.stored import StoredPolicy

    return StoredPolicy(run, env, average).export()


def _default_deals(run: RunFolder) -> int:
    moves = run.spec["survey"]["moves"] if run.spec["survey"] else 1
    return min(_DEALS, 100 * max(1, round(_MATCH_MOVES / (200 * moves))))


KIND = Kind(
    "a solved game", "solve", ADJUSTABLE, resume, load, evaluate, export, ".json", _default_deals
)
