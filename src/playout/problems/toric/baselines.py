"""The decoders to compare with: PyMatching, and ldpc's BP+OSD. Each gets the true noise."""

from playout.decoding import peers
from playout.decoding.peers import Predictor
from playout.errors import require
from playout.problems.toric.lattice import Lattice

_MIN_PROBABILITY = 1e-12  # Neither library accepts a probability of 0.


def matching(lattice: Lattice, p: float, shares: tuple[float, ...], correlated: bool) -> Predictor:
    """Minimum-weight matching, on the model in which Y is decomposed into X and Z."""
    stim = require("stim", "Comparing with matching", "qec")
    x_rate, y_rate, z_rate = _rates(p, shares)
    lines = []
    for qubit, (v0, v1, p0, p1) in enumerate(lattice.checks):
        crossed = [f" L{i}" if qubit in loop else "" for i, loop in enumerate(lattice.loops)]
        x, z = f"D{p0} D{p1}{''.join(crossed[:2])}", f"D{v0} D{v1}{''.join(crossed[2:])}"
        lines += [f"error({x_rate}) {x}", f"error({y_rate}) {z} ^ {x}", f"error({z_rate}) {z}"]
    return peers.matching(stim.DetectorErrorModel("\n".join(lines)), correlated)


def bp_osd(lattice: Lattice, p: float, shares: tuple[float, ...]) -> Predictor:
    """BP+OSD with min-sum messages, on the undecomposed model."""
    errors, priors = lattice.single_errors(), _rates(p, shares) * lattice.qubits
    checks, flips = lattice.syndromes(errors).T, lattice.observables(errors)
    return peers.bp_osd(checks, priors, flips, "minimum_sum")


def _rates(p: float, shares: tuple[float, ...]) -> list[float]:
    return [max(p * share, _MIN_PROBABILITY) for share in shares]
