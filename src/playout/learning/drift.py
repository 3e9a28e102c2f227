"""Notices when a policy's inputs are far from those that it was trained on."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from playout.envs.spaces import ObservationCodec
from playout.errors import warn

if TYPE_CHECKING:
    from playout.nets.weights import Weights

_DEVIATIONS = 6.0
_SHARE = 0.1  # Of the steps.
_NAMED = 3


class Drift:
    """Counts, for each standardised number outside of images, the steps at which it is far out."""

    def __init__(self, weights: Weights, codec: ObservationCodec) -> None:
        watched = codec.continuous & bool(np.any(weights.get("scaling/mean", 0)))
        for leaf in codec.leaves:
            watched[leaf.columns] &= not leaf.image
        self._codec, self._columns = codec, np.flatnonzero(watched)
        self._mean, self._deviation, clip = (
            np.asarray(weights.get(f"scaling/{name}", watched), np.float32)[self._columns]
            for name in ("mean", "deviation", "clip")
        )
        self._constant = clip == 0
        self._reach = np.where(
            self._constant, 1e-6 * np.abs(self._mean), _DEVIATIONS * self._deviation
        )
        self._rows, self._far = 0, np.zeros(len(self._columns), np.int64)

    def observe(self, rows: np.ndarray) -> None:
        self._rows += len(rows)
        self._far += (np.abs(rows[:, self._columns] - self._mean) > self._reach).sum(axis=0)

    def warn(self) -> None:
        far = np.flatnonzero(self._far > _SHARE * self._rows)
        if len(far):
            named = [self._describe(index) for index in far[np.argsort(-self._far[far])][:_NAMED]]
            more = [f"and {len(far) - _NAMED:,} more"] * (len(far) > _NAMED)
            warn(f"Some inputs are far from those of training: {'; '.join(named + more)}.")

    def _describe(self, index: int) -> str:
        name, mean = self._codec.name_of_column(self._columns[index]), self._mean[index]
        if self._constant[index]:
            return f"{name} was always {mean:g} then, so the policy ignores that it has changed"
        return (
            f"{name} is over {_DEVIATIONS:g} deviations from its mean of {mean:.4g} "
            f"at {self._far[index] / self._rows:.0%} of the steps"
        )
