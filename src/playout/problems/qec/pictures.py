"""Where a device differs from its model, and the plot of a comparison."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from playout.problems.qec.bench import DECODERS, Row
from playout.runs.pictures import new_figure

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from playout.problems.qec.fitting import Fit

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#D55E00", "#888888", "#009E73", "#0072B2", "#CC79A7", "#E69F00")
_MAX_NAMED = 8


def draw_differences(fit: "Fit", factors: np.ndarray) -> "Figure":
    """The fitted rates over the model's: by place, by time, and mechanism by mechanism."""
    count, sizes = fit.model.num_detectors, fit.sets.sizes()
    given, fitted = (
        np.bincount(fit.sets.items, np.repeat(rates, sizes), count)
        for rates in (fit.rates, fit.rates * factors)
    )
    coordinates, seen = fit.model.get_detector_coordinates(), np.flatnonzero(given)
    places = [coordinates[detector] for detector in seen.tolist()]
    located = min(map(len, places)) >= 2 and len(set(map(len, places))) == 1
    figure = new_figure(12 if located else 8.4, 4, "qec")
    *where, when, each = figure.subplots(1, 2 + located)
    given, fitted = given[seen], fitted[seen]
    times = np.array(places)[:, -1] if located else seen
    if located:
        _draw_map(where[0], np.array(places)[:, :-1][:, :2], given, fitted)
    when.axhline(1, color="0.6", linewidth=1)
    when.plot(times, fitted / given, ".", color=_COLOURS[3], alpha=0.5, label="a detector")
    if located:
        when.plot(*_ratios(times, given, fitted), color=_COLOURS[0], label="all at that time")
        when.legend(fontsize=8)
    when.set(title="By time" if located else "By detector", ylabel="fitted rate / model's rate")
    when.set(xlabel="last coordinate" if located else "detector", ylim=(0, None))
    _draw_mechanisms(each, fit, factors)
    return figure


def _ratios(
    keys: np.ndarray, given: np.ndarray, fitted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys, and the ratio of the rates that each has in all."""
    distinct, index = np.unique(keys, axis=0, return_inverse=True)
    return distinct, np.bincount(index.ravel(), fitted) / np.bincount(index.ravel(), given)


def _draw_map(axes: "Axes", places: np.ndarray, given: np.ndarray, fitted: np.ndarray) -> None:
    sites, ratios = _ratios(np.pad(places, ((0, 0), (0, 2 - places.shape[1]))), given, fitted)
    logs = np.log2(ratios)
    reach = max(float(np.abs(logs).max()), 0.5)
    x, y = sites.T
    size = min(400, 9000 / len(sites))
    dots = axes.scatter(x, y, size, logs, cmap="RdBu_r", vmin=-reach, vmax=reach, ec="0.5")
    axes.figure.colorbar(dots, format=lambda value, _: f"×{2**value:.2g}")
    axes.set(title="By place, over all rounds", xlabel="x", ylabel="y")
    axes.margins(0.1)
    axes.invert_yaxis()


def _draw_mechanisms(axes: "Axes", fit: "Fit", factors: np.ndarray) -> None:
    given, fitted = -np.expm1(-fit.rates) / 2, -np.expm1(-fit.rates * factors) / 2
    axes.loglog(given, fitted, ".", color=_COLOURS[3], markersize=3, alpha=0.4, rasterized=True)
    ends = [min(given.min(), fitted.min()), max(given.max(), fitted.max())]
    axes.plot(ends, ends, color="0.6", linewidth=1)
    starts, detectors = fit.sets
    lines = ["Largest excess:"]
    for index in np.argsort(given - fitted, kind="stable")[:_MAX_NAMED]:
        if factors[index] > 1.1:
            name = " ".join(f"D{d}" for d in detectors[starts[index] : starts[index + 1]])
            lines.append(f"{name}  ×{factors[index]:.1f}")
            axes.plot(given[index], fitted[index], ".", color=_COLOURS[0])
    if len(lines) > 1:
        text, corner = "\n".join(lines), axes.transAxes
        axes.text(
            0.98, 0.02, text, transform=corner, c=_COLOURS[0], size=7, ha="right", va="bottom"
        )
    axes.set(title="By mechanism", xlabel="model's probability", ylabel="fitted probability")


def plot_comparison(rows: Sequence[Row]) -> "Figure":
    """A panel for each file: the failure rate against the time a shot."""
    files = list(dict.fromkeys(row.file for row in rows))
    columns = min(3, len(files))
    lines = -(-len(files) // columns)
    figure = new_figure(max(6, 4.3 * columns), 3.4 * lines + 0.8, "qec")
    handles: dict[str, Artist] = {}
    for place, file in enumerate(files, 1):
        axes = figure.add_subplot(lines, columns, place)
        for row in (row for row in rows if row.file == file):
            index = DECODERS.index(row.decoder)
            bars = [[100 * (row.rate - row.low)], [100 * (row.high - row.rate)]]
            drawn = axes.errorbar(
                row.microseconds,
                100 * row.rate,
                bars,
                fmt="os^DvP"[index],
                c=_COLOURS[index],
                capsize=3,
            )
            handles[row.decoder] = drawn.lines[0]
        axes.set_title(file, fontsize=10, parse_math=False)
        axes.set(xscale="log", xlabel="µs a shot", ylabel="failures, %", ylim=(0, None))
        least, most = np.log10(axes.get_xlim())
        axes.set_xlim(10 ** np.floor(least), 10 ** np.ceil(most))
        axes.tick_params(which="minor", labelbottom=False)
        axes.grid(alpha=0.3)
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=min(6, 3 * columns))
    figure.suptitle("Bars are ± 2 standard errors; times are CPU time on one core", fontsize=10)
    return figure
