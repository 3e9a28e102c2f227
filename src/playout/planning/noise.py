"""Sequences of Box actions that vary smoothly in time."""

import numpy as np

from playout.planning.actions import Actions
from playout.planning.config import ResolvedConfig


def coloured(rng: np.random.Generator, exponent: float, shape: tuple[int, ...]) -> np.ndarray:
    """Gaussian noise of variance 1, whose power along axis 1 falls as frequency^−exponent."""
    length, white = shape[1], rng.normal(size=shape)
    gains = np.maximum(np.abs(np.fft.fftfreq(length)) * length, 1) ** (-exponent / 2)
    gains = gains[: length // 2 + 1] / np.sqrt(np.mean(gains**2))
    spectrum = np.fft.rfft(white, axis=1) * gains.reshape(-1, *[1] * (len(shape) - 2))
    return np.fft.irfft(spectrum, length, axis=1)


class SmoothActions:
    """Draws plans `[N, steps, *shape]` whose action changes once in each decision's `period`.

    An unbounded entry is drawn as if its range were 2 wide.
    """

    def __init__(self, actions: Actions, config: ResolvedConfig, rng: np.random.Generator) -> None:
        self._actions, self._exponent, self._rng = actions, config.smoothness, rng
        self._period = config.period
        span = actions.high.astype(np.float64) - actions.low
        half = np.where(np.isfinite(span), span / 2, 1.0)
        self.centre = np.where(np.isfinite(span), actions.low + half, actions.idle(None)[0])
        self.deviation = config.spread * half

    def around(self, mean: np.ndarray, deviation: np.ndarray, size: int) -> np.ndarray:
        """`size` plans near the plan `mean`, within the space."""
        shape = (size, -(-len(mean) // self._period), *self._actions.shape)
        noise = coloured(self._rng, self._exponent, shape).repeat(self._period, axis=1)
        return self._actions.rounded(mean + deviation * noise[:, : len(mean)])
