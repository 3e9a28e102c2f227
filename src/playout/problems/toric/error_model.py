"""Finds a toric code in a Stim detector error model, or says why there is none."""

import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from playout.decoding.models import errors_of, model_of, naming, read_source
from playout.errors import PlayoutError
from playout.problems.toric.lattice import MAX_DISTANCE, MIN_DISTANCE, OBSERVABLES, lattice_of

if TYPE_CHECKING:
    import stim

MAX_OBSERVABLES = 64


class Layout(NamedTuple):
    """How a model's detectors and observables lie on the lattice."""

    distance: int
    detectors: np.ndarray  # [checks]: the detector of each check
    readout: np.ndarray  # [4 + checks, observables]: each as a parity of logical bits and checks

    def flips(self, syndromes: np.ndarray, corrections: np.ndarray) -> np.ndarray:
        """The model's observables that corrections of these syndromes flip."""
        bits = np.hstack([lattice_of(self.distance).observables(corrections), syndromes])
        used = self.readout.any(axis=1)
        return (bits[:, used] @ self.readout[used]) & 1  # uint8 wraps round, which keeps parity.


def standard_layout(distance: int) -> Layout:
    """The layout of the circuit that `circuit_text` writes."""
    checks = lattice_of(distance).qubits
    readout = np.eye(OBSERVABLES + checks, OBSERVABLES, dtype=np.uint8)
    return Layout(distance, np.arange(checks), readout)


def read_layout(name: str) -> Layout:
    """The layout of a file that holds a detector error model or a circuit."""
    source = read_source(name)
    _distance(source.num_detectors)  # Refuse another code before a circuit's slow analysis.
    return layout_of(naming(name, lambda: model_of(source)))


def layout_of(model: "stim.DetectorErrorModel") -> Layout:
    """The lattice comes from the detectors' coordinates, and the rest from the mechanisms."""
    distance = _distance(model_of(model).num_detectors)
    if model.num_observables > MAX_OBSERVABLES:
        raise _not_toric(f"it is over the limit of {MAX_OBSERVABLES} observables")
    effects = {
        (frozenset(detectors), sum(1 << index for index in observables))
        for p, detectors, observables in errors_of(model)
        if p > 0 and (detectors or observables)
    }
    mechanisms = sorted(effects, key=lambda m: sorted(m[0]))
    mismatches = []
    for detectors in _placements(model.get_detector_coordinates(), distance):
        known = _single_errors(distance, detectors)
        unknown = [fired for fired, _ in mechanisms if fired not in known]
        if not unknown:
            equations = [(known[fired], flipped) for fired, flipped in mechanisms]
            readout = _solve(equations, OBSERVABLES + len(detectors), model.num_observables)
            return Layout(distance, detectors, readout)
        mismatches.append(unknown)
    if not mismatches:
        raise _not_toric(
            "its detectors' coordinates are no square grid of vertices and plaquettes, either as "
            "a checkerboard (x, y) or as (row, column, kind)"
        )
    fired = " ".join(f"D{index}" for index in sorted(min(mismatches, key=len)[0])[:8])
    raise _not_toric(f"an error fires {fired or 'no detector'}, which no error on one qubit does")


def _not_toric(reason: str) -> PlayoutError:
    return PlayoutError(
        f"The error model is not a toric code with perfect measurements: {reason}. "
        "`playout qec` decodes any model, and `playout toric circuit` writes one that fits here."
    )


def _distance(detectors: int) -> int:
    distance = math.isqrt(detectors // 2)
    if 2 * distance**2 != detectors or not MIN_DISTANCE <= distance <= MAX_DISTANCE:
        raise _not_toric(
            f"it has {detectors:,} detectors, not 2d² for a distance d from {MIN_DISTANCE} "
            f"to {MAX_DISTANCE}"
        )
    return distance


def _placements(coordinates: dict[int, list[float]], d: int) -> Iterator[np.ndarray]:
    """Each way to read the coordinates as a lattice, as the detector of each check."""
    rows = [coordinates[index] for index in range(2 * d * d)]
    if len(set(map(len, rows))) > 1:
        return
    ranks = [np.unique(column, return_inverse=True)[1] for column in np.array(rows).T]
    kinds, coarse, fine = ([r for r in ranks if r.max() + 1 == count] for count in (2, d, 2 * d))
    readings = []
    if len(fine) == 2:
        x, y = fine
        if (x[0] + y[0]) % 2:  # The checks are on the board's other colour.
            x = (x + 1) % (2 * d)
        if not ((x + y) % 2).any():
            readings.append((y % 2, y // 2, x // 2))
    elif len(coarse) == 2 and kinds:
        kind, (row, col) = kinds[0], coarse
        for down, right in itertools.product((0, -1), repeat=2):  # Which corner names a plaquette.
            readings.append((kind, (row + down * kind) % d, (col + right * kind) % d))
    for kind, row, col in readings:
        checks = (kind * d + row) * d + col
        if len(set(checks)) == len(checks):
            yield np.argsort(checks)


def _single_errors(distance: int, detectors: np.ndarray) -> dict[frozenset[int], int]:
    """From the detectors that an error fires, to a bit mask of its logical bits and checks."""
    lattice = lattice_of(distance)
    loops = [set(loop) for loop in lattice.loops.tolist()]
    known = {}
    for qubit, checks in enumerate(lattice.checks.tolist()):
        for fired, crossed in ((checks[2:], (0, 1)), (checks, range(4)), (checks[:2], (2, 3))):
            mask = sum(1 << i for i in crossed if qubit in loops[i])
            mask += sum(1 << (OBSERVABLES + check) for check in fired)
            known[frozenset(detectors[fired].tolist())] = mask
    return known


def _solve(equations: list[tuple[int, int]], unknowns: int, observables: int) -> np.ndarray:
    """A matrix over GF(2) that maps each equation's first mask to its second."""
    pivots: dict[int, tuple[int, int]] = {}
    for mask, flipped in equations:
        while (top := mask.bit_length() - 1) in pivots:
            mask, flipped = mask ^ pivots[top][0], flipped ^ pivots[top][1]
        if mask:
            pivots[top] = mask, flipped
        elif flipped:
            raise _not_toric(f"L{flipped.bit_length() - 1} is not a logical operator of the code")
    readout = np.zeros((unknowns, observables), np.uint8)
    for observable in range(observables):
        chosen = 0
        for top, (mask, flipped) in sorted(pivots.items()):
            if ((mask & chosen).bit_count() ^ flipped >> observable) & 1:
                chosen |= 1 << top
                readout[top, observable] = 1
    return readout
