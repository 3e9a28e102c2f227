"""The plot of a comparison, and the picture of one decoding."""

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from playout.decoding.comparison import wilson_interval
from playout.problems.toric.bench import DECODERS, Row
from playout.problems.toric.lattice import Lattice, lattice_of
from playout.runs.pictures import new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from playout.problems.toric.decoder import Decoder

_MAX_PANELS = 16
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_PAULI_COLOURS = {1: "#D55E00", 2: "#009E73", 3: "#0072B2"}
_DECODER_COLOURS = ("#D55E00", "#E69F00", "#888888", "#009E73", "#0072B2")


def plot_comparison(rows: Sequence[Row]) -> "Figure":
    """A column for each distance: success above, and failure on a logarithmic scale below."""
    distances = sorted({row.distance for row in rows})
    figure = new_figure(max(5.5, 3.2 * len(distances)), 6.4, "qec")
    grid = figure.subplots(2, len(distances), sharex=True, sharey="row", squeeze=False)
    for distance, (above, below) in zip(distances, grid.T, strict=True):
        for name, colour, marker in zip(DECODERS, _DECODER_COLOURS, "oPs^D", strict=True):
            own = sorted(r for r in rows if (r.decoder, r.distance) == (name, distance))
            if not own:
                continue
            p, success = np.array([(r.p, r.success) for r in own]).T
            low, high = np.array([wilson_interval(r.success, r.shots) for r in own]).T
            bars = np.abs([success - low, high - success])
            style = {"color": colour, "marker": marker, "markersize": 3, "linewidth": 1}
            style |= {"capsize": 2, "zorder": 3 if name == "playout" else 2}
            above.errorbar(p, success, bars, label=name, **style)
            failed = success < 1
            below.errorbar(p[failed], 1 - success[failed], bars[::-1, failed], **style)
        above.set_title(f"d = {distance}")
        below.set_xlabel("error rate p")
        for axes in (above, below):
            axes.grid(alpha=0.3)
    grid[0, 0].set_ylabel("success")
    grid[1, 0].set_ylim(0.5 / rows[0].shots, 1)
    grid[1, 0].set(ylabel="failure", yscale="log")
    grid[0, 0].legend()
    figure.suptitle(f"{rows[0].shots:,} shots a point; bars are ± 2 standard errors", fontsize=10)
    return figure


def draw_decoding(
    decoder: "Decoder", error: np.ndarray, stepwise: bool
) -> tuple["Figure", int, bool]:
    """The figure for one error `[qubits]`, the number of its steps, and whether it succeeded."""
    lattice = lattice_of(decoder.distance)
    rounds = list(decoder.rounds(lattice.syndromes(error[None]), stepwise))
    panels = [("The error, which the decoder cannot see", error, error)]
    left = error
    together = max(1, math.ceil(len(rounds) / (_MAX_PANELS - 2)))
    for start in range(0, len(rounds), together):
        group = rounds[start : start + together]
        moves = np.bitwise_xor.reduce([step.moves[0] for step in group])
        first, last = start + 1, start + len(group)
        title = f"Step {first}" if first == last else f"Steps {first}-{last}"
        panels.append((title + (", by matching" if group[-1].matched else ""), moves, left))
        left = left ^ moves
    success = bool(lattice.succeeded(left, np.zeros_like(left)))
    verdict = "harmless" if success else "a logical error"
    panels.append((f"Error times correction: {verdict}", left, left))

    columns = min(4, len(panels))
    rows = math.ceil(len(panels) / columns)
    figure = new_figure(3 * max(columns, 3), 3.2 * rows + 0.6, "qec")
    grid = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes, panel in itertools.zip_longest(grid, panels):
        axes.set_visible(panel is not None)
        if panel:
            axes.set_title(panel[0], fontsize=9)
            _draw_lattice(axes, lattice, panel[1], lattice.syndromes(panel[2]))
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure, len(rounds), success


def _draw_lattice(axes: "Axes", lattice: Lattice, paulis: np.ndarray, syndrome: np.ndarray) -> None:
    """Z lies along its edge, between vertices. X lies across it, between plaquettes."""
    d = lattice.distance
    layer, row, col = np.unravel_index(np.arange(lattice.qubits), (2, d, d))
    size = 36 / d
    axes.hlines(range(d), -0.5, d, colors="0.85", linewidth=0.8)
    axes.vlines(range(d), -0.5, d, colors="0.85", linewidth=0.8)
    x, y = col + layer / 2, row + (1 - layer) / 2
    for pauli, colour in _PAULI_COLOURS.items():
        hit = paulis == pauli
        for along in {1: [False], 2: [False, True], 3: [True]}[pauli]:
            dx = np.where(layer[hit] == along, 0.5, 0.0)
            xs, ys = x[hit] + np.array([-dx, dx]), y[hit] + np.array([dx - 0.5, 0.5 - dx])
            for right, down in ((0, 0), (-d, 0), (d, 0), (0, -d), (0, d)):  # It wraps round.
                axes.plot(xs + right, ys + down, color=colour, linewidth=size / 3)
        axes.plot([], [], color=colour, linewidth=2.5, label=" XYZ"[pauli])
    for kind, (name, marker, fill) in enumerate([("vertex", "o", "k"), ("plaquette", "s", "w")]):
        fired = (syndrome == 1) & (layer == kind)
        places = col[fired] + kind / 2, row[fired] + kind / 2
        axes.plot(*places, f"k{marker}", markersize=size, mfc=fill, label=f"{name} defect")
    axes.set(xlim=(-0.25, d - 0.25), ylim=(d - 0.25, -0.25), xticks=[], yticks=[], aspect="equal")
