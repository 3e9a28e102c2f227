"""Scores across seeds: the interquartile mean and its percentile bootstrap interval.

After Agarwal et al. (2021), "Deep Reinforcement Learning at the Edge of the Statistical
Precipice". Scores have the shape [seeds, ...], and results the shape [...].
"""

import functools
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

RESAMPLES = 2_000

Score = TypeVar("Score", float, np.ndarray)


def iqm(scores: Sequence[Score]) -> Score:
    """The mean without the lowest and highest quarters, rounded down: of 1 to 3, the plain mean."""
    return _middle(_ranked(scores)).mean(axis=0)


def bootstrap_interval(scores: Sequence[Score], confidence: float = 0.95) -> tuple[Score, Score]:
    """The low and high ends for `iqm`. The same scores, in any order, give the same interval."""
    ranked = _ranked(scores)
    estimates = np.tensordot(ranked, _resampled_weights(len(ranked)), (0, 0))
    tail = (1 - confidence) / 2
    ends = np.quantile(estimates, [tail, 1 - tail], axis=-1)
    low, high = np.clip(ends, ranked[0], ranked[-1])  # Weights add up to 1 only within rounding.
    return low, high


def _ranked(scores: Sequence[Score]) -> np.ndarray:
    ranked = np.sort(np.asarray(scores, np.float64), axis=0)
    if not len(ranked):
        raise ValueError("There are no scores.")
    return ranked


def _middle(ranked: np.ndarray) -> np.ndarray:
    cut = len(ranked) // 4
    return ranked[cut : len(ranked) - cut]


@functools.lru_cache(maxsize=16)
def _resampled_weights(seeds: int) -> np.ndarray:
    """[rank, resample]: each rank's share in the IQM of each resample.

    Resampling ranks in place of scores needs no further sorting, so a whole curve is one product.
    """
    draws = np.random.default_rng(0).integers(seeds, size=(seeds, RESAMPLES))
    kept = _middle(np.sort(draws, axis=0))
    weights = np.zeros((seeds, RESAMPLES))
    np.add.at(weights, (kept, np.arange(RESAMPLES)), 1 / len(kept))
    return weights
