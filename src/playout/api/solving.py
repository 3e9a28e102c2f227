"""`playout.solve`."""

from typing import Any

from playout.api.games import game_name, is_own
from playout.errors import PlayoutError
from playout.runs.config import merge_config
from playout.runs.folder import RunPath, check_unused
from playout.runs.signals import StopRequest
from playout.solving.config import SolveConfig
from playout.solving.results import SolveResult
from playout.workers.pool import parse_address

_RAY_WORKERS = 2


def solve(
    game: Any = None,
    algo: str | None = None,
    *,
    out: RunPath | None = None,
    config: RunPath | None = None,
    ray: str | None = None,
    quiet: bool = False,
    **settings: Any,
) -> SolveResult:
    """Solve a two-player zero-sum game, and keep the policy in a new run folder.

    `game` is `kuhn`, `leduc`, `holdem`, `openspiel:NAME`, `module:Name`, or a `Game`. `settings`
    are the flags of `playout solve`, and win over the TOML file `config`.
    On Ctrl-C or SIGTERM the run is saved, and then `playout.Interrupted` is raised.
    """
    with StopRequest() as stop:
        given = {"game": None if game is None else game_name(game), "algo": algo, **settings}
        given = {name: value for name, value in given.items() if value is not None}
        values = merge_config(config, given)
        if ray is not None:
            parse_address(ray)
            values["workers"] = given["workers"] = values.get("workers") or _RAY_WORKERS
        if not (name := SolveConfig.build(values).game):
            raise PlayoutError("Name a game, as in: playout solve leduc")
        values["game"] = game_name(name)
        if game is None and is_own(values["game"]):
            raise PlayoutError(
                f"{config} names code to import ({name}), and a file is never trusted with that. "
                "Give the game yourself, beside --config."
            )
        check_unused(out)

        from playout.api import game_runs

        source = name if game is None else game
        return game_runs.start(source, values, given.keys(), out, ray, stop, quiet)
