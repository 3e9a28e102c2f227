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


def test_a_long_chain_folds_far_lower_with_the_beam_and_resumes_alike(monkeypatch):
    monkeypatch.setattr(beam, "_WORK", 4000)
    monkeypatch.setattr("playout.problems.folding.remc._SWEEP", 1)
    sequence, rounds = "HPPH" * 33, 8
    whole = playout.fold(sequence, steps=300 * rounds, quiet=True).folds[0]
    assert whole.energy == naive_energy(sequence, whole.coordinates) <= -50
    part = playout.fold(sequence, steps=100 * rounds, workers=1, quiet=True)
    assert part.folds[0].energy > -30  # The first search has not ended.
    resumed = playout.resume(part, steps=300 * rounds, quiet=True).folds[0]
    assert resumed.coordinates == whole.coordinates
