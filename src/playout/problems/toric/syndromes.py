"""Checks the shape, the values and the parity of syndromes."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from playout.decoding.shots import ShotReader, as_rows, check_bits, shot_name
from playout.errors import PlayoutError
from playout.problems.toric.lattice import MIN_DISTANCE

_MIN_DEFECTS = 40


def as_shots(syndromes: ArrayLike, distance: int) -> np.ndarray:
    """The input as an array `[shots, checks]`, without a copy if it is one already."""
    return as_rows(
        syndromes, 2 * distance**2, f"Distance {distance} takes syndromes", other_distance
    )


def other_distance(checks: int) -> str:
    """A sentence that names the distance with this many checks, if there is one."""
    distance = math.isqrt(max(checks, 0) // 2)
    fits = 2 * distance**2 == checks and distance >= MIN_DISTANCE
    return f" {checks} bits would fit distance {distance}." if fits else ""


def checked_bits(shots: np.ndarray, first: int = 0) -> np.ndarray:
    """The shots as uint8, if each has only bits and even parity. They are numbered from `first`."""
    bits = check_bits(shots, first)
    odd = np.bitwise_xor.reduce(bits.reshape(len(bits), 2, bits.shape[1] // 2), axis=2)
    if odd.any():
        shot, kind = np.argwhere(odd)[0]
        raise PlayoutError(
            f"{shot_name(first + shot)} has odd parity: it fires an odd number of "
            f"{('vertices', 'plaquettes')[kind]}, which no error on a torus does. Check the "
            "distance and the order of the bits; for faulty measurements, use `playout qec`."
        )
    return bits


class SyndromeReader(ShotReader):
    """Reads a file of shots, and knows those of another distance."""

    basis = "the distance"

    def _advice(self, width: int) -> str:
        return other_distance(width)

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        # A `dets` line has no length, so the shots of a smaller distance can parse as this one.
        smaller = list(range(MIN_DISTANCE, math.isqrt(self._detectors // 2)))
        fired = np.zeros(self._detectors, np.int64)
        for bits, truth in super().__iter__():
            if smaller and self.format == "dets":
                fired += bits.sum(axis=0, dtype=np.int64)
                smaller = [d for d in smaller if not fired[2 * d * d :].any() and _even(bits, d)]
            yield bits, truth
        for d in smaller:  # Only if the defects are too many and too widely spread for chance.
            if fired.sum() >= _MIN_DEFECTS and np.count_nonzero(fired) > d * d:
                raise PlayoutError(
                    f"The shots look like those of distance {d}: each has even parity there, and "
                    f"none fires a detector past D{2 * d * d - 1}. Check the distance; if it is "
                    "right, give the shots in the 01 format."
                )


def _even(bits: np.ndarray, distance: int) -> bool:
    """Whether every shot fires an even number of vertices, read at this distance."""
    return not (bits[:, : distance**2].sum(axis=1) % 2).any()
