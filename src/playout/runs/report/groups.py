"""Which runs belong together: seeds in a group, and groups on one problem in a section."""

import json
import posixpath
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from playout.runs.report.curves import Metric, Track
from playout.runs.report.records import Record, sequences_of

T = TypeVar("T")

_NOT_COMPARED = ("seed", "tensorboard")
_ACTIVITIES = {
    "train": "Learning",
    "coach": "Learning",
    "plan": "Planning",
    "solve": "Solving",
    "toric": "Decoding the toric code",
    "qec": "Fitting an error model",
    "fold": "Folding",
    "postflop": "Solving",
}
LOWER_IS_BETTER = {
    "exploitability": True,
    "eval_return": False,
    "energy": True,
    "score": False,
    "return": False,
}
"""The metrics that may lead a section. The first that it has does."""


class Group(NamedTuple):
    """Runs that differ only in their seeds."""

    name: str
    runs: list[Record]


class Line(NamedTuple):
    """A group on one episode or record: a colour in the charts, and a row of the summary."""

    name: str
    members: list[tuple[Record, Track]]


class Section(NamedTuple):
    """Groups whose scores can be compared, since they do one thing on one problem."""

    title: str
    groups: list[Group]
    lines: list[Line]
    metrics: list[Metric]  # The leading one first.


def sections_of(records: Sequence[Record], notes: list[str]) -> list[Section]:
    groups = [Group(_name(runs, records), runs) for runs in _group_by(records, _group_key)]
    for group in groups:
        for copies in _group_by(group.runs, lambda run: str(run.settings.get("seed"))):
            if len(copies) > 1:
                notes.append(
                    f"{' and '.join(run.name for run in copies)} have the same seed. If they are "
                    "copies, their group's intervals are too narrow."
                )
    return [_section(related) for related in _group_by(groups, _title)]


def compared_settings(run: Record) -> dict[str, object]:
    """The settings that decide a run's group: all but its seed and its logging."""
    settings = {name: value for name, value in run.settings.items() if name not in _NOT_COMPARED}
    return {"command": run.folder.kind} | settings


def _group_key(run: Record) -> str:
    given = {name: value for name, value in compared_settings(run).items() if value is not None}
    return json.dumps([given, run.folder.spec], sort_keys=True, default=str)


def _group_by(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    found: dict[Hashable, list[T]] = {}
    for item in items:
        found.setdefault(key(item), []).append(item)
    return list(found.values())


def _name(runs: list[Record], records: Sequence[Record]) -> str:
    """The folder that holds just these runs, or a pattern that fits just them, or the first."""
    names = [run.name for run in runs]
    if len(names) == 1:
        return names[0]
    stem = posixpath.commonprefix(names)
    folder = stem[: stem.rfind("/") + 1]
    for prefix, name in ((folder, folder[:-1]), (stem, f"{stem}*")):
        if prefix and sum(run.name.startswith(prefix) for run in records) == len(names):
            return name
    return f"{names[0]} and {len(names) - 1} more"


def _title(group: Group) -> str:
    run = group.runs[0]
    activity = _ACTIVITIES.get(str(run.folder.kind), str(run.folder.kind))
    problem = run.settings.get("env") or run.settings.get("game")
    problem = problem or run.folder.spec.get("data", {}).get("name")
    problem = problem or run.folder.spec.get("board")
    if sequences := sequences_of(run.folder):
        several = f"{len(sequences)} sequences"
        problem = sequences[0].get("sequence") if len(sequences) == 1 else several
    return f"{activity} {problem}" if problem else activity


def _section(groups: list[Group]) -> Section:
    lines = []
    for group in groups:
        parts = dict.fromkeys(part for run in group.runs for part in run.tracks) or {"": None}
        for part in parts:
            members = [(run, run.tracks.get(part, Track({}, {}))) for run in group.runs]
            named = part and len(parts) > 1
            lines.append(Line(f"{group.name}, {part}" if named else group.name, members))
    found = {metric: None for line in lines for _, track in line.members for metric in track.series}
    ranks = {name: rank for rank, name in enumerate(LOWER_IS_BETTER)}

    def rank(metric: Metric) -> tuple[bool, int]:
        """The returns of many agents' groups, such as `return.red`, come straight after those."""
        return metric.name not in ranks, ranks.get(metric.name.partition(".")[0], len(ranks))

    metrics = sorted(found, key=rank)
    return Section(_title(groups[0]), groups, lines, metrics)
