"""The compiled matching, against PyMatching and against sums done the long way."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playout.problems.toric.lattice import X, Z, lattice_of, sample_errors
from playout.problems.toric.matching import descend, likeliest_corrections, minimum_t_join

EVEN = (1 / 3, 1 / 3, 1 / 3)


@settings(max_examples=40)
@given(st.integers(3, 4), st.integers(0, 2**32))
def test_the_join_is_as_light_as_pymatching_finds(d, seed):
    pymatching = pytest.importorskip("pymatching")
    lattice, rng, sites = lattice_of(d), np.random.default_rng(seed), d * d
    incidence = lattice.syndromes(Z * np.eye(2 * sites, dtype=np.uint8))[:, :sites].T
    fired = incidence @ rng.integers(2, size=2 * sites, dtype=np.uint8) % 2
    weights = rng.normal(1, 2, 2 * sites)
    flips = minimum_t_join(fired, weights, lattice.checks[:, :2].copy(), lattice.support[:sites])
    np.testing.assert_array_equal(incidence @ flips % 2, fired)
    best = pymatching.Matching(incidence, weights=weights).decode(fired)
    assert weights @ flips == pytest.approx(weights @ best, abs=1e-4)


@settings(max_examples=20)
@given(st.integers(3, 12), st.integers(0, 2**32), st.sampled_from([0, 5, np.inf, np.nan]))
def test_any_weights_clear_any_syndrome(d, seed, scale):
    lattice, rng = lattice_of(d), np.random.default_rng(seed)
    syndromes = lattice.syndromes(sample_errors(rng, 2, lattice.qubits, 0.75, EVEN))
    logs = -scale * rng.random((2, lattice.qubits, 4))
    corrections = likeliest_corrections(lattice, syndromes, logs, (0, 1, 0))
    np.testing.assert_array_equal(lattice.syndromes(corrections), syndromes)


def test_settling_goes_the_short_way_round_and_counts_what_is_near():
    lattice, r = lattice_of(5), 0.1
    paulis = np.zeros(50, np.uint8)
    paulis[lattice.support[0, :3]] = X
    score = descend(paulis, np.array([1, r, r, r]), lattice.support)
    assert np.flatnonzero(paulis).tolist() == [lattice.support[0, 3]]
    # Its two vertices add two errors each, its two plaquettes three, and the other checks four.
    assert score == pytest.approx(np.log(r * (1 + r**2) ** 2 * (1 + r**3) ** 2 * (1 + r**4) ** 46))
