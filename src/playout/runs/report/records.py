"""Finding the runs that were asked for, and reading what a report needs of each."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from playout.errors import PlayoutError
from playout.runs.files import Tree
from playout.runs.folder import RunFolder, RunPath
from playout.runs.metrics import Row, read_rows
from playout.runs.report.curves import Track, tracks_of

MAX_RUNS = 500
MAX_METRICS_BYTES = 2**29
_MAX_DEPTH = 3


class Record(NamedTuple):
    """What a report reads from one run."""

    name: str  # Its path from the folder that holds all the runs, so a page shows no more of it.
    folder: RunFolder
    settings: Tree
    stop_reason: str | None
    finished: bool
    tracks: dict[str, Track]


def read_runs(paths: Sequence[RunPath], notes: list[str]) -> list[Record]:
    """Each run once, in the order given. What is left out is added to `notes`."""
    folders: dict[Path, RunFolder] = {}
    for path in paths:
        for folder in _runs_at(Path(path).expanduser(), notes):
            folders.setdefault(folder.path.resolve(), folder)
            if len(folders) > MAX_RUNS:
                raise PlayoutError(f"A report holds at most {MAX_RUNS} runs. Name fewer.")
            _check_size(folder.path / "metrics.jsonl")
    # Not resolved, so that a link keeps the name that the user gave it.
    places = [Path(os.path.abspath(folder.path)) for folder in folders.values()]  # noqa: PTH100
    root = Path(os.path.commonpath([place.parent for place in places]))
    if len({place.parent for place in places}) == 1 and places[0].name.startswith("seed-"):
        root = root.parent
    return [
        _record(place.relative_to(root).as_posix(), folder, notes)
        for place, folder in zip(places, folders.values(), strict=True)
    ]


def _runs_at(path: Path, notes: list[str]) -> Iterator[RunFolder]:
    """The run at `path`, or else those below it. One that does not open is named in `notes`."""
    refusals, count = [], 0
    for found in _run_paths(path, _MAX_DEPTH):
        name = Path(path.name, found.relative_to(path)).as_posix()
        try:
            folder = RunFolder(found)
        except PlayoutError as error:
            refusals.append(error)
            problem = "is missing, damaged, or of a later format."
            notes.append(
                f"{name}/run.json {problem} Seeds that are missing cannot be named."
                if _holds_seeds(found)
                else f"{name} is left out: its run.json {problem}"
            )
            continue
        if _holds_seeds(found):
            notes.extend(
                f"{name}/seed-{seed} is left out: it has not started, or its files were deleted."
                for seed in folder.spec.get("seeds", ())
                if not _is_run(found / f"seed-{seed}")
            )
        else:
            count += 1
            yield folder
    if refusals and not count:
        raise refusals[0]
    if not count:
        problem = "is no run, and holds none" if os.path.lexists(path) else "does not exist"
        raise PlayoutError(f"{path} {problem}. Give a run's folder, or a folder of runs.")


def _run_paths(path: Path, depth: int) -> Iterator[Path]:
    try:
        if _is_run(path):
            yield path
            if not _holds_seeds(path):
                return
        children = [child for child in path.iterdir() if child.is_dir()] if depth else []
    except OSError:
        return
    for child in sorted(children, key=natural_sort_key):
        if not child.name.startswith("."):
            yield from _run_paths(child, depth - 1)


def _is_run(path: Path) -> bool:
    """True also of a run that has lost its `run.json`."""
    files = ("run.json", "policy.safetensors", "checkpoints/latest.safetensors")
    return any(os.path.exists(path / file) for file in files)  # noqa: PTH110 (never raises)


def _holds_seeds(path: Path) -> bool:
    return any(map(_is_run, path.glob("seed-*")))


def natural_sort_key(path: Path) -> str:
    """Orders numbers by value, so that seed-10 follows seed-9."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def _check_size(metrics: Path) -> None:
    if metrics.exists() and metrics.stat().st_size > MAX_METRICS_BYTES:
        raise PlayoutError(
            f"{metrics} is larger than a report's limit of {MAX_METRICS_BYTES // 2**20} MiB. "
            "Report on a copy of the run that keeps, say, every tenth line."
        )


def _record(name: str, folder: RunFolder, notes: list[str]) -> Record:
    try:
        settings = folder.settings()
    except PlayoutError:
        settings = folder.settings(first=True)
        notes.append(f"{name}: config.toml does not read, so these are the run's first settings.")
    notes.extend(f"{name}: {file} is cut off or damaged." for file in folder.damaged_files())
    # The state comes first: a run that ends meanwhile then has all of its rows, and not too few.
    state = folder.peek_checkpoint()
    reason = _stop_reason(state or {}, settings)
    # With its checkpoints deleted, a run cannot go on.
    kept = state is None and (folder.path / "policy.safetensors").exists()
    tracks = tracks_of(_valid_rows(name, folder.path / "metrics.jsonl", notes))
    names = {
        f"record {number}": f"{number}: {sequence.get('name')}"
        for number, sequence in enumerate(sequences_of(folder), 1)
    }
    tracks = {names.get(part, part): track for part, track in tracks.items()}
    finished = kept or reason not in (None, "callback")  # After a callback, a resume goes on.
    return Record(name, folder, settings, reason, finished, tracks)


def sequences_of(folder: RunFolder) -> list[Tree]:
    """A fold's records, each with its `name` and `sequence`. Other runs have none."""
    return folder.spec.get("records", []) if folder.kind == "fold" else []


def _stop_reason(state: Tree, settings: Tree) -> str | None:
    reason = state.get("stop_reason")
    if "stop_reason" not in state and isinstance(state.get("episodes"), list):
        # The first release kept a reason for each episode of a plan, and none for the whole.
        reasons = [episode["stop_reason"] for episode in state["episodes"]]
        if len(reasons) == settings["episodes"] and not {None, "interrupted"} & set(reasons):
            reason = reasons[-1]
        elif settings["minutes"] and state["seconds"] >= 60 * settings["minutes"]:
            reason = "minutes"
    return reason if isinstance(reason, str) and reason != "interrupted" else None


def _valid_rows(name: str, path: Path, notes: list[str]) -> Iterator[Row]:
    damaged = 0
    try:
        for row in read_rows(path):
            if row is None:
                damaged += 1
            else:
                yield row
    except OSError as error:
        raise PlayoutError(f"Cannot read {path}: {error.strerror}. Leave that run out.") from None
    if damaged:
        lines = "1 damaged line is" if damaged == 1 else f"{damaged:,} damaged lines are"
        notes.append(f"{name}: {lines} left out of metrics.jsonl.")
