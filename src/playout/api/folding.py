"""`playout.fold`: the best fold of each sequence, in a new run folder."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Unpack

from playout.nets.runtime import compilation_scope
from playout.problems.folding import kind
from playout.problems.folding.reading import Source
from playout.problems.folding.results import FoldResult
from playout.runs import runner
from playout.runs.config import merge_config
from playout.runs.folder import RunPath
from playout.runs.runner import Callbacks

if TYPE_CHECKING:
    from playout.api.keywords import FoldSettings


def fold(
    source: Source,
    *,
    out: RunPath | None = None,
    config: RunPath | None = None,
    callbacks: Callbacks = None,
    quiet: bool = False,
    **settings: Unpack[FoldSettings],
) -> FoldResult:
    """Fold a sequence, or those of a file. `settings` are the flags of `playout fold`."""
    start = functools.partial(kind.start, source, out, merge_config(config, settings))
    with compilation_scope():
        return runner.run(start, callbacks, quiet)
