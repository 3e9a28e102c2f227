"""A fold as an SVG and as a PNG. Both draw one list of round-ended strokes."""

import html
import itertools
import math
import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

from playout.problems.folding.protein import Protein
from playout.problems.folding.sequences import CLASSES

_COLOURS = {"h": "e69f00", "H": "d55e00", "P": "56b4e9", "N": "009e73", "X": "cfcfcf"}
_INK, _BOND, _CONTACT = "222222", "555555", "e8b98f"
_MARGIN, _TITLE, _LEGEND = 30, 24, 36
_SPACING, _SMALLEST, _LARGEST = 64.0, 300, 1200  # Pixels: of a bond, and of the drawing's side.
_SMALL = 360  # The longest side of a small drawing.

# The legend's letters, as lines through points of a grid that is 2 wide and 4 high.
_LETTERS = {
    "h": ["00 04", "02 22 24"],
    "H": ["00 04", "02 22", "20 24"],
    "P": ["04 00 20 22 02"],
    "N": ["04 00 24 20"],
    "X": ["00 24", "20 04"],
}


class Stroke(NamedTuple):
    """A line with round ends, in pixels. One of no length is a disc."""

    start: Sequence[float]
    end: Sequence[float]
    radius: float
    colour: str


class Scene(NamedTuple):
    width: int
    height: int
    strokes: list[Stroke]  # From back to front.


def scene_of(protein: Protein, coordinates: np.ndarray, small: bool = False) -> Scene:
    """Residues by class, bonds, and thin lines for attractions. The first residue has a dot."""
    flat = protein.lattice.dimensions == 2
    view = _project(coordinates / np.linalg.norm(protein.lattice.steps[0]))
    depth, plane = view[:, 2].tolist(), view[:, :2] - view[:, :2].min(axis=0)
    spacing = _SPACING if flat else 1.6 * _SPACING
    scale = min(spacing, (_SMALL if small else _LARGEST) / max(float(plane.max()), 1))
    span = plane.max(axis=0) * scale
    width, height = max(int(span[0]), _SMALLEST) + 2 * _MARGIN, int(span[1]) + 2 * _MARGIN
    points = (plane * scale + ((width - span[0]) / 2, _MARGIN + _TITLE)).tolist()
    bead = scale * (0.26 if flat else 0.15)
    haze = (0.55 * (max(depth) - view[:, 2]) / max(np.ptp(depth), 1)).tolist()

    layers: list[tuple[float, Stroke]] = []

    def link(i: int, j: int, radius: float, colour: str) -> None:
        shade = _faded(colour, (haze[i] + haze[j]) / 2)
        layers.append((min(depth[i], depth[j]) - 1e-6, Stroke(points[i], points[j], radius, shade)))

    for i, j in protein.contacts(coordinates).tolist():
        if protein.pairs[protein.kinds[i], protein.kinds[j]] < 0:
            link(i, j, 0.08 * bead, _CONTACT)
    for i in range(len(protein) - 1):
        link(i, i + 1, 0.22 * bead, _BOND)
    for i, kind in enumerate(protein.kinds):
        discs = [(1.0, _INK), (0.9, _COLOURS[CLASSES[kind]]), (0.3, _INK)]
        for size, colour in discs[: 3 if i == 0 else 2]:
            disc = Stroke(points[i], points[i], size * bead, _faded(colour, haze[i]))
            layers.append((depth[i], disc))
    strokes = [stroke for _, stroke in sorted(layers, key=lambda layer: layer[0])]
    legend = _legend([CLASSES[kind] for kind in np.unique(protein.kinds)], height + _TITLE)
    return Scene(width, height + _TITLE + _LEGEND, strokes + legend)


def svg_of(scene: Scene, title: str) -> bytes:
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{scene.width}" height="{scene.height}" '
        f'viewBox="0 0 {scene.width} {scene.height}" stroke-linecap="round">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="12" y="20" font-family="sans-serif" font-size="13">{html.escape(title)}</text>',
    ]
    for (x, y), (u, v), radius, colour in scene.strokes:
        lines.append(
            f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius:.2f}" fill="#{colour}"/>'
            if (x, y) == (u, v)
            else f'<path d="M{x:.1f} {y:.1f}L{u:.1f} {v:.1f}" stroke="#{colour}" '
            f'stroke-width="{2 * radius:.2f}"/>'
        )
    return "\n".join([*lines, "</svg>\n"]).encode()


def png_of(scene: Scene) -> bytes:
    rows = np.full((scene.height, 1 + 3 * scene.width), 255, np.uint8)
    rows[:, 0] = 0  # Each row of a PNG starts with the number of its filter.
    shapes = np.array([(*start, *end, radius) for start, end, radius, _ in scene.strokes])
    colours = bytes.fromhex("".join(stroke.colour for stroke in scene.strokes))
    _paint(rows, shapes, np.frombuffer(colours, np.uint8))
    chunks = [
        b"IHDR" + struct.pack(">2I5B", scene.width, scene.height, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(rows.data, 1),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def _project(points: np.ndarray) -> np.ndarray:
    """Right, down and towards the eye. The view is oblique, so that few residues hide others."""
    if points.shape[1] == 2:
        return np.column_stack([points * (1, -1), np.zeros(len(points))])
    turn, tilt = 0.36, 0.27
    right = np.array([np.cos(turn), 0, -np.sin(turn)])
    near = np.array([np.sin(turn) * np.cos(tilt), np.sin(tilt), np.cos(turn) * np.cos(tilt)])
    return points @ np.column_stack([right, np.cross(right, near), near])


def _legend(kinds: list[str], top: int) -> list[Stroke]:
    strokes = []
    for place, kind in enumerate(kinds):
        x, y = centre = 22.0 + 52 * place, top + 16
        strokes += [Stroke(centre, centre, 9, _INK), Stroke(centre, centre, 8, _COLOURS[kind])]
        for line in _LETTERS[kind]:
            corners = [(x + 15 + 4 * int(p[0]), y - 6 + 3 * int(p[1])) for p in line.split()]
            strokes += [Stroke(*pair, 0.9, _INK) for pair in itertools.pairwise(corners)]
    return strokes


def _faded(colour: str, haze: float) -> str:
    return bytes(round(level + haze * (255 - level)) for level in bytes.fromhex(colour)).hex()


@numba.njit(cache=True)
def _paint(rows: np.ndarray, shapes: np.ndarray, colours: np.ndarray) -> None:
    """Blend each stroke into the PNG's rows, in order, with a soft edge one pixel wide."""
    for k in range(len(shapes)):
        x0, y0, x1, y1, radius = shapes[k]
        across, down, reach = x1 - x0, y1 - y0, radius + 0.5
        inverse = 1 / (across * across + down * down + 1e-9)
        for row in range(max(int(min(y0, y1) - reach), 0), int(max(y0, y1) + reach) + 1):
            for column in range(max(int(min(x0, x1) - reach), 0), int(max(x0, x1) + reach) + 1):
                x, y = column + 0.5 - x0, row + 0.5 - y0
                along = min(max((x * across + y * down) * inverse, 0.0), 1.0)
                cover = reach - math.sqrt((x - along * across) ** 2 + (y - along * down) ** 2)
                if cover > 0 and row < rows.shape[0] and 3 * column + 3 < rows.shape[1]:
                    for channel in range(3):
                        old = float(rows[row, 3 * column + 1 + channel])
                        new = old + min(cover, 1.0) * (colours[3 * k + channel] - old)
                        rows[row, 3 * column + 1 + channel] = int(new + 0.5)
