"""The growth simulator and its Gymnasium environment."""

import gymnasium
import numpy as np
import pytest
from folds import ACIDS, LATTICES, naive_energy, touch
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

import playout
from playout.problems.folding import FoldSimulator
from playout.problems.folding.swarm import completed

EAST, NORTH, SOUTH, WEST = range(4)
SPIRAL = [EAST, EAST, NORTH, NORTH, WEST, WEST, SOUTH, EAST]


@settings(max_examples=40)
@given(st.text(ACIDS, min_size=1, max_size=25), st.sampled_from(LATTICES), st.randoms())
def test_masks_and_returns_match_the_naive_judge(sequence, lattice, random):
    sequence += "A"
    simulator = FoldSimulator(sequence, lattice, "hhpnx")
    now, total, points = simulator.reset(), 0.0, [(0,) * simulator.steps.shape[1]]
    while not now.terminated[0]:
        sites = [tuple(site) for site in (simulator.steps + points[-1]).tolist()]
        assert all(touch(site, points[-1], lattice) for site in sites)
        assert now.masks[0].tolist() == [site not in points for site in sites]
        action = random.choice(np.flatnonzero(now.masks[0]).tolist())
        now = simulator.step(now.states, np.array([action]))
        total, points = total + now.rewards[0], [*points, sites[action]]
    left = len(sequence) - len(points)
    assert total == (-left if left else -naive_energy(sequence, points, lattice, "hhpnx"))


def test_a_chain_that_walls_itself_in_loses_its_gains_and_can_still_be_completed():
    env = gymnasium.make("playout/Folding-v0", sequence="H12")
    env.reset(seed=0)
    steps = [env.step(action) for action in SPIRAL]
    assert [step[2] for step in steps] == [False] * 7 + [True]
    assert sum(step[1] for step in steps) == -3
    lattice = FoldSimulator("H12").protein.lattice
    whole = completed(lattice, np.array(SPIRAL), 12)
    assert whole[:7].tolist() == SPIRAL[:7]
    assert naive_energy("H" * 12, lattice.walk(whole)) == -1


def test_an_illegal_action_is_refused():
    simulator = FoldSimulator("HPPH")
    now = simulator.step(simulator.reset().states, np.array([EAST]))
    with pytest.raises(playout.PlayoutError, match="taken"):
        simulator.step(now.states, np.array([WEST]))
    env = gymnasium.make("playout/Folding-v0", sequence="HPPH")
    env.reset(seed=0)
    before = env.step(EAST)[0]
    after, reward, *_, info = env.step(WEST)
    assert (after == before).all() and reward < 0 and info["refused"]


@pytest.mark.parametrize("lattice", LATTICES)
def test_both_pass_their_conformance_checks(lattice):
    playout.check_simulator(FoldSimulator("(HP)2PH2", lattice))
    env = gymnasium.make("playout.problems.folding:playout/Folding-v0", lattice=lattice)
    check_env(env.unwrapped, skip_render_check=True)
    assert env.reset(seed=0)[1]["action_mask"].all()
