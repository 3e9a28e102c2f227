"""One metric against one axis, as inline SVG. The style sheet gives it its colours."""

from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from playout.runs.report import scales
from playout.runs.report.curves import MAX_POINTS, Curve, Metric, aggregate, downsample
from playout.runs.report.groups import Line
from playout.runs.report.markup import format_number, tag

COLOURS, DASHES = 8, 3
MAX_LINES = COLOURS * DASHES
MAX_SEED_LINES = 40

_WIDTH, _HEIGHT = 520, 270
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 500, 10, 228
_POINTS_PER_CHART = 1_200
_SEED_POINTS = 60
_LOGARITHMIC_RATIO = 100
_TIME_UNITS = ((3 * 3600, 3600, "hours"), (300, 60, "minutes"))


class _Drawn(NamedTuple):
    number: int
    name: str
    curve: Curve
    seeds: list[Curve]


def style_of(index: int) -> str:
    """The classes that tell a section's lines apart."""
    return f"colour-{index % COLOURS} dash-{index // COLOURS}"


def swatch(index: int) -> Element:
    path = tag("path", d="M1 5H25", class_="mean")
    return tag("svg", path, class_=f"swatch {style_of(index)}", viewBox="0 0 26 10")


def chart(lines: Sequence[Line], metric: Metric, axis: str) -> Element:
    """At least one of the lines must have that curve."""
    drawn = _curves(lines, metric, axis)
    curves = [curve for item in drawn for curve in (item.curve, *item.seeds)]
    x = np.concatenate([curve.x for curve in curves])
    y = np.concatenate([part for curve in curves for part in (curve.y, *(curve.interval or ()))])
    converging = metric.name.startswith(("exploitability", "nash_conv"))
    unit, label = 1, axis
    if axis == "seconds":
        unit, label = next((u[1:] for u in _TIME_UNITS if x.max() > u[0]), (unit, label))
    x = x / unit
    x_scale = scales.linear(min(0.0, x.min()), x.max())
    if (converging or metric.name == "energy") and _wide(x[x > 0]):
        x_scale = scales.logarithmic(x[x > 0].min(), x.max())
    y_scale = scales.linear(y.min(), y.max(), 0.05)
    if (converging or "loss" in metric.name) and _wide(y):
        y_scale = scales.logarithmic(y.min(), y.max(), 0.05)
    frame = _Frame(x_scale, y_scale, unit, metric.stepped)
    return tag(
        "svg",
        tag("desc", f"{metric.name} against {label}"),
        *frame.axes(label),
        *map(frame.line, drawn),
        class_="chart",
        viewBox=f"0 0 {_WIDTH} {_HEIGHT}",
        role="img",
    )


def _wide(values: np.ndarray) -> bool:
    return bool(len(values)) and 1e-100 < values.min() < values.max() / _LOGARITHMIC_RATIO


def _curves(lines: Sequence[Line], metric: Metric, axis: str) -> list[_Drawn]:
    points = min(MAX_POINTS, _POINTS_PER_CHART // len(lines))
    few = sum(len(line.members) for line in lines) <= MAX_SEED_LINES
    drawn = []
    for index, line in enumerate(lines):
        curves, finished = [], []
        for run, track in line.members:
            if metric in track.series and axis in track.series[metric].curves:
                curves.append(track.series[metric].curves[axis])
                finished.append(run.finished)
        if len(curves) == 1:
            curve = downsample(curves[0], points, metric.stepped)
            drawn.append(_Drawn(index, line.name, curve, []))
        elif curves:
            curve = aggregate(curves, finished, points, metric.stepped)
            shown = curves if few else curves[:MAX_SEED_LINES] if not len(curve.x) else []
            seeds = [downsample(seed, _SEED_POINTS, metric.stepped) for seed in shown]
            drawn.append(_Drawn(index, line.name, curve, seeds))
    return drawn


class _Frame(NamedTuple):
    """Maps values to the chart's coordinates."""

    x_scale: scales.Scale
    y_scale: scales.Scale
    unit: float
    stepped: bool

    def axes(self, label: str) -> list[Element]:
        grid, texts = [], []
        for value, text in self.y_scale.ticks.items():
            y = f"{self._y(value):.1f}"
            grid.append(f"M{_LEFT} {y}H{_RIGHT}")
            texts.append(tag("text", text, x=_LEFT - 8, y=y, class_="y"))
        for value, text in self.x_scale.ticks.items():
            x = f"{self._x(value):.1f}"
            grid.append(f"M{x} {_TOP}V{_BOTTOM + 4}")
            texts.append(tag("text", text, x=x, y=_BOTTOM + 18, class_="x"))
        return [
            tag("path", d="".join(grid), class_="grid"),
            tag("path", d=f"M{_LEFT} {_BOTTOM}H{_RIGHT}", class_="axis"),
            *texts,
            tag("text", label, x=(_LEFT + _RIGHT) // 2, y=_HEIGHT - 5, class_="label"),
        ]

    def line(self, item: _Drawn) -> Element:
        x, y, interval = item.curve
        title = tag("title", item.name, f": ends at {format_number(y[-1])}" if len(y) else None)
        group = tag("g", title, class_=f"line {style_of(item.number)}")
        points = self._points(x, y)
        if interval is not None and points:
            low, high = (self._points(x, end) for end in interval)
            group.append(tag("polygon", points=" ".join([*low, *high[::-1]]), class_="band"))
        for seed in item.seeds:
            if path := self._points(seed.x, seed.y):  # A line of no length shows as a dot.
                group.append(tag("polyline", points=" ".join(path + path[-1:]), class_="seed"))
        if points:
            cx, cy = points[-1].split(",")
            group.append(tag("polyline", points=" ".join(points), class_="mean"))
            group.append(tag("circle", cx=cx, cy=cy, r=3))
        return group

    def _points(self, x: np.ndarray, y: np.ndarray) -> list[str]:
        if self.x_scale.logarithmic:
            x, y = x[x > 0], y[x > 0]
        if self.stepped:
            x, y = np.repeat(x, 2)[1:], np.repeat(y, 2)[:-1]
        points = zip(self._x(x / self.unit).tolist(), self._y(y).tolist(), strict=True)
        return [f"{left:.1f},{top:.1f}" for left, top in points]

    def _x(self, values: np.ndarray | float) -> np.ndarray:
        return _LEFT + (_RIGHT - _LEFT) * self.x_scale.fractions(values)

    def _y(self, values: np.ndarray | float) -> np.ndarray:
        return _BOTTOM - (_BOTTOM - _TOP) * self.y_scale.fractions(values)
