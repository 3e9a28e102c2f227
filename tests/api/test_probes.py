"""Whole training runs on environments whose true values are known."""

import functools

import numpy as np
import pytest
from gymnasium import spaces
from helpers import SMALL, metrics
from probes import Coin, Constant, Faulty, Forbidden, Match

import playout

pytestmark = pytest.mark.unoptimized


def learn(make, steps=4000, **settings):
    if settings.get("algo") == "qrdqn":
        settings["quantiles"] = 4  # The loss costs their square.
    return playout.load(playout.train(make, steps=steps, eval_every=steps, **SMALL | settings))


@pytest.mark.parametrize(
    "settings",
    [
        {"n_step": 1},
        {"n_step": 3},
        {"n_step": 8},
        {"algo": "qrdqn"},
        {"target": "hard", "target_every": 20, "double": False, "loss": "huber"},
        {"dueling": True, "noisy": True, "prioritized": True, "algo": "qrdqn"},
    ],
    ids=str,
)
def test_a_time_limit_is_not_the_end_of_the_world(settings):
    policy = learn(Constant, 12_000, gamma=0.9, tau=0.1, learning_rate=0.01, **settings)
    np.testing.assert_allclose(policy.q_values([0.0]), 10, atol=0.15)


def test_termination_wins_when_both_flags_are_set():
    policy = learn(lambda: Constant(length=1, terminated=True), gamma=0.9)
    np.testing.assert_allclose(policy.q_values([0.0]), 1, atol=0.02)


@pytest.mark.parametrize("algo", ["dqn", "qrdqn"])
def test_a_random_reward_is_valued_at_its_mean(algo):
    np.testing.assert_allclose(learn(Coin, 8000, algo=algo).q_values([0.0]), 2, atol=0.3)


def box(scale, offset, dtype=np.float64):
    space = spaces.Box(offset - scale, offset + scale, (2,), dtype)
    return space, lambda n: np.array([offset + scale * n, offset], dtype)


SPACES = {
    "Discrete with a start": (spaces.Discrete(3, start=-1), np.int64),
    "tiny Box": box(1e-8, 0),
    "huge Box": box(1e8, 0),
    "distant Box": box(1, 1e5),
    "integer Box": box(1000, 0, np.int32),
    "image": (spaces.Box(0, 255, (4, 4, 3), np.uint8), lambda n: np.full((4, 4, 3), 9 + n, "u1")),
    "MultiDiscrete": (spaces.MultiDiscrete([2, 3], start=[0, -1]), lambda n: np.array([1, n])),
    "MultiBinary": (spaces.MultiBinary(2), lambda n: np.array([n > 0, n < 0], np.int8)),
    "nested": (
        spaces.Dict(a=spaces.Tuple([spaces.Box(0, 1), spaces.Discrete(400)]), b=spaces.Box(0, 1)),
        lambda n: {"b": np.array([0.5]), "a": (np.array([0.1]), 300 + n)},
    ),
}


@pytest.mark.parametrize("name", SPACES)
def test_every_kind_of_observation_on_any_scale(name):
    space, show = SPACES[name]
    policy = learn(lambda: Match(space, show), 2000)
    actions = [policy.act(show(n)) for n in (-1, 0, 1)]
    assert actions == [-1, 0, 1] and all(type(action) is int for action in actions)


@pytest.mark.parametrize("pay", [1e-7, 1e7])
def test_rewards_on_any_scale(pay):
    policy = learn(functools.partial(Match, pay=pay), prioritized=True)
    np.testing.assert_allclose([policy.q_values(n) / pay for n in (-1, 0, 1)], np.eye(3), atol=0.05)


@pytest.mark.parametrize("algo", ["dqn", "qrdqn"])
def test_an_illegal_action_is_never_taken_or_bootstrapped_from(algo):
    policy = learn(Forbidden, 12_000, algo=algo, gamma=1.0, n_step=1, epsilon_end=1.0)
    np.testing.assert_allclose(policy.q_values(0), [1, 1, 101], atol=0.4)
    assert policy.act(0, mask=[1, 1, 1]) == 2
    assert policy.act(0, mask=[0, 1, 0]) == 1
    assert policy.act(1, mask=np.array([True, True, False])) == 1
    with pytest.raises(playout.PlayoutError, match="allows no action"):
        policy.act(0, mask=[0, 0, 0])


@pytest.mark.parametrize(("learn_every", "updates"), [(1, 1), (4, 2), (100, 7)])
def test_periods_mean_the_same_for_any_number_of_environments(learn_every, updates):
    settings = SMALL | {"steps": 600, "learn_every": learn_every, "updates": updates}
    counts = {playout.train(Constant, envs=envs, **settings).updates for envs in (1, 3, 8)}
    assert counts == {400 // learn_every * updates}


def test_a_nan_reward_is_named_and_the_checkpoint_stays_good():
    settings = SMALL | {"envs": 1, "warmup": 10, "learn_every": 10, "checkpoint_every": 50}
    with pytest.raises(playout.PlayoutError, match="step 137: its reward is NaN"):
        playout.train(Faulty, steps=300, out="run", **settings)
    assert np.isfinite(playout.load("run").q_values([0.0])).all()
    assert playout.resume("run", env=lambda: Faulty(at=0), quiet=True).steps == 300
    assert [row["steps"] for row in metrics("run", "training")] == [200, 300]


def test_divergence_stops_the_run_and_saves_no_nan():
    settings = SMALL | {"optimizer": "sgd", "learning_rate": 1e9, "checkpoint_every": 1}
    with pytest.raises(playout.PlayoutError, match="diverged at step 248"):
        playout.train(Constant, steps=1000, out="run", **settings)
    assert np.isfinite(playout.load("run").q_values([0.0])).all()
