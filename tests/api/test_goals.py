"""`--her`, from the outside."""

import functools
from pathlib import Path

import gymnasium as gym
import pytest
from goal_envs import Bits, Point
from helpers import assert_same_weights, interrupting

import playout
from playout import PlayoutError

pytestmark = pytest.mark.unoptimized
QUICK = {"her": True, "hidden": (64,), "warmup": 200, "eval_episodes": 4, "quiet": True}


def success(run, env):
    return playout.evaluate(run, 40, env=env).info["is_success"]


def test_the_dqn_reaches_a_goal_that_never_varies_and_that_chance_does_not_find():
    assert success(playout.train(Bits, steps=16_000, **QUICK), Bits) >= 0.9


@pytest.mark.parametrize("algo", ["sac", "td3"])
def test_an_actor_reaches_points(algo):
    assert success(playout.train(Point, algo, steps=4000, **QUICK), Point) >= 0.8


def test_it_learns_with_actors():
    env = functools.partial(Bits, 7)
    assert success(playout.train(env, steps=6000, actors=1, **QUICK), env) >= 0.9


def test_a_resumed_run_is_the_unbroken_one():
    settings = QUICK | {"steps": 1200, "n_step": 3, "prioritized": True, "buffer": 600, "frames": 2}
    whole = playout.train(Bits, out="whole", **settings)
    with pytest.raises(playout.Interrupted):
        playout.train(interrupting(Bits, 700), out="parts", **settings)
    assert_same_weights(whole, playout.resume("parts", env=Bits, quiet=True))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"compute_reward": lambda self, a, d, info: info["effort"]}, "looks up 'effort'.*no info"),
        ({"compute_reward": lambda self, a, d, info: a - d}, "one finite number for each pair"),
        ({"compute_reward": property(lambda self: self.absent)}, "needs the env.* compute_reward"),
    ],
)
def test_an_environment_that_cannot_reward_other_goals_is_refused_first(changes, message):
    with pytest.raises(PlayoutError, match=message):
        playout.train(type("Changed", (Bits,), changes), out="run", **QUICK)
    assert not Path("run").exists()


def test_other_refusals():
    with pytest.raises(PlayoutError, match=r"achieved_goal and desired_goal.*Box\(4,\)"):
        playout.train("CartPole-v1", **QUICK)
    with pytest.raises(PlayoutError, match="this is a batched simulator"):
        playout.train(lambda: gym.vector.SyncVectorEnv([Bits] * 2), **QUICK)
    with pytest.raises(PlayoutError, match="her_share has no effect"):
        playout.train(Bits, her_share=0.5)
    with pytest.raises(PlayoutError, match="reward is -2, but compute_reward gives -1"):
        playout.train(lambda: gym.wrappers.TransformReward(Bits(), lambda r: 2 * r), **QUICK)
