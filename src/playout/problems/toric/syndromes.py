"""Checks the shape, the values and the parity of syndromes."""

import math

import numpy as np
from numpy.typing import ArrayLike

from playout.errors import PlayoutError
from playout.problems.toric.lattice import MIN_DISTANCE


def as_shots(syndromes: ArrayLike, distance: int) -> np.ndarray:
    """The input as an array `[shots, checks]`, without a copy if it is one already."""
    checks = 2 * distance**2
    wanted = f"Distance {distance} takes syndromes of shape (shots, {checks})"
    try:
        array = np.asarray(syndromes)
    except ValueError:
        raise PlayoutError(f"{wanted}, and these rows are of different lengths.") from None
    if array.shape == (0,):
        return np.zeros((0, checks), np.uint8)
    if array.ndim != 2 or array.shape[1] != checks:
        remedy = ""
        if array.shape == (checks,):
            remedy = " For one shot, pass syndrome[None]."
        elif array.ndim == 2 and array.shape[1] == -(-checks // 8):
            remedy = " If they are packed eight to a byte, unpack them first."
        elif array.ndim == 2:
            remedy = other_distance(array.shape[1])
        raise PlayoutError(f"{wanted}, not {array.shape}.{remedy}")
    if array.dtype.kind not in "biuf":
        raise PlayoutError(f"Syndromes must be bits, 0 or 1, not values of type {array.dtype}.")
    return array


def other_distance(checks: int) -> str:
    """A sentence that names the distance with this many checks, if there is one."""
    distance = math.isqrt(max(checks, 0) // 2)
    fits = 2 * distance**2 == checks and distance >= MIN_DISTANCE
    return f" {checks} bits would fit distance {distance}." if fits else ""


def checked_bits(shots: np.ndarray, first: int = 0) -> np.ndarray:
    """The shots as uint8, if each has only bits and even parity. They are numbered from `first`."""
    invalid = (shots != 0) & (shots != 1)
    if invalid.any():
        shot, bit = np.argwhere(invalid)[0]
        raise PlayoutError(
            f"{shot_name(first + shot)} has {shots[shot, bit]} at position {bit}, "
            "which is not a bit. Give only 0 and 1."
        )
    bits = np.ascontiguousarray(shots, np.uint8)
    odd = np.bitwise_xor.reduce(bits.reshape(len(bits), 2, bits.shape[1] // 2), axis=2)
    if odd.any():
        shot, kind = np.argwhere(odd)[0]
        raise PlayoutError(
            f"{shot_name(first + shot)} has odd parity: it fires an odd number of "
            f"{('vertices', 'plaquettes')[kind]}, which no error on a torus does. Check the "
            "distance and the order of the bits; faulty measurements cannot be decoded."
        )
    return bits


def shot_name(index: int) -> str:
    return f"Shot {index} (counting from 0)"
