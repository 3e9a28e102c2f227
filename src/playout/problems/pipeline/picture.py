"""The chart as a picture, with an arrow for each forward."""

from typing import TYPE_CHECKING

from playout.problems.pipeline.chart import FLUSHED, HELD, Chart
from playout.runs.pictures import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Tints of Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = {"IF": "#BBE1F6", "ID": "#99D8C7", "EX": "#F9F4B3", "MEM": "#F5D999", "WB": "#EBC9DC"}
_COLOURS |= {HELD: "#E4E4E4", FLUSHED: "#FFFFFF"}
_WORDS = {HELD: "stall", FLUSHED: "flush"}
_ARROW = "#B33A00"


def draw_chart(chart: Chart, title: str) -> "Figure":
    from matplotlib.collections import PolyCollection

    cycles, rows = range(chart.first, chart.last + 1), max(len(chart.rows), 1)
    figure = new_figure(max(2.8 + 0.46 * len(cycles), 8), 1.3 + 0.28 * rows)
    axes, size = figure.subplots(), 8
    boxes, colours = [], []
    for y, row in enumerate(chart.rows):
        lost = FLUSHED in row.cells.values()
        for x, cell in row.cells.items():
            if x in cycles:
                corners = [(-0.4, -0.42), (0.4, -0.42), (0.4, 0.42), (-0.4, 0.42)]
                boxes.append([(x + dx, y + dy) for dx, dy in corners])
                colours.append(_COLOURS[FLUSHED if lost else cell])
                word, colour = _WORDS.get(cell, cell), "#777777" if lost else "black"
                text = axes.text(x, y, word, ha="center", va="center", size=size * 0.9, c=colour)
                text.set_in_layout(False)
    axes.add_collection(PolyCollection(boxes, facecolors=colours, edgecolors="#AAAAAA", lw=0.5))
    arrow = {"arrowstyle": "-|>", "color": _ARROW, "lw": 1, "shrinkA": 0, "shrinkB": 0}
    arrow["mutation_scale"] = size
    for source, target, x in chart.forwards:
        if x > chart.first:
            axes.annotate("", (x - 0.38, target), (x - 0.62, source), arrowprops=arrow)

    labels = chart.labels(40)
    padded = [label.ljust(max(map(len, labels))) for label in labels]
    axes.set_yticks(range(len(labels)), padded, family="monospace", size=size, parse_math=False)
    ticks = cycles[:: 1 + len(str(chart.last)) // 5]
    axes.set_xticks(ticks, list(map(str, ticks)), size=size)
    axes.set(xlim=(chart.first - 0.6, max(chart.last, 1) + 0.6), ylim=(rows - 0.4, -0.6))
    axes.tick_params(length=0, labeltop=True, labelbottom=rows > 20)
    axes.spines[:].set_visible(False)
    axes.set_axisbelow(True)
    axes.grid(color="#F0F0F0")
    axes.set_xlabel("cycle" + "; an arrow is a forward" * bool(chart.forwards), size=9)
    figure.suptitle(title, size=10, parse_math=False)
    return figure
