"""Lattices, energies and the compiled moves, against naive twins and folds worked by hand."""

import collections
import math

import numpy as np
import pytest
from folds import ACIDS, LATTICES, every_fold, naive_energy, optimum
from hypothesis import given, settings
from hypothesis import strategies as st

from playout import PlayoutError
from playout.problems.folding import moves
from playout.problems.folding.chain import bonds_of, lay_out, new_chains
from playout.problems.folding.protein import Protein

SQUARE = [(0, 0), (1, 0), (1, 1), (0, 1)]
MODELS = st.tuples(st.sampled_from(LATTICES), st.sampled_from(["hp", "hhpnx"]))


def chain_at(protein, points):
    steps = protein.lattice.steps.tolist()
    (chain,) = new_chains(protein, 1)
    lay_out(chain, np.array([steps.index(step) for step in np.diff(points, axis=0).tolist()], int))
    return chain


def crowded(chain):
    """The chain with a table so small that many residues share each slot."""
    return chain._replace(heads=np.zeros(8, np.uint16))


def test_neighbours():
    counts = [len(Protein.parse("H", name, "hp", False).lattice.steps) for name in LATTICES]
    assert counts == [4, 6, 12]


@pytest.mark.parametrize(
    ("ends", "hp", "hhpnx"),
    [("AV", -1, 2), ("AL", -1, -4), ("GW", -1, -3), ("RK", 0, 1), ("DE", 0, 1), ("KD", 0, -1),
     ("CC", 0, 0), ("LD", 0, 0)],
)  # fmt: skip
def test_the_energy_of_one_contact(ends, hp, hhpnx):
    sequence = f"{ends[0]}SS{ends[1]}"
    found = [Protein.parse(sequence, "square", e, False).energy(SQUARE) for e in ("hp", "hhpnx")]
    assert found == [hp, hhpnx]


@pytest.mark.parametrize(
    ("points", "words"),
    [([(0, 0), (1, 0), (2, 1), (2, 2)], "broken after residue 2"),
     ([(0, 0), (1, 0), (0, 0), (0, 1)], "one site"), (SQUARE[:3], "4 rows")],
)  # fmt: skip
def test_an_invalid_fold_has_no_energy(points, words):
    with pytest.raises(PlayoutError, match=words):
        Protein.parse("HPPH", "square", "hp", False).energy(points)


@settings(max_examples=30)
@given(st.text("ALKDS", min_size=1, max_size=5), MODELS)
def test_no_fold_is_below_the_bound(sequence, model):
    assert Protein.parse(sequence, *model, True).bound() <= optimum(sequence, *model)


@given(st.text(ACIDS, min_size=1, max_size=30), MODELS, st.floats(0, 3), st.booleans())
def test_random_moves_keep_the_chain_valid_and_its_energy_true(sequence, model, beta, small):
    sequence += "A"
    protein, rng = Protein.parse(sequence, *model, True), np.random.default_rng(len(sequence))
    (chain,) = new_chains(protein, 1)
    chain = crowded(chain) if small else chain
    lay_out(chain, protein.lattice.directed_walk(len(protein), rng))

    def judged(sites=None):
        return naive_energy(sequence, protein.lattice.walk(bonds_of(chain, sites)), *model)

    energy, record, best = judged(), 10**6, chain.sites[:-1].copy()
    for seed in range(4):
        energy, record = moves.metropolis(chain, energy, beta, 300, seed, record, best)
        assert energy == judged() == protein.energy(protein.lattice.walk(bonds_of(chain)))
    assert record == judged(best) <= energy


@pytest.mark.parametrize(("lattice", "length"), [("square", 7), ("cubic", 5), ("fcc", 4)])
def test_the_moves_reach_every_fold(lattice, length):
    protein = Protein.parse("P" * length, lattice, "hp", False)
    folds = every_fold(length, lattice)
    chain, seen, spare = chain_at(protein, folds[0]), set(), np.zeros(length, np.int64)
    for seed in range(25_000):
        moves.metropolis(chain, 0, 0.0, 20, seed, 0, spare)
        seen.add(bonds_of(chain).tobytes())
    assert len(seen) == len(folds) * len(protein.lattice.steps)


def test_a_temperature_weighs_folds_by_boltzmanns_factor():
    protein, counts = Protein.parse("HPPH", "square", "hp", False), collections.Counter()
    chain, spare = chain_at(protein, SQUARE), np.zeros(4, np.int64)
    energy = -1
    for beta in (0.0, 1.5):
        for seed in range(10_000):
            energy, _ = moves.metropolis(chain, energy, beta, 60, seed, -1, spare)
            counts[beta, energy] += 1
    odds = [counts[beta, -1] / counts[beta, 0] for beta in (0.0, 1.5)]
    assert odds[1] / odds[0] == pytest.approx(math.exp(1.5), rel=0.15)


def moved(lattice, points, residue, side, step):
    """The fold after one residue's move, with a residue that stood still back in its place."""
    protein, n = Protein.parse("H" * len(points), lattice, "hp", False), len(points)
    chain, actions, steps = chain_at(protein, points), np.zeros(n, np.int64), protein.lattice.steps
    actions[residue] = 1 + steps.tolist().index(list(step)) + len(steps) * (side > 0)
    moves.apply_moves(chain, actions, 0, np.zeros(n, bool))
    after, anchor = protein.lattice.walk(bonds_of(chain)), residue - side
    return list(map(tuple, (after - after[anchor] + points[anchor]).tolist()))


def test_moves_worked_by_hand():
    line = [(x, 0) for x in range(5)]
    assert moved("square", line, 4, 1, (0, 1)) == [*line[:4], (3, 1)]
    assert moved("square", SQUARE[:3], 1, 1, (0, 1)) == [(0, 0), (0, 1), (1, 1)]
    assert moved("square", line, 3, -1, (0, 1)) == [(2, 0), (3, 0), (3, 1), (4, 1), (4, 0)]
    assert moved("square", line, 3, -1, (1, 0)) == line  # Out of its follower's reach.
    bracket = [(0, 0, 0), (0, 1, 0), (1, 1, 0), (1, 0, 0)]
    assert moved("cubic", bracket, 1, 1, (0, 0, 1)) == [(0, 0, 0), (0, 0, 1), (1, 0, 1), (1, 0, 0)]
    rod = [(x, x, 0) for x in range(4)]
    assert moved("fcc", rod, 1, 1, (1, 0, 1)) == [rod[0], (1, 0, 1), rod[1], rod[2]]


def test_memory_follows_the_chains_length():
    def size(length):
        (chain,) = new_chains(Protein.parse(f"H{length}", "fcc", "hp", False), 1)
        return sum(np.asarray(part).nbytes for part in chain)

    assert size(4096) <= 8.1 * size(512) and size(4096) < 250 * 4096
