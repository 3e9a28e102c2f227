"""A run's curve as one line of text, for the progress bar."""

import numpy as np

_BARS = "▁▂▃▄▅▆▇█"
_WIDTH = 20


def sparkline(points: list[list[float]], logarithmic: bool) -> str:
    """From (iteration, value) points, at evenly spaced iterations."""
    iterations, values = np.array(points).T
    if logarithmic:
        values = np.log(np.maximum(values, 1e-12))
    spaced = np.linspace(iterations[0], iterations[-1], min(_WIDTH, len(points)))
    heights = np.interp(spaced, iterations, values)
    shares = (heights - heights.min()) / (np.ptp(heights) or 1.0)
    return "".join(_BARS[round(share * (len(_BARS) - 1))] for share in shares)
