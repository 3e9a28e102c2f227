"""A fold as an SVG and as a PNG. Both draw one list of round-ended strokes, with no library."""

import html
import itertools
import struct
import zlib
from typing import NamedTuple

import numpy as np

from playout.problems.folding.protein import Protein
from playout.problems.folding.sequences import CLASSES

_COLOURS = {"h": "e69f00", "H": "d55e00", "P": "56b4e9", "N": "009e73", "X": "cfcfcf"}
_INK, _BOND, _CONTACT = "222222", "555555", "e8b98f"
_MARGIN, _TITLE, _LEGEND = 30, 24, 36
_SPACING, _SMALLEST, _LARGEST = 64.0, 300, 1200  # Pixels: of a bond, and of the drawing's side.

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

    start: np.ndarray
    end: np.ndarray
    radius: float
    colour: str


class Scene(NamedTuple):
    width: int
    height: int
    strokes: list[Stroke]  # From back to front.


def scene_of(protein: Protein, coordinates: np.ndarray) -> Scene:
    """Residues by class, bonds, and thin lines for attractions. The first residue has a dot."""
    flat = protein.lattice.dimensions == 2
    view = _project(coordinates / np.linalg.norm(protein.lattice.steps[0]))
    depth, points = view[:, 2], view[:, :2] - view[:, :2].min(axis=0)
    spacing = _SPACING if flat else 1.6 * _SPACING
    scale = min(spacing, _LARGEST / max(points.max(), 1))
    span = points.max(axis=0) * scale
    width, height = max(int(span[0]), _SMALLEST) + 2 * _MARGIN, int(span[1]) + 2 * _MARGIN
    points = points * scale + ((width - span[0]) / 2, _MARGIN + _TITLE)
    bead = scale * (0.26 if flat else 0.15)
    haze = 0.55 * (depth.max() - depth) / max(np.ptp(depth), 1)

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
    canvas = np.full((scene.height, scene.width, 3), 255.0, np.float32)
    for start, end, radius, colour in scene.strokes:
        left, top = (np.minimum(start, end) - radius - 1).clip(min=0).astype(int)
        right, bottom = (np.maximum(start, end) + radius + 2).astype(int)
        patch = canvas[top:bottom, left:right]
        x = np.arange(patch.shape[1]) + left + 0.5 - start[0]
        y = np.arange(patch.shape[0])[:, None] + top + 0.5 - start[1]
        across, down = end - start
        along = ((x * across + y * down) / max(across**2 + down**2, 1e-9)).clip(0, 1)
        cover = (radius + 0.5 - np.hypot(x - along * across, y - along * down)).clip(0, 1)
        patch += cover[..., None] * (_channels(colour) - patch)
    rows = canvas.round().astype(np.uint8).reshape(scene.height, -1)
    chunks = [
        b"IHDR" + struct.pack(">2I5B", scene.width, scene.height, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(np.pad(rows, ((0, 0), (1, 0))).tobytes()),  # A 0 starts each row.
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def _project(points: np.ndarray) -> np.ndarray:
    """Right, down and towards the eye. Space is seen askew, so that few residues hide others."""
    if points.shape[1] == 2:
        return np.column_stack([points * (1, -1), np.zeros(len(points))])
    turn, tilt = 0.36, 0.27
    right = np.array([np.cos(turn), 0, -np.sin(turn)])
    near = np.array([np.sin(turn) * np.cos(tilt), np.sin(tilt), np.cos(turn) * np.cos(tilt)])
    return points @ np.column_stack([right, np.cross(right, near), near])


def _legend(kinds: list[str], top: int) -> list[Stroke]:
    strokes = []
    for place, kind in enumerate(kinds):
        centre = np.array([22.0 + 52 * place, top + 16])
        strokes += [Stroke(centre, centre, 9, _INK), Stroke(centre, centre, 8, _COLOURS[kind])]
        for line in _LETTERS[kind]:
            corners = np.array([list(map(int, point)) for point in line.split()])
            corners = corners * (4, 3) + centre + (15, -6)
            strokes += [Stroke(*pair, 0.9, _INK) for pair in itertools.pairwise(corners)]
    return strokes


def _channels(colour: str) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(colour), np.uint8).astype(np.float32)


def _faded(colour: str, haze: float) -> str:
    channels = _channels(colour)
    return (channels + haze * (255 - channels)).round().astype(np.uint8).tobytes().hex()
