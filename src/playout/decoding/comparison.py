"""Error bars and CSV text, for comparisons of decoders."""

import csv
import io
import math
from collections.abc import Sequence
from typing import NamedTuple


def wilson_interval(successes: float, shots: int, z: float = 2.0) -> tuple[float, float]:
    """The rates within `z` standard errors of a share of successes. It has width at 0 and 1 too."""
    centre = successes + z * z / (2 * shots)
    half = z * math.sqrt(successes * (1 - successes) / shots + (z / (2 * shots)) ** 2)
    scale = 1 + z * z / shots
    return max(0.0, (centre - half) / scale), min(1.0, (centre + half) / scale)


def as_csv(rows: Sequence[NamedTuple]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(rows[0]._fields)
    writer.writerows([f"{v:.9g}" if isinstance(v, float) else v for v in row] for row in rows)
    return text.getvalue()
