"""A section's tables: the summary, the settings, and each run by itself."""

import collections
import json
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from playout.runs.progress import duration
from playout.runs.report.charts import MAX_LINES, swatch
from playout.runs.report.curves import Track
from playout.runs.report.groups import LOWER_IS_BETTER, Section, compared_settings
from playout.runs.report.markup import format_number, tag
from playout.runs.report.records import Record
from playout.runs.statistics import bootstrap_interval, iqm

MAX_ROWS = 500

_ABSENT = "–"
_UNITS = ("iterations", "samples", "steps")
_RESULTS = {"energy", "score"}  # Their last value is what the run delivers.

_Row = tuple[Element, str, list[tuple[Record, Track]]]  # Its head, its second cell, and its runs.


def summary(section: Section) -> Element:
    """A row for each line."""
    rows = []
    for index, line in enumerate(section.lines[:MAX_ROWS]):
        head = tag("th", swatch(index) if index < MAX_LINES else None, line.name, scope="row")
        rows.append((head, str(len(line.members)), line.members))
    return _results(section, "summary", "Runs", "Seeds", rows)


def each_run(section: Section) -> Element:
    rows = []
    for run in (run for group in section.groups for run in group.runs):
        for part, track in (run.tracks or {"": Track({}, {})}).items():
            name = f"{run.name}, {part}" if part and len(run.tracks) > 1 else run.name
            seed = _shown(run.settings.get("seed"))
            rows.append((tag("th", name, scope="row"), seed, [(run, track)]))
    return _results(section, "runs", "Run", "Seed", rows[:MAX_ROWS])


def settings(section: Section) -> tuple[Element | None, Element]:
    """Those that differ between groups, if any do, and those that all share."""
    runs = [group.runs[0] for group in section.groups]
    configs = [
        {name: _shown(value) for name, value in compared_settings(run).items()} for run in runs
    ]
    if len({json.dumps(config, sort_keys=True) for config in configs}) < len(configs):
        for config, run in zip(configs, runs, strict=True):  # Then their specs differ.
            config |= {f"{name} (run.json)": _shown(v) for name, v in run.folder.spec.items()}
    # Where commands are mixed, the settings that only one has would hide the real differences.
    ignored = {_ABSENT} if len({config["command"] for config in configs}) > 1 else set()
    differing, shared = [], []
    for name in dict.fromkeys(name for config in configs for name in config):
        values = [config.get(name, _ABSENT) for config in configs]
        if len(set(values) - ignored) > 1:
            cells = (tag("td", value) for value in values)
            differing.append(tag("tr", tag("th", name, scope="row"), *cells))
        else:
            value = next((value for value in values if value != _ABSENT), _ABSENT)
            mark = " *" if _ABSENT in values else ""
            shared.append(tag("div", tag("dt", name + mark), tag("dd", value)))
    heads = _heads("Setting", *(group.name for group in section.groups))
    return _table("settings", heads, differing) if differing else None, tag("dl", *shared)


def _results(section: Section, kind: str, first: str, second: str, rows: list[_Row]) -> Element:
    """How far runs came, and what they scored on the section's leading metric."""
    axes = {axis for line in section.lines for _, track in line.members for axis in track.reached}
    unit = next((unit for unit in _UNITS if unit in axes), "steps")
    metric = section.metrics[0] if section.metrics else None
    scores = {f"Last {metric.name}": "last"} if metric else {}
    if metric and metric.name in LOWER_IS_BETTER.keys() - _RESULTS:
        scores[f"Best {metric.name}"] = "lowest" if LOWER_IS_BETTER[metric.name] else "highest"
    body = []
    for head, seeds, members in rows:
        row = tag("tr", head, tag("td", seeds, class_="number"))
        series = [track.series[metric] for _, track in members if metric in track.series]
        for field in scores.values():
            row.append(_score([getattr(one, field) for one in series], len(members)))
        for axis, as_text in ((unit, lambda count: f"{count:,.0f}"), ("seconds", duration)):
            reached = [track.reached[axis] for _, track in members if axis in track.reached]
            row.append(tag("td", as_text(iqm(reached)) if reached else _ABSENT, class_="number"))
        endings = collections.Counter(_ending(run) for run, _ in members)
        texts = (f"{ending} ({n})" if len(endings) > 1 else ending for ending, n in endings.items())
        row.append(tag("td", ", ".join(texts)))
        body.append(row)
    numbers = _heads(second, *scores, unit.title(), "Time", number=True)
    return _table(kind, [*_heads(first), *numbers, *_heads("Ended by")], body)


def _ending(run: Record) -> str:
    if run.stop_reason == "callback":
        return "Stopped by a callback"
    return run.stop_reason or (_ABSENT if run.finished else "unfinished")


def _score(scores: list[float], seeds: int) -> Element:
    if not scores:
        return tag("td", _ABSENT, class_="number")
    cell = tag("td", tag("b", format_number(iqm(scores))), class_="number")
    if len(scores) > 1:
        low, high = bootstrap_interval(scores)
        cell.append(tag("small", f" {format_number(low)} to {format_number(high)}"))
    if len(scores) < seeds:
        cell.append(tag("small", f" from {len(scores)} of {seeds}"))
    return cell


def _shown(value: object) -> str:
    if value is None:
        return "not set"
    if isinstance(value, str) and value:
        return value
    return json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)


def _heads(*titles: str, number: bool = False) -> list[Element]:
    look = {"class_": "number"} if number else {}
    return [tag("th", title, scope="col", **look) for title in titles]


def _table(kind: str, heads: Iterable[Element], rows: Iterable[Element]) -> Element:
    table = tag("table", tag("thead", tag("tr", *heads)), tag("tbody", *rows), class_=kind)
    return tag("div", table, class_="scrolling")
