"""An axis of a chart: its range, its ticks and their labels."""

import math
from typing import NamedTuple

import numpy as np

_TICKS = 5
_SUFFIXES = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))


class Scale(NamedTuple):
    """On a logarithmic scale, `low` and `high` are exponents."""

    low: float
    high: float
    logarithmic: bool
    ticks: dict[float, str]

    def fractions(self, values: np.ndarray | float) -> np.ndarray:
        """0 at the low end, and 1 at the high."""
        placed = np.log10(values) if self.logarithmic else np.asarray(values)
        return (placed - self.low) / (self.high - self.low)


def linear(low: float, high: float, margin: float = 0.0) -> Scale:
    if high - low <= max(1e-9 * abs(high), 1e-100):
        room = max(abs(high) / 10, 1e-100) if high else 1.0
        low, high = low - room * (low != 0 or margin > 0), high + room
    low, high = low - margin * (high - low), high + margin * (high - low)
    power = 10.0 ** math.floor(math.log10((high - low) / _TICKS))
    step = next(m * power for m in (1, 2, 5, 10) if (high - low) / (m * power) <= _TICKS + 1)
    ticks = [step * n for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    largest = max(abs(low), abs(high))
    digits = math.floor(math.log10(largest)) - math.floor(math.log10(step)) + 1
    return Scale(low, high, False, {tick: _label(tick, digits, largest) for tick in ticks})


def logarithmic(low: float, high: float, margin: float = 0.0) -> Scale:
    """For a range that is positive, and wide enough to hold a power of ten."""
    low, high = math.log10(low), math.log10(high)
    low, high = low - margin * (high - low), high + margin * (high - low)
    powers = range(math.ceil(low), math.floor(high) + 1, math.ceil((high - low) / (_TICKS + 1)))
    return Scale(low, high, True, {10.0**n: _label(10.0**n, 1, 10.0**n) for n in powers})


def _label(value: float, digits: int, largest: float) -> str:
    if not value:
        return "0"
    if not 1e-3 <= largest < 1e15:
        return np.format_float_scientific(value, digits - 1, trim="-", exp_digits=1)
    unit, suffix = next((pair for pair in _SUFFIXES if largest >= pair[0]), (1.0, ""))
    return np.format_float_positional(value / unit, digits, fractional=False, trim="-") + suffix
