"""The beam search of long chains, against every fold of short ones and a pair-by-pair energy."""

import numpy as np
import pytest
from folds import LATTICES, naive_energy, optimum

import playout
from playout.problems.folding import beam
from playout.problems.folding.protein import Protein


def grown(protein, prefix):
    search = beam.Beam(protein, np.array(prefix), seed=0)
    while not search.done:
        search.grow()
    return search.bonds()


@pytest.mark.parametrize("lattice", LATTICES)
@pytest.mark.parametrize(("sequence", "energy"), [("HPPHPH", "hp"), ("LKADVL", "hhpnx")])
def test_a_wide_beam_finds_the_optimum(sequence, energy, lattice):
    protein = Protein.parse(sequence, lattice, energy, False)
    fold = protein.lattice.walk(grown(protein, [0])).tolist()
    assert naive_energy(sequence, fold, lattice, energy) == optimum(sequence, lattice, energy)


def test_a_prefix_is_kept_and_a_dead_end_gives_no_fold():
    protein = Protein.parse("H12", "square", "hp", False)
    east, north, south, west = range(4)
    assert grown(protein, [north, north, west]).tolist()[:3] == [north, north, west]
    assert grown(protein, [east, east, north, north, west, west, south, east]) is None


@pytest.fixture
def quick(monkeypatch):
    """A round is 8 steps and one more residue, or 8 more in the first search."""
    monkeypatch.setattr(beam, "_WORK", 4000)
    monkeypatch.setattr(beam, "_CYCLE", 2)
    monkeypatch.setattr(beam, "_FRESH_SEARCHES", 1)
    monkeypatch.setattr("playout.problems.folding.remc._SWEEP", 1)


def folded(rounds, **settings):
    return playout.fold("HPPH" * 33, steps=8 * rounds, quiet=True, **settings)


def test_a_long_chain_folds_far_lower_as_soon_as_a_narrow_search_ends(quick):
    before, after = (folded(rounds).folds[0] for rounds in (16, 17))
    assert before.energy > -30
    assert after.energy == naive_energy(after.sequence, after.coordinates) <= -50


@pytest.mark.parametrize("rounds", [10, 200])  # In the narrow search, and in a doubled one.
def test_a_resumed_search_ends_as_an_unbroken_one(quick, rounds):
    resumed = playout.resume(folded(rounds, workers=1), steps=8 * 400, quiet=True)
    assert resumed.folds[0].coordinates == folded(400).folds[0].coordinates


def test_a_run_that_began_without_a_beam_resumes_without_one(quick, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("playout.problems.folding.remc._LONG_CHAIN", 5000)
        part, whole = folded(5), folded(40)
    resumed = playout.resume(part, steps=8 * 40, quiet=True)
    assert resumed.folds[0].coordinates == whole.folds[0].coordinates


def test_the_heuristic_folds_lower_than_the_energy_alone(monkeypatch):
    monkeypatch.setattr(beam, "_WORK", 4000)
    sequence = "".join(np.random.default_rng(0).choice(["H", "P"], 200))
    protein = Protein.parse(sequence, "square", "hp", False)
    guided = protein.energy(protein.lattice.walk(grown(protein, [0])))
    monkeypatch.setattr(beam, "_WEIGHTS", (0, 0))
    monkeypatch.setattr(beam, "_LOOKAHEAD", 0)
    assert guided < protein.energy(protein.lattice.walk(grown(protein, [0])))
