"""A run's metrics as curves of bounded size, and the curve of several seeds."""

import collections
from array import array
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from playout.runs.metrics import Row
from playout.runs.statistics import bootstrap_interval, iqm

MAX_POINTS = 240


class Metric(NamedTuple):
    event: str
    name: str

    @property
    def stepped(self) -> bool:
        """It is logged when it improves, so it holds until the next row."""
        return self.name == "energy"


class Curve(NamedTuple):
    """Values at `x`, which never falls. A curve of several seeds has an interval too."""

    x: np.ndarray
    y: np.ndarray
    interval: tuple[np.ndarray, np.ndarray] | None = None


class Series(NamedTuple):
    """One metric of one run. Its three numbers come from every row, not from the curves."""

    curves: dict[str, Curve]  # By the name of the horizontal axis.
    last: float
    lowest: float
    highest: float


class Track(NamedTuple):
    """What a run logged, or one of its episodes or records."""

    series: dict[Metric, Series]
    reached: dict[str, float]  # How far it came on each axis.


def tracks_of(rows: Iterable[Row]) -> dict[str, Track]:
    """The tracks by their parts' names."""
    # For each part, event and set of keys, the rows' numbers end to end, each after its index.
    tables: dict[tuple[str, str, tuple[str, ...], tuple[str, ...]], array[float]]
    tables = collections.defaultdict(lambda: array("d"))
    for index, row in enumerate(rows):
        table = tables[row.part, row.event, tuple(row.position), tuple(row.values)]
        table.extend((index, *row.position.values(), *row.values.values()))

    tracks: dict[str, Track] = {}
    pieces = collections.defaultdict(list)
    for (part, event, axes, names), table in tables.items():
        order, *columns = np.frombuffer(table).reshape(-1, 1 + len(axes) + len(names)).T
        position = dict(zip(axes, columns, strict=False))
        reached = tracks.setdefault(part, Track({}, {})).reached
        for axis, x in position.items():
            reached[axis] = max(reached.get(axis, 0.0), float(x.max()))
        for name, y in zip(names, columns[len(axes) :], strict=True):
            pieces[part, Metric(event, name)].append(_Piece(order, position, y))
    for (part, metric), found in pieces.items():
        tracks[part].series[metric] = _series(found, metric.stepped)
    return tracks


class _Piece(NamedTuple):
    order: np.ndarray
    position: dict[str, np.ndarray]
    y: np.ndarray


def _series(pieces: list[_Piece], stepped: bool) -> Series:
    curves = {}
    for axis in dict.fromkeys(axis for piece in pieces for axis in piece.position):
        placed = [(p.order, p.position[axis], p.y) for p in pieces if axis in p.position]
        order, x, y = map(np.concatenate, zip(*placed, strict=True))
        ranks = np.lexsort((order, x))
        curves[axis] = downsample(Curve(x[ranks], y[ranks]), MAX_POINTS, stepped)
    values = np.concatenate([piece.y for piece in pieces])
    last = max(pieces, key=lambda piece: piece.order[-1]).y[-1]
    return Series(curves, float(last), float(values.min()), float(values.max()))


def downsample(curve: Curve, points: int, stepped: bool) -> Curve:
    """At most `points` points: both ends, and means of equally many rows between them."""
    size = len(curve.x)
    if size <= points:
        return curve
    edges = np.concatenate([[0], np.linspace(1, size - 1, points - 1).astype(int), [size]])
    if stepped:  # A mean would be a value that was never reached.
        return Curve(curve.x[edges[1:] - 1], curve.y[edges[1:] - 1])
    x, y = (np.add.reduceat(column, edges[:-1]) / np.diff(edges) for column in curve[:2])
    return Curve(x, y)


def aggregate(
    curves: Sequence[Curve], finished: Sequence[bool], points: int, stepped: bool
) -> Curve:
    """The IQM of seeds' curves, where all of them have a value. It may be empty.

    A seed that has finished keeps its last value. Leaving it out would make the curve fall as the
    best seeds reach their target. One that has not finished ends the curve.
    """
    grid = np.unique(np.concatenate([curve.x for curve in curves]))
    ends = [curve.x[-1] for curve, done in zip(curves, finished, strict=True) if not done]
    grid = grid[(grid >= max(curve.x[0] for curve in curves)) & (grid <= min(ends, default=np.inf))]
    if len(grid) > points:
        grid = grid[np.linspace(0, len(grid) - 1, points).astype(int)]
    scores = [
        y[np.searchsorted(x, grid, "right") - 1] if stepped else np.interp(grid, x, y)
        for x, y, _ in curves
    ]
    return Curve(grid, iqm(scores), bootstrap_interval(scores))
