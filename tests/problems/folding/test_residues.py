"""The environment of residue agents, against a naive twin."""

import numpy as np
from folds import ACIDS, LATTICES, naive_energy, own_energies, touch
from hypothesis import given, settings
from hypothesis import strategies as st

from playout.problems.folding.config import AgentsConfig
from playout.problems.folding.protein import Protein
from playout.problems.folding.residues import PER_ACTION, REACH, STAY, SURROUNDINGS, ResidueEnv
from playout.problems.folding.solver import BestFold

CHAINS = st.text(ACIDS, min_size=1, max_size=24).map("A".__add__)


def make(sequence, lattice, chains=2, **settings):
    protein = Protein.parse(sequence, lattice, "hhpnx", False)
    return protein, ResidueEnv(protein, AgentsConfig(**settings), chains, BestFold(len(protein)))


def random_actions(view, rng):
    return (rng.random(view["mask"].shape) * view["mask"]).argmax(axis=1)


def folds(protein, envs):
    return [protein.lattice.walk(bonds).tolist() for bonds in envs.bonds()]


@settings(max_examples=30)
@given(CHAINS, st.sampled_from(LATTICES), st.sampled_from([0, 0.5, 1]))
def test_simultaneous_moves_keep_the_chain_and_pay_each_its_stake(sequence, lattice, sharing):
    protein, envs = make(sequence, lattice, sharing=sharing)
    view, rng, n = envs.reset(0), np.random.default_rng(0), len(sequence)

    def stakes():
        owns = [own_energies(sequence, fold, lattice, "hhpnx") for fold in folds(protein, envs)]
        assert envs.energies.tolist() == [sum(own) // 2 for own in owns]
        return np.array([
            own[i] + sharing * sum(own[j] for j in range(n) if 0 < abs(i - j) <= REACH)
            for own in owns for i in range(n)
        ]) / ((1 + sharing) * protein.unit)  # fmt: skip

    for _ in range(8):
        before, actions = stakes(), random_actions(view, rng)
        view, reward, *_ = envs.step(actions)
        np.testing.assert_allclose(reward, before - stakes(), atol=1e-9)

    seen = view["observation"][:, SURROUNDINGS:].reshape(2, n, -1, PER_ACTION)[..., -1]
    for chain, fold in enumerate(folds(protein, envs)):
        for i in range(n):
            near = [actions[chain * n + j] for j in range(n) if touch(fold[i], fold[j], lattice)]
            expected = np.bincount(near, minlength=envs.actions) / len(near)
            np.testing.assert_allclose(seen[chain, i], expected, atol=1e-3)


@settings(max_examples=20)
@given(CHAINS, st.sampled_from(LATTICES))
def test_a_lone_move_is_made_if_the_mask_allows_it_and_gains_what_was_shown(sequence, lattice):
    protein, envs = make(sequence, lattice, chains=1)
    view, rng = envs.reset(1), np.random.default_rng(1)
    for _ in range(25):
        actions, i = np.full(envs.size, STAY), rng.integers(envs.size)
        actions[i] = rng.integers(1, envs.actions)
        legal, gain = view["mask"][i, actions[i]], envs.gains[i, actions[i]]
        energy, made = envs.energies[0], envs.moves_made[0]
        view = envs.step(actions).view
        assert envs.moves_made[0] - made == legal
        assert energy - naive_energy(sequence, folds(protein, envs)[0], lattice, "hhpnx") == gain


def test_of_two_moves_in_conflict_the_first_in_the_rounds_order_is_made():
    protein, envs = make("ASSA", "square", chains=1)
    east, north, south = 0, 1, 2
    swing_first, swing_third = 1 + north, 1 + south  # The third would pull the first along.
    actions = np.array([swing_first, STAY, swing_third, STAY])
    results = []
    for played in (0, 1):
        state = {"seed": 0, "episodes": 0, "round": played, "last": np.zeros(4, int)}
        envs.restore(state | {"bonds": np.full((1, 3), east)})
        envs.step(actions)
        results += folds(protein, envs)
    assert results == [[[0, 0], [0, -1], [1, -1], [2, -1]], [[0, 0], [0, -1], [1, -1], [1, 0]]]


def test_the_mean_action_can_be_hidden_and_episodes_start_afresh():
    _, envs = make("AVLKDAVL", "cubic", mean_action=False, rounds=3)
    view, rng = envs.reset(0), np.random.default_rng(0)
    starts = envs.bonds()
    for played in (1, 2, 3):
        step = envs.step(random_actions(view, rng))
        view = step.view
        assert not view["observation"][:, SURROUNDINGS + PER_ACTION - 1 :: PER_ACTION].any()
        assert step.truncated.all() == (step.last is not None) == (played == 3)
    assert (envs.bonds() != starts).any()
