"""The lattice and the game, against a naive twin written from the layout's description."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

from playout import PlayoutError
from playout.problems.toric.config import GameConfig
from playout.problems.toric.env import ToricEnv
from playout.problems.toric.lattice import X, Y, Z, join, lattice_of, sample_errors, split


def naive_checks(qubit, d):
    layer, r, c = np.unravel_index(qubit, (2, d, d))
    vertices = [(r, c), (r, c + 1) if layer else (r + 1, c)]
    plaquettes = [(r, c), (r - 1, c) if layer else (r, c - 1)]
    index = [row % d * d + col % d for row, col in vertices + plaquettes]
    return index[:2], [d * d + i for i in index[2:]]


def naive_syndrome(error, d):
    bits = np.zeros(2 * d * d, np.uint8)
    for qubit in np.flatnonzero(error):
        vertices, plaquettes = naive_checks(qubit, d)
        bits[vertices] ^= error[qubit] in (Z, Y)
        bits[plaquettes] ^= error[qubit] in (X, Y)
    return bits


def naive_mask(syndrome, d):
    touched = [syndrome[np.ravel(naive_checks(q, d))].any() for q in range(2 * d * d)]
    return np.repeat(touched, 3)


def test_single_errors_worked_by_hand():
    fired = lattice_of(3).syndromes(lattice_of(3).single_errors())
    assert np.flatnonzero(fired[3 * 0 + 0]).tolist() == [9, 11]  # X on (0, 0, 0)
    assert np.flatnonzero(fired[3 * 6 + 2]).tolist() == [0, 6]  # Z on (0, 2, 0)
    assert np.flatnonzero(fired[3 * 11 + 1]).tolist() == [0, 2, 11, 17]  # Y on (1, 0, 2)


@pytest.mark.parametrize("d", [3, 4, 7])
def test_every_loop_round_the_torus_fails_and_every_stabilizer_succeeds(d):
    lattice = lattice_of(d)
    nothing = np.zeros(lattice.qubits, np.uint8)
    classes = set()
    for i in range(d):
        down, across = np.s_[:, i], np.s_[i, :]
        for pauli, layer, line in [(Z, 0, down), (Z, 1, across), (X, 0, across), (X, 1, down)]:
            loop = np.zeros((2, d, d), np.uint8)
            loop[layer][line] = pauli
            assert not naive_syndrome(loop.ravel(), d).any()
            assert not lattice.succeeded(loop.ravel(), nothing)
            classes.add(tuple(lattice.observables(loop.ravel())))
    assert classes == set(map(tuple, np.eye(4, dtype=int)))
    for check, qubits in enumerate(lattice.support):
        stabilizer = nothing.copy()
        stabilizer[qubits] = X if check < d * d else Z
        assert lattice.succeeded(stabilizer, nothing)
    assert not lattice.succeeded(lattice.single_errors(), nothing).any()


def test_parts():
    x, z = split(np.array([0, X, Y, Z], np.uint8))
    assert (x.tolist(), z.tolist()) == ([0, 1, 1, 0], [0, 0, 1, 1])
    assert join(x, z).tolist() == [0, X, Y, Z]


@settings(max_examples=15)
@given(st.integers(3, 6), st.integers(0, 2**32), st.sampled_from(["steps", "paper"]))
def test_the_game_follows_its_naive_twin(d, seed, reward):
    env = ToricEnv(GameConfig(distance=d, max_steps=4, reward=reward, p_start=0.05), size=3)
    rng, view, clocks = np.random.default_rng(seed), env.reset(seed), np.zeros(3, int)
    for _ in range(12):
        kept = {name: column.copy() for name, column in view.items()}
        actions = np.where(rng.random(3) < 0.7, view["guide"], rng.integers(6 * d * d, size=3))
        step = env.step(actions)
        np.testing.assert_equal(view, kept)
        clocks += 1
        lasts = iter(range(3))
        for e, action in enumerate(actions):
            error, before = view["label"][e].copy(), view["observation"][e]
            np.testing.assert_array_equal(before, naive_syndrome(error, d))
            np.testing.assert_array_equal(view["mask"][e], naive_mask(before, d))
            guide = view["guide"][e]
            assert view["mask"][e, guide] and error[guide // 3] == guide % 3 + 1
            error[action // 3] ^= action % 3 + 1
            after = naive_syndrome(error, d)
            cleared = not after.any()
            paper = 100 if cleared else int(before.sum()) - int(after.sum())
            assert step.reward[e] == (paper if reward == "paper" else -1)
            assert step.terminated[e] == cleared
            assert step.truncated[e] == (not cleared and clocks[e] == 4)
            ended = cleared or clocks[e] == 4
            shown, row = (step.last, next(lasts)) if ended else (step.view, e)
            np.testing.assert_array_equal(shown["label"][row], error)
            np.testing.assert_array_equal(shown["observation"][row], after)
            clocks[e] *= not ended
        view = step.view


def shares_of(errors):
    return np.bincount(errors.ravel(), minlength=4)[1:] / errors.size


@pytest.mark.parametrize("bias", [(1, 1, 1), (0, 1, 0), (1, 0, 4)])
def test_noise_has_the_rates_asked_for(bias):
    config = GameConfig(distance=8, bias=bias, p_start=0.2, p_final=0.2)
    expected = 0.2 * np.array(bias) / sum(bias)
    in_game = ToricEnv(config, 2000).reset(0)["label"]
    sampled = sample_errors(np.random.default_rng(0), 2000, 128, 0.2, config.shares)
    for errors in (in_game, sampled):
        np.testing.assert_allclose(shares_of(errors), expected, rtol=0.03)


@pytest.mark.parametrize(
    ("curriculum", "progress", "mean"),
    [("linear", 0, 0.1), ("linear", 0.25, 0.2), ("linear", 0.9, 0.3), ("random", 1, 0.2)],
)
def test_the_curriculum(curriculum, progress, mean):
    config = GameConfig(distance=12, p_start=0.1, p_final=0.3, ramp=0.5, curriculum=curriculum)
    env = ToricEnv(config, 1000)
    env.set_progress(progress)
    rates = (env.reset(1)["label"] > 0).mean(axis=1)
    assert rates.mean() == pytest.approx(mean, abs=0.006)
    assert (rates.std() > 0.05) == (curriculum == "random")


def test_zero_noise_gives_just_the_minimum_number_of_errors():
    view = ToricEnv(GameConfig(distance=3, p_start=0, p_final=0, min_errors=3), 500).reset(0)
    assert set(np.count_nonzero(view["label"], axis=1)) == {3}
    assert view["observation"].any(axis=1).all()


def test_a_restored_game_goes_on_as_the_first_does():
    one, other = (ToricEnv(GameConfig(distance=4), 5) for _ in range(2))
    view = one.step(one.reset(3)["guide"]).view
    np.testing.assert_equal(other.restore(one.save()), view)
    for _ in range(10):
        step = one.step(view["guide"])
        np.testing.assert_equal(tuple(other.step(view["guide"])), tuple(step))
        view = step.view


@pytest.mark.parametrize("actions", [[-1], [54], [0, 0], [0.5]])
def test_bad_actions_are_refused(actions):
    env = ToricEnv(GameConfig(distance=3), 1)
    env.reset(0)
    with pytest.raises(PlayoutError, match="action"):
        env.step(np.array(actions))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("d", [3, 4])
def test_gymnasium_accepts_it(d):
    name = "playout.problems.toric:playout/ToricCode-v0"
    check_env(gymnasium.make(name, distance=d).unwrapped)
    env = gymnasium.make(name, distance=d, p_start=0, p_final=0, bias=[1, 0, 0], reward="paper")
    syndrome, info = env.reset(seed=0)
    np.testing.assert_array_equal(info["action_mask"], naive_mask(syndrome, d))
    (qubit,) = [q for q in range(2 * d * d) if syndrome[naive_checks(q, d)[1]].all()]
    syndrome, reward, terminated, _, info = env.step(3 * qubit)
    assert (syndrome.sum(), reward, terminated, info["is_success"]) == (0, 100, True, True)
