"""Comparing runs on one HTML page."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from playout.errors import PlayoutError, printable
from playout.runs.folder import RunPath
from playout.runs.output import whole_file
from playout.runs.report.page import render
from playout.runs.report.records import read_runs

_SUFFIXES = (".html", ".htm")
_NOTES_SHOWN = 10


def report(runs: RunPath | Iterable[RunPath], out: RunPath, *, quiet: bool = False) -> str:
    """Write one self-contained page on the runs to `out`, and give its path.

    Runs may be of any kind, finished or not, and a folder of runs stands for all of them.
    Whatever is left out is noted on the page and, unless `quiet`, on standard error.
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
        file.write(render(read_runs(paths, notes), notes))
    if notes and not quiet:
        rest = [f"The page has {len(notes):,} notes in all."] * (len(notes) > _NOTES_SHOWN)
        print(*map(printable, notes[:_NOTES_SHOWN]), *rest, sep="\n", file=sys.stderr)
    return str(path)
