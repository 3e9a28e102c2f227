"""A fold as text: drawn for a terminal, and as a PDB file."""

import numpy as np

from playout.problems.folding.lattice import Lattice
from playout.problems.folding.sequences import THREE_LETTER_CODES, Record

MAX_COLUMNS = 100
MAX_ROWS = 100
BOND_ANGSTROMS = 3.8

_STAND_INS = {"H": "LEU", "P": "SER"}


def text_picture(classes: str, coordinates: list[list[int]]) -> str | None:
    """A fold on the square lattice, with its first residue in brackets. None if it is too big."""
    points = np.array(coordinates) * (4, -2)
    points += (1, 0) - points.min(axis=0)
    width, height = points.max(axis=0) + (2, 1)  # noqa: RUF005
    if width > MAX_COLUMNS or height > MAX_ROWS:
        return None
    grid = np.full((height, width), " ")
    for (x, y), (u, v) in zip(points, points[1:], strict=False):  # noqa: RUF007
        if y == v:
            grid[y, min(x, u) : max(x, u)] = "-"
        else:
            grid[(y + v) // 2, x] = "|"
    grid[points[:, 1], points[:, 0]] = list(classes)
    grid[points[0, 1], points[0, 0] + np.array([-1, 1])] = ["(", ")"]
    return "\n".join("".join(row).rstrip() for row in grid)


def pdb_text(
    record: Record, classes: str, lattice: Lattice, coordinates: np.ndarray, energy: int
) -> str:
    """One Cα atom a residue, 3.8 Å apart. The B-factor is 1 for a hydrophobic one, and else 0."""
    points = np.pad(coordinates, ((0, 0), (0, 3 - lattice.dimensions)))
    points = (points - points.min(axis=0)) * BOND_ANGSTROMS / np.linalg.norm(lattice.steps[0])
    decimals = 3 if points.max() < 9999 else 2  # A coordinate has eight columns.
    names = THREE_LETTER_CODES if record.amino else _STAND_INS
    lines = [
        f"TITLE     {record.name.encode('ascii', 'replace').decode()[:70]}",
        f"REMARK 999 {lattice.name.upper()} LATTICE, ENERGY {energy}",
    ]
    if not record.amino:
        lines.append("REMARK 999 LEU STANDS FOR H, AND SER FOR P")
    for i, (letter, kind, point) in enumerate(zip(record.sequence, classes, points, strict=True)):
        place = "".join(f"{value:8.{decimals}f}" for value in point)
        lines.append(
            f"ATOM  {i + 1:5d}  CA  {names[letter]} A{i + 1:4d}    {place}"
            f"  1.00{kind in 'hH':6.2f}           C"
        )
    count = len(points)
    lines.append(f"TER   {count + 1:5d}      {names[record.sequence[-1]]} A{count:4d}")
    lines += [f"CONECT{i:5d}{i + 1:5d}" for i in range(1, count)]
    return "".join(f"{line:80}\n" for line in [*lines, "END"])
