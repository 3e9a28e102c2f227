"""A fold as an SVG and as a PNG. Both draw one list of lines and discs."""

import html
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from playout.problems.folding.protein import Protein
from playout.problems.folding.sequences import CLASSES

_COLOURS = {"h": "e69f00", "H": "d55e00", "P": "56b4e9", "N": "009e73", "X": "cfcfcf"}
_INK, _BOND, _CONTACT = "222222", "555555", "e8b98f"
_MARGIN, _TITLE, _LEGEND = 30, 24, 36
_SPACING, _SMALLEST, _LARGEST = 64.0, 300, 1200  # Pixels: of a bond, and of the drawing's side.
_SMALL = 360  # The longest side of a small drawing.
_FONT_SIZE = 16
_OVERSAMPLING = 3  # Pillow draws hard edges, so a PNG is drawn larger and then averaged down.


class Stroke(NamedTuple):
    """A line, in pixels. One of no length is a disc."""

    start: Sequence[float]
    end: Sequence[float]
    radius: float
    colour: str


class Scene(NamedTuple):
    width: int
    height: int
    strokes: list[Stroke]  # From back to front.
    labels: list[tuple[int, int, str]]  # The left end of each baseline, and its text.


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
    labels, y = [], height + _TITLE + 16
    for place, kind in enumerate(np.unique(protein.kinds)):
        centre = 22 + 52 * place, y
        strokes += [
            Stroke(centre, centre, 9, _INK),
            Stroke(centre, centre, 8, _COLOURS[CLASSES[kind]]),
        ]
        labels.append((centre[0] + 14, y + 6, CLASSES[kind]))
    return Scene(width, height + _TITLE + _LEGEND, strokes, labels)


def svg_of(scene: Scene, title: str) -> bytes:
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{scene.width}" height="{scene.height}" '
        f'viewBox="0 0 {scene.width} {scene.height}" stroke-linecap="round" '
        f'font-family="sans-serif" font-size="{_FONT_SIZE}">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="12" y="20" font-size="13">{html.escape(title)}</text>',
        *(f'<text x="{x}" y="{y}">{text}</text>' for x, y, text in scene.labels),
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
    k = _OVERSAMPLING
    image = Image.new("RGB", (k * scene.width, k * scene.height), "white")
    draw = ImageDraw.Draw(image)
    for (x, y), (u, v), radius, colour in scene.strokes:
        if (x, y) == (u, v):
            draw.circle((k * x, k * y), k * radius, f"#{colour}")
        else:
            draw.line((k * x, k * y, k * u, k * v), f"#{colour}", max(1, round(2 * k * radius)))
    image, font, file = image.reduce(k), ImageFont.load_default(_FONT_SIZE), io.BytesIO()
    for x, y, text in scene.labels:
        ImageDraw.Draw(image).text((x, y), text, f"#{_INK}", font, anchor="ls")
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()


def _project(points: np.ndarray) -> np.ndarray:
    """Right, down and towards the eye. The view is oblique, so that few residues hide others."""
    if points.shape[1] == 2:
        return np.column_stack([points * (1, -1), np.zeros(len(points))])
    turn, tilt = 0.36, 0.27
    right = np.array([np.cos(turn), 0, -np.sin(turn)])
    near = np.array([np.sin(turn) * np.cos(tilt), np.sin(tilt), np.cos(turn) * np.cos(tilt)])
    return points @ np.column_stack([right, np.cross(right, near), near])


def _faded(colour: str, haze: float) -> str:
    return bytes(round(level + haze * (255 - level)) for level in bytes.fromhex(colour)).hex()
