"""Comparing runs on one HTML page."""

import os
import pkgutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from playout.errors import PlayoutError, printable
from playout.kinds import PANELS
from playout.runs.folder import RunPath
from playout.runs.output import whole_file
from playout.runs.report.page import render
from playout.runs.report.records import Record, read_runs

_SUFFIXES = (".html", ".htm")
_NOTES_SHOWN = 10
_MAX_PANELS = 10
_PANEL_BYTES = 4e6  # For all of them, unless a depth is given.


def report(
    runs: RunPath | Iterable[RunPath],
    out: RunPath,
    *,
    depth: int | None = None,
    quiet: bool = False,
) -> str:
    """Write one self-contained page on the runs to `out`, and give its path.

    Runs may be of any kind, finished or not, and a folder of runs stands for all of them.
    Whatever is left out is noted on the page and, unless `quiet`, on standard error.
    `depth` is how many actions and cards of a poker spot the page holds.
    """
    paths = [runs] if isinstance(runs, str | os.PathLike) else list(runs)
    if not paths:
        raise PlayoutError("Name at least one run, as in: playout report runs/a --out report.html")
    path = Path(out).expanduser()
    # No file of a run has such a name, so none is overwritten, not even through a link.
    if Path(os.path.realpath(path)).suffix.lower() not in _SUFFIXES:
        raise PlayoutError(f"A report is an HTML file, and {out} is not. Give --out FILE.html.")
    notes: list[str] = []
    with whole_file(str(path)) as file:
        records = read_runs(paths, notes)
        file.write(render(records, notes, _panels(records, depth, notes)))
    if notes and not quiet:
        rest = [f"The page has {len(notes):,} notes in all."] * (len(notes) > _NOTES_SHOWN)
        print(*map(printable, notes[:_NOTES_SHOWN]), *rest, sep="\n", file=sys.stderr)
    return str(path)


def _panels(records: Sequence[Record], depth: int | None, notes: list[str]) -> dict[str, Element]:
    """What their kinds add to the page, by the runs' names."""
    runs, panels = [run for run in records if run.folder.kind in PANELS], {}
    if depth is not None and not runs:
        raise PlayoutError(
            "--depth is for a poker spot, and none of the runs is one. Leave it out."
        )
    if len(runs) > _MAX_PANELS:
        notes.append(f"Only the first {_MAX_PANELS} of {len(runs)} spots show their strategies.")
    for run in (runs := runs[:_MAX_PANELS]):
        try:
            make = pkgutil.resolve_name(PANELS[run.folder.kind])
            panels[run.name] = make(run.folder, depth, _PANEL_BYTES / len(runs))
        except PlayoutError as error:
            if depth is not None:
                raise
            reason = str(error).replace(str(run.folder.path), run.name)
            notes.append(f"{run.name}: its strategies are left out. {reason}")
    return panels
