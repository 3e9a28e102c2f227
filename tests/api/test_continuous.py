"""SAC and TD3, on environments whose true values are known."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from helpers import SMALL, assert_same_weights, interrupting, metrics
from probes import Aim, Steady

import playout
from playout.learning.algorithms.base import Traits
from playout.learning.train.defaults import resolved

QUICK = SMALL | {"batch_size": 32}
BOTH = pytest.mark.parametrize("algo", ["sac", "td3"])


def learn(make, steps, **settings):
    return playout.load(playout.train(make, steps=steps, eval_every=steps, **QUICK | settings))


@BOTH
def test_uneven_bounds_and_a_dimension_with_no_room(algo):
    policy = learn(Aim, 6000, algo=algo, learning_rate=3e-3)
    action = policy.act([0.0])
    assert Aim().action_space.contains(action)
    np.testing.assert_allclose(action, [4, 2, 7], atol=0.3)
    # Warm-up and policy actions are on one scale, or the critics could not know these.
    np.testing.assert_allclose(policy.q_values([0.0], [[4, 2, 7], [2, 1, 7]]), [0, -5], atol=0.7)


@pytest.mark.parametrize(
    "settings",
    [
        {"algo": "td3", "n_step": 1},
        {"algo": "sac", "temperature": 1e-9, "tune_temperature": False, "prioritized": True},
    ],
    ids=str,
)
def test_a_time_limit_is_not_the_end_of_the_world(settings):
    policy = learn(Steady, 3000, gamma=0.9, tau=0.1, learning_rate=0.01, **settings)
    np.testing.assert_allclose(policy.q_values([0.0]), 10, atol=0.15)


def test_the_temperature_holds_the_entropy_at_its_target():
    run = playout.train(Aim, steps=6000, **QUICK | {"learning_rate": 3e-3, "algo": "sac"})
    assert metrics(run, "training")[-1]["entropy"] == pytest.approx(-3, abs=0.5)


@pytest.mark.parametrize("algo", [None, "td3"])
def test_pendulum_is_solved_on_the_defaults(algo):
    run = playout.train("Pendulum-v1", algo, steps=15_000, stop_at=-200, quiet=True)
    assert run.stop_reason == "stop_at"
    assert playout.evaluate(run, 30).mean_return > -250  # Doing nothing gives about -1200.


def test_a_run_stopped_in_mid_episode_ends_as_an_unbroken_one():
    def make():
        return gym.make("Pendulum-v1")

    settings = QUICK | {"steps": 1200, "frames": 2}
    whole = playout.train(make, out="whole", **settings)
    with pytest.raises(playout.Interrupted):
        playout.train(interrupting(make, 910), out="broken", **settings)
    assert not playout.resume("broken", env=make, quiet=True).episodes_restarted
    assert_same_weights(whole, "broken")


def test_actors_learn_box_actions():
    settings = QUICK | {"steps": 6000, "actors": 1, "learning_rate": 3e-3}
    action = playout.load(playout.train(Aim, **settings)).act([0.0])
    np.testing.assert_allclose(action, [4, 2, 7], atol=0.4)


def test_a_plan_teaches_box_actions_offline():
    plan = playout.plan(Aim, samples=3000, episodes=3, quiet=True)
    wanted = playout.load(plan).actions[0]
    policy = playout.load(playout.train(Aim, steps=0, demos=plan, **QUICK))
    np.testing.assert_allclose(policy.act([0.0]), wanted, atol=0.4)


@pytest.mark.parametrize(
    ("env", "settings", "words"),
    [
        (lambda: Aim(spaces.Box(0, np.inf, (3,))), {}, "infinite bound"),
        (lambda: Aim(spaces.Text(4)), {}, r"Text.* is not supported"),
        ("Pendulum-v1", {"algo": "dqn"}, "dqn needs a Discrete.* --algo sac or td3"),
        ("CartPole-v1", {"algo": "td3"}, r"td3 needs a Box.* Discrete\(2\)"),
        ("Pendulum-v1", {"dueling": True}, "dueling is a setting of dqn and qrdqn"),
        ("Pendulum-v1", {"smoothing": 0.1}, "smoothing is a setting of td3"),
    ],
)
def test_what_cannot_work_is_refused_before_there_is_a_folder(env, settings, words, tmp_path):
    with pytest.raises(playout.PlayoutError, match=words):
        playout.train(env, **settings)
    assert list(tmp_path.iterdir()) == []


def test_divergence_leaves_the_last_good_checkpoint():
    with pytest.raises(playout.PlayoutError, match="diverged at step"):
        playout.train(Aim, out="run", **QUICK | {"learning_rate": 1e30})
    assert np.isfinite(playout.load("run").act([0.0])).all()


@pytest.mark.parametrize(
    ("env", "module"), [("LunarLanderContinuous-v3", "Box2D"), ("HalfCheetah-v5", "mujoco")]
)
def test_the_extras(env, module):
    pytest.importorskip(module)
    run = playout.train(env, steps=300, max_episode_steps=30, **QUICK)
    plain = gym.make(env, max_episode_steps=30)
    policy, (observation, _), total, over = playout.load(run), plain.reset(seed=0), 0.0, False
    while not over:
        observation, reward, *ends, _ = plain.step(policy.act(observation))
        total, over = total + reward, any(ends)
    assert playout.evaluate(run, 1).mean_return == pytest.approx(total, rel=1e-5)


def test_the_short_replay_of_small_tasks_grows_with_the_environments():
    small = Traits("Box", numbers=4)
    assert resolved({}, small, "").buffer == 25_000
    assert resolved({"buffer": 900}, small, "").buffer == 900
    # A round of 32 steps, and 3 + 1 rows that each environment holds back.
    assert resolved({"envs": 2000}, small, "").buffer == 16 * (32 + 2000 * 4)
    assert resolved({}, Traits("Box", numbers=23), "").buffer is None


def test_the_smallest_buffer_is_that_of_the_tasks_own_defaults():
    # Four environments, rounds of 32 steps and returns of 3 need 4 * (32 + 4 * (3 + 1)) rows.
    assert playout.train("Pendulum-v1", buffer=192, steps=64, **SMALL).steps == 64
    with pytest.raises(playout.PlayoutError, match="buffer must be at least 192 "):
        playout.train("Pendulum-v1", buffer=191, out="refused")
    assert not Path("refused").exists()
