"""The page itself: a section for each problem, with nothing to fetch."""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from xml.etree.ElementTree import Element, tostring

from playout.runs.report import tables
from playout.runs.report.charts import MAX_LINES, chart, swatch
from playout.runs.report.curves import Metric
from playout.runs.report.gallery import Gallery
from playout.runs.report.groups import LOWER_IS_BETTER, Line, Section, sections_of
from playout.runs.report.markup import counted, tag
from playout.runs.report.records import Record

MAX_METRICS = 24

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_METHOD = (
    "Runs that differ only in their seed are grouped. A group's line and figures are interquartile "
    "means, its band and ranges are 95% bootstrap intervals, and its thin lines are single seeds. "
    "A finished seed keeps its last value, and an unfinished one ends the group's line. "
    "With under five seeds, an interval is little more than their range."
)


def render(records: Sequence[Record], notes: list[str], added: Mapping[str, Element]) -> bytes:
    """The page. It shows `notes`, to which it adds whatever it leaves out.

    `added` has what a kind shows of a run, by the run's name. Only scripts in those may run.
    """
    sections, gallery = sections_of(records, notes), Gallery(notes)
    bodies = [_section(n, one, gallery, notes, added) for n, one in enumerate(sections, 1)]
    groups = sum(len(section.groups) for section in sections)
    grouped = groups < len(records)
    extent = counted(len(records), "run") + (f" in {counted(groups, 'group')}" if grouped else "")
    links = [tag("a", s.title, href=f"#section-{n}") for n, s in enumerate(sections, 1)]
    style = tag("style")
    style.text = resources.files(__package__).joinpath("style.css").read_text("utf-8")
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_policy(added.values())),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", "Playout report: ", ", ".join(section.title for section in sections)),
        tag("link", rel="icon", href="data:,"),  # Or a browser asks the server for one.
        style,
    )
    body = tag(
        "body",
        tag("header", tag("h1", "Playout report"), tag("p", extent)),
        tag("nav", *links) if len(links) > 1 else None,
        _notes(notes),
        tag("main", *bodies),
        tag("footer", _METHOD) if grouped else None,
    )
    text = tostring(tag("html", head, body, lang="en"), "unicode", method="html")
    return f"<!doctype html>\n{text}\n".encode(errors="replace")  # A path may be no valid text.


def _policy(added: Iterable[Element]) -> str:
    scripts = {s.text or "" for one in added for s in one.iter("script") if not s.get("type")}
    digests = (base64.b64encode(hashlib.sha256(text.encode()).digest()) for text in sorted(scripts))
    allowed = "".join(f" 'sha256-{digest.decode()}'" for digest in digests)
    return f"{_POLICY}; script-src{allowed}" if allowed else _POLICY


def _notes(notes: list[str]) -> Element | None:
    if not notes:
        return None
    items = tag("ul", *(tag("li", note) for note in notes))
    shown = {"open": ""} if len(notes) <= 5 else {}
    summary = tag("summary", counted(len(notes), "note"))
    return tag("details", summary, items, class_="notes", **shown)


def _section(
    number: int, section: Section, gallery: Gallery, notes: list[str], added: Mapping[str, Element]
) -> Element:
    lines, metrics = section.lines[:MAX_LINES], section.metrics[:MAX_METRICS]
    for limit, found, what in (
        (MAX_LINES, section.lines, "lines are drawn"),
        (tables.MAX_ROWS, section.lines, "lines are listed"),
        (MAX_METRICS, section.metrics, "metrics are drawn"),
    ):
        if len(found) > limit:
            notes.append(f"{section.title}: only the first {limit} of {len(found):,} {what}.")
    panels = [panel for metric in metrics if (panel := _panel(lines, metric)) is not None]
    differing, shared = tables.settings(section)
    runs = [run for group in section.groups for run in group.runs]
    element = tag("section", tag("h2", section.title), id=f"section-{number}")
    for run in (run for run in runs if run.name in added):
        element.extend([tag("h3", run.name)] * (len(runs) > 1) + [added[run.name]])
    element.append(tables.summary(section))
    element.extend(panels[:1] or [tag("p", "There are no curves yet.", class_="aside")])
    if differing is not None:
        element.extend([tag("h3", "Settings that differ"), differing])
    if figures := gallery.figures(runs):
        element.extend([tag("h3", "Pictures"), tag("div", *figures, class_="gallery")])
    if others := panels[1:]:
        keys = (tag("span", swatch(index), line.name) for index, line in enumerate(lines))
        legend = tag("div", *keys, class_="legend") if len(lines) > 1 else None
        element.append(_details(counted(len(others), "more metric"), legend, *others))
    if len(runs) > len(section.groups):
        element.append(_details("Each run", tables.each_run(section)))
    partial = any((term.text or "").endswith(" *") for term in shared.iter("dt"))
    footnote = tag("p", "* Only some of the runs have it.", class_="aside") if partial else None
    element.append(_details("Shared settings" if len(runs) > 1 else "Settings", shared, footnote))
    return element


def _panel(lines: Sequence[Line], metric: Metric) -> Element | None:
    """The metric against each axis that it was logged with."""
    series = [t.series[metric] for line in lines for _, t in line.members if metric in t.series]
    axes = {axis: None for one in series for axis in one.curves}
    if not axes:
        return None
    lower = LOWER_IS_BETTER.get(metric.name)
    remarks = [metric.event, "" if lower is None else f"{'lower' if lower else 'higher'} is better"]
    return tag(
        "div",
        tag("h3", metric.name, tag("small", " " + " · ".join(filter(None, remarks)))),
        tag("div", *(chart(lines, metric, axis) for axis in axes), class_="charts"),
        class_="panel",
    )


def _details(title: str, *children: Element | None) -> Element:
    return tag("details", tag("summary", title), *children)
