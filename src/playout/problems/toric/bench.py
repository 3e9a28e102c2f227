"""Success against the error rate, for several decoders on the same shots."""

import math
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from playout.problems.toric import baselines
from playout.problems.toric.lattice import Lattice, join, lattice_of, sample_errors

if TYPE_CHECKING:
    from playout.problems.toric.decoder import Decoder

DECODERS = ("playout", "stepwise", "matching", "correlated", "bposd")
DEFAULT_DECODERS = ("playout", "matching", "correlated", "bposd")

_QUBITS_PER_BLOCK = 2**18

_DecodeFunction = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray | None]]
"""From syndromes to observable flips, and which shots fell back, if the decoder can."""


class Row(NamedTuple):
    """One decoder at one distance and error rate."""

    decoder: str
    distance: int
    p: float
    shots: int
    success: float
    stderr: float
    fallback: float | None  # The share of shots that needed it.
    success_without_fallback: float | None  # Those shots count as failures here.
    microseconds: float  # For a shot, in wall-clock time.


def measure(
    decoder: "Decoder",
    names: Sequence[str],
    p: float,
    shares: tuple[float, ...],
    shots: int,
    seed: int,
    report: Callable[[int], None],
) -> list[Row]:
    """The shots depend only on the seed, the distance and the noise. `report` gets each count."""
    lattice = lattice_of(decoder.distance)
    functions = {name: _decode_function(name, decoder, lattice, p, shares) for name in names}
    warm_up = sample_errors(np.random.default_rng(0), 32, lattice.qubits, 0.3, shares)
    totals = {name: np.zeros(4) for name in names}  # Successes, fallbacks, unaided, seconds.
    for name in {"playout", "stepwise"} & set(names):
        functions[name](lattice.syndromes(warm_up))  # Compiling is no part of a shot's cost.
    rng = np.random.default_rng([seed, lattice.distance, round(p * 10**9)])
    size = _QUBITS_PER_BLOCK // lattice.qubits
    for start in range(0, shots, size):
        errors = sample_errors(rng, min(size, shots - start), lattice.qubits, p, shares)
        syndromes, truth = lattice.syndromes(errors), lattice.observables(errors)
        for name, function in functions.items():
            began = time.perf_counter()
            flips, fallback = function(syndromes)
            seconds = time.perf_counter() - began
            right = (flips == truth).all(axis=1)
            fell_back = np.full(len(right), np.nan) if fallback is None else fallback
            totals[name] += right.sum(), fell_back.sum(), (right * (1 - fell_back)).sum(), seconds
        report(len(errors))
    return [_row(name, lattice.distance, p, shots, totals[name] / shots) for name in names]


def _decode_function(
    name: str, decoder: "Decoder", lattice: Lattice, p: float, shares: tuple[float, ...]
) -> _DecodeFunction:
    def learned(syndromes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, z, fallback = decoder.decode(syndromes, stepwise=name == "stepwise")
        corrections = join(x, z)
        flips = lattice.observables(corrections)
        flips[(lattice.syndromes(corrections) != syndromes).any(axis=1)] = 2  # Never the truth.
        return flips, fallback

    if name in ("playout", "stepwise"):
        return learned
    if name == "bposd":
        predict = baselines.bp_osd(lattice, p, shares)
    else:
        predict = baselines.matching(lattice, p, shares, correlated=name == "correlated")
    return lambda syndromes: (predict(syndromes), None)


def _row(name: str, distance: int, p: float, shots: int, means: np.ndarray) -> Row:
    success, fallback, unaided, seconds = means.tolist()
    if math.isnan(fallback):
        fallback = unaided = None
    stderr = math.sqrt(success * (1 - success) / shots)
    return Row(name, distance, p, shots, success, stderr, fallback, unaided, 1e6 * seconds)


def as_table(rows: Sequence[Row]) -> str:
    lines = [" d  p       decoder     success ± s.e.     fallback  without it   µs a shot"]
    for previous, row in zip([None, *rows], rows, strict=False):
        if previous and (previous.distance, previous.p) != (row.distance, row.p):
            lines.append("")
        fallbacks = ""
        if row.fallback is not None:
            fallbacks = f"{row.fallback:.5f}   {row.success_without_fallback:.5f}"
        lines.append(
            f"{row.distance:2}  {row.p:<6g}  {row.decoder:10}  {row.success:.5f} ± {row.stderr:.5f}"
            f"  {fallbacks:20}{row.microseconds:12,.1f}"
        )
    return "\n".join(lines)
