"""Exploration noise that is correlated in time."""

import math

import numpy as np

_RATIO = 4  # Between one time scale and the next.


class PinkNoise:
    """Standard normal noise of `shape`, whose first axis is the environment.

    It sums equal shares of white noise and of Ornstein–Uhlenbeck processes whose time scales fall
    from `steps` by factors of four. So its spectrum is close to the 1/f of Eberhard et al. (2023):
    it both jitters and pushes one way for long. With `steps` of 0 it is white.
    """

    def __init__(self, shape: tuple[int, ...], steps: float, rng: np.random.Generator) -> None:
        count = int(math.log(steps, _RATIO)) + 1 if steps >= 1 else 0
        scales = steps / _RATIO ** np.arange(count)
        self._kept = np.append(np.exp(-1 / scales), 0.0).reshape(-1, *[1] * len(shape))
        self._fresh = np.sqrt(1 - self._kept**2)
        self._rng = rng
        self.state = rng.standard_normal((count + 1, *shape))
        self.lots = rng.random(shape[0])  # One for each episode, which decides if it is random.

    def draw(self) -> np.ndarray:
        fresh = self._rng.standard_normal(self.state.shape)
        self.state = self._kept * self.state + self._fresh * fresh
        return (self.state.sum(axis=0) / math.sqrt(len(self.state))).astype(np.float32)

    def restart(self, environments: np.ndarray) -> None:
        """Forget the past in these, whose episodes have ended."""
        self.state[:, environments] = self._rng.standard_normal(self.state[:, environments].shape)
        self.lots[environments] = self._rng.random(len(environments))

    def save(self) -> list[np.ndarray]:
        return [self.state.copy(), self.lots.copy()]

    def restore(self, saved: list[np.ndarray]) -> None:
        self.state, self.lots = (array.copy() for array in saved)
