"""The decoders to compare with: PyMatching, and ldpc's BP+OSD. Each gets the true noise."""

from collections.abc import Callable

import numpy as np

from playout.errors import require
from playout.problems.toric.lattice import Lattice

Predictor = Callable[[np.ndarray], np.ndarray]
"""From syndromes `[shots, checks]` to observable flips `[shots, 4]`."""

_MIN_PROBABILITY = 1e-12  # Neither library accepts a probability of 0.


def matching(lattice: Lattice, p: float, shares: tuple[float, ...], correlated: bool) -> Predictor:
    """Minimum-weight matching, on the model in which Y is decomposed into X and Z."""
    stim = require("stim", "Comparing with matching", "qec")
    pymatching = require("pymatching", "Comparing with matching", "qec")
    x_rate, y_rate, z_rate = _rates(p, shares)
    lines = []
    for qubit, (v0, v1, p0, p1) in enumerate(lattice.checks):
        crossed = [f" L{i}" if qubit in loop else "" for i, loop in enumerate(lattice.loops)]
        x, z = f"D{p0} D{p1}{''.join(crossed[:2])}", f"D{v0} D{v1}{''.join(crossed[2:])}"
        lines += [f"error({x_rate}) {x}", f"error({y_rate}) {z} ^ {x}", f"error({z_rate}) {z}"]
    model = stim.DetectorErrorModel("\n".join(lines))
    graph = pymatching.Matching.from_detector_error_model(model, enable_correlations=correlated)
    return lambda syndromes: graph.decode_batch(syndromes, enable_correlations=correlated)


def bp_osd(lattice: Lattice, p: float, shares: tuple[float, ...]) -> Predictor:
    """BP+OSD (Panteleev and Kalachev, 2021; Roffe et al., 2020), on the undecomposed model."""
    ldpc = require("ldpc", "Comparing with BP+OSD", "qec")
    sparse = require("scipy.sparse", "Comparing with BP+OSD", "qec")
    errors = lattice.single_errors()
    flips = lattice.observables(errors)
    decoder = ldpc.BpOsdDecoder(
        sparse.csr_matrix(lattice.syndromes(errors).T),
        error_channel=_rates(p, shares) * lattice.qubits,
        bp_method="minimum_sum",
        ms_scaling_factor=0.625,
        max_iter=20,
        osd_method="osd_cs",
        osd_order=10,
    )
    return lambda syndromes: (np.array([decoder.decode(s) for s in syndromes]) @ flips) & 1


def _rates(p: float, shares: tuple[float, ...]) -> list[float]:
    return [max(p * share, _MIN_PROBABILITY) for share in shares]
