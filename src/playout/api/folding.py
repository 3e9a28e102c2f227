"""`playout.fold`: the best fold of each sequence, in a new run folder."""

from typing import Any

from playout.api.fold_sitting import FoldSitting
from playout.problems.folding.config import FoldConfig
from playout.problems.folding.reading import Source, read_records
from playout.problems.folding.results import FoldResult
from playout.runs.config import merge_config
from playout.runs.folder import RunFolder, RunPath
from playout.runs.signals import StopRequest


def fold(
    source: Source,
    *,
    out: RunPath | None = None,
    config: RunPath | None = None,
    quiet: bool = False,
    **settings: Any,
) -> FoldResult:
    """Fold a sequence, or those of a file. `settings` are the flags of `playout fold`."""
    asked = FoldConfig.build(merge_config(config, settings))
    records = read_records(source, asked.amino)
    asked.check_size(max(len(record.sequence) for record in records))
    resolved = asked.resolved(len(records))
    spec = {"records": [record._asdict() for record in records]}
    with (
        StopRequest() as stop,
        RunFolder.create(out, f"fold-{resolved.lattice}", "fold", resolved, spec) as run,
    ):
        return FoldSitting(run, resolved, None, stop, quiet).fold()
