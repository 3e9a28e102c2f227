"""`playout.solve`."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Unpack

from playout.nets.runtime import compilation_scope
from playout.runs import runner
from playout.runs.folder import RunPath
from playout.runs.runner import Callbacks
from playout.solving import kind
from playout.solving.results import SolveResult
from playout.solving.sources import GameSource

if TYPE_CHECKING:
    from playout.api.keywords import SolveSettings


def solve(
    game: GameSource | None = None,
    algo: str | None = None,
    *,
    out: RunPath | None = None,
    config: RunPath | None = None,
    ray: str | None = None,
    callbacks: Callbacks = None,
    quiet: bool = False,
    **settings: Unpack[SolveSettings],
) -> SolveResult:
    """Solve a game, and keep the policy in a new run folder.

    `game` is `kuhn`, `leduc`, `holdem`, `openspiel:NAME`, `module:Name`, or a `Game`. `settings`
    are the flags of `playout solve`, and win over the TOML file `config`. Each of `callbacks` is
    called with every row of the metrics, and stops the run by returning true.
    On Ctrl-C or SIGTERM the run is saved, and then `playout.Interrupted` is raised.
    """
    start = functools.partial(kind.start, game, {"algo": algo, **settings}, config, out, ray)
    with compilation_scope():
        return runner.run(start, callbacks, quiet)
