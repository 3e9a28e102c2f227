"""A loaded policy in batches, with drawn actions, and pickled."""

import pickle

import equinox as eqx
import gymnasium as gym
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import ROOT, SMALL

import playout

pytestmark = pytest.mark.unoptimized
DATA = ROOT / "tests/data/interrupted"


def observations_of(env, count=20):
    env = gym.make(env)
    return [env.reset(seed=seed)[0] for seed in range(count)]


@pytest.mark.parametrize("name", ["dqn", "qrdqn", "sac", "td3", "coach"])
def test_batches_and_pickles_act_as_single_calls_do(name):
    policy = playout.load(DATA / name)
    seen = observations_of("CartPole-v1" if "dqn" in name else "Pendulum-v1")
    expected = [policy.act(observation) for observation in seen]
    many = np.tile(seen, (10_000, 1))  # So many that they go through JAX.
    np.testing.assert_allclose(policy.act_batch(many)[:20], expected, atol=1e-5)
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(policy)).act_batch(seen), expected, atol=1e-6
    )
    assert policy.act_batch([]).shape == (0, *np.shape(expected[0]))
    with pytest.raises(playout.PlayoutError, match="leading batch axis"):
        policy.act_batch(seen[0])


def test_tuples_frames_and_an_own_network():
    def tiny_network(shape, key):
        return eqx.nn.Sequential([eqx.nn.Lambda(jnp.ravel), eqx.nn.Linear(90, 4, key=key)])

    result = playout.train("Blackjack-v1", frames=2, network=tiny_network, steps=400, **SMALL)
    policy = pickle.loads(pickle.dumps(playout.load(result, network=tiny_network)))
    hands = np.reshape(observations_of("Blackjack-v1"), (10, 2, 3))
    expected = [policy.act(tuple(stack.T)) for stack in hands]
    assert policy.act_batch(tuple(hands.transpose(2, 0, 1))).tolist() == expected


def test_drawn_actions_follow_sacs_distribution():
    policy, observation = playout.load(DATA / "sac"), [1.0, 0.0, 0.5]
    drawn = policy.act_batch([observation] * 4001, deterministic=False)
    assert drawn.std() > 0.2 and np.abs(drawn).max() <= 2
    assert np.median(drawn) == pytest.approx(policy.act(observation)[0], abs=0.08)
    twice = [policy.reset(seed=3) or policy.act(observation, deterministic=False) for _ in "ab"]
    assert twice[0] == twice[1] != policy.act(observation, deterministic=False)
    fixed = playout.load(DATA / "td3")
    assert fixed.act(observation, deterministic=False) == fixed.act(observation)


def test_the_last_policy_of_a_run_of_the_first_release():
    best, last = (playout.load(DATA / "dqn", last=last) for last in (False, True))
    assert (best.q_values([0, 0, 0, 0]) != last.q_values([0, 0, 0, 0])).all()
