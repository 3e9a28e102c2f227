"""What recorded shots say about each mechanism's rate, with no decoding.

A mechanism's *rate* here is θ = −log(1 − 2p), which is about 2p. For a set S of detectors,
−log E[(−1)^(parity of S)] is the sum of θ over the mechanisms that fire an odd number of S. An
alternating sum of these over the subsets of a set gives the total θ of the mechanisms that fire
all of it. For a pair, that is the p_ij method of Spitz et al. (2018), "Adaptive weight estimator
for quantum error correction in a time-dependent environment".
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy.linalg import hadamard

from playout.errors import PlayoutError
from playout.kernels import kernel
from playout.problems.qec.mechanisms import Lists

MAX_WIDTH = 8  # A set of k detectors needs 2^k counts.
MAX_COUNTS = 2**26

_BLOCK = 4096  # Sets at a time.


class Totals(NamedTuple):
    """For each set of detectors, the total rate of the mechanisms that fire all of it."""

    rate: np.ndarray
    variance: np.ndarray  # Infinite where the shots say nothing.


class Parities:
    """Counts the shots with odd parity on each subset of each set of detectors."""

    def __init__(self, sets: Lists) -> None:
        self.shots, self._sets = 0, sets
        self._starts = np.concatenate([[0], np.cumsum(1 << sets.sizes())])
        if self._starts[-1] > MAX_COUNTS:
            raise PlayoutError(
                f"Fitting this model takes {self._starts[-1]:,} counts, and the limit is "
                f"{MAX_COUNTS:,}. Use fewer rounds."
            )
        self._odd = np.zeros(self._starts[-1], np.int64)

    def add(self, detections: np.ndarray) -> None:
        padded = np.pad(detections, ((0, -len(detections) % 64), (0, 0)))
        words = np.ascontiguousarray(np.packbits(padded, axis=0).T).view(np.uint64)
        _count(words, self._sets, self._starts, self._odd)
        self.shots += len(detections)

    def totals(self) -> Totals:
        """The estimates, with their variances by the delta method."""
        sizes = self._sets.sizes()
        totals = Totals(np.zeros(len(sizes)), np.zeros(len(sizes)))
        for width in np.unique(sizes).tolist():
            signs, same = hadamard(2**width, float), np.flatnonzero(sizes == width)
            factors = signs[-1] / 2 ** (width - 1)
            for sets in np.split(same, range(_BLOCK, len(same), _BLOCK)):
                means = (
                    1 - 2 * self._odd[self._starts[sets, None] + np.arange(2**width)] / self.shots
                )
                usable = (means > 3 / np.sqrt(self.shots)).all(axis=1)
                means[~usable] = 1
                shares = means @ signs / 2**width  # Of the shots, with each pattern on the set.
                influence = (factors / means) @ signs
                variance = (shares * influence**2).sum(axis=1).clip(0) / self.shots
                totals.rate[sets] = np.log(means) @ factors
                totals.variance[sets] = np.where(usable, variance, np.inf)
        return totals


@kernel()
def _count(words: np.ndarray, sets: Lists, starts: np.ndarray, odd: np.ndarray) -> None:
    """`words` has a row of packed shots for each detector. Subsets are taken in Gray-code order."""
    parity = np.empty(words.shape[1], np.uint64)
    for index in range(len(starts) - 1):
        parity[:] = 0
        for step in range(1, starts[index + 1] - starts[index]):
            changed: int = trailing_zeros(step)  # type: ignore[call-arg]
            row = words[sets.items[sets.starts[index] + changed]]
            total = np.uint64(0)
            for i in range(len(parity)):
                parity[i] ^= row[i]
                total += _ones(parity[i])
            odd[starts[index] + (step ^ step >> 1)] += np.int64(total)


@kernel(inline="always")
def _ones(word: np.uint64) -> np.uint64:
    """The number of set bits. The compiler turns this into one instruction."""
    count = np.uint64(0)
    while word:
        word &= word - np.uint64(1)
        count += np.uint64(1)
    return count
