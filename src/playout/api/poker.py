"""`playout.postflop`."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Unpack

from playout.problems.poker.postflop import kind
from playout.problems.poker.postflop.results import PostflopResult
from playout.runs import runner
from playout.runs.config import merge_config
from playout.runs.folder import RunPath
from playout.runs.runner import Callbacks

if TYPE_CHECKING:
    from playout.api.keywords import PostflopSettings


def postflop(
    board: str | None = None,
    *,
    out: RunPath | None = None,
    config: RunPath | None = None,
    callbacks: Callbacks = None,
    quiet: bool = False,
    **settings: Unpack[PostflopSettings],
) -> PostflopResult:
    """Solve a flop, turn or river spot of hold'em, and keep its strategies in a new run folder.

    It needs `oop`, `ip`, `pot` and `stack`. `settings` are the flags of `playout postflop`, and
    win over the TOML file `config`. `playout.load` opens the result for queries.
    """
    given = {name: v for name, v in {"board": board, **settings}.items() if v is not None}
    start = functools.partial(kind.start, merge_config(config, given), out)
    return runner.run(start, callbacks, quiet)
