"""Training on images, on stacks of frames, and on Atari."""

import itertools
import json
import tomllib

import gymnasium as gym
import numpy as np
import pytest
from helpers import SMALL, metrics
from probes import Constant, Recall, Spot
from safetensors.numpy import load_file

import playout
from playout.learning.algorithms.base import Traits
from playout.learning.train.defaults import resolved
from playout.replay.buffer import Replay

QUICK = SMALL | {"steps": 1500, "batch_size": 8, "learning_rate": 2e-3}


@pytest.mark.parametrize(
    ("algo", "shape", "dtype"),
    [("dqn", (3, 20, 25), np.uint8), ("qrdqn", (67, 65), np.uint8), ("sac", (17, 20, 3), "f4")],
)
def test_one_pixel_in_any_corner_is_seen(algo, shape, dtype):
    env = Spot(shape, algo == "sac", dtype)
    settings = QUICK | {"steps": 5000} if env.box else QUICK  # The critics have to learn first.
    policy = playout.load(playout.train(lambda: Spot(shape, env.box, dtype), algo, **settings))
    actions = np.ravel([policy.act(env.picture(side)) for side in (0, 1)])
    np.testing.assert_allclose(actions, [-1, 1] if env.box else [0, 1], atol=0.35)


def test_the_motion_encoder_learns_and_exports():
    onnxruntime = pytest.importorskip("onnxruntime")
    env = Spot((20, 25), False, np.uint8)
    settings = QUICK | {"encoder": "motion", "frames": 2}
    run = playout.train(lambda: Spot((20, 25), False, np.uint8), **settings)
    stacks = np.array([[env.picture(side)] * 2 for side in (0, 1)])
    session = onnxruntime.InferenceSession(playout.export(run, "policy.onnx"))
    exported = session.run(None, {session.get_inputs()[0].name: stacks})[0]
    assert exported.tolist() == playout.load(run).act_batch(stacks).tolist() == [0, 1]


def test_the_motion_encoder_needs_several_frames():
    with pytest.raises(playout.PlayoutError, match="--frames 2 or more"):
        playout.train(Spot, encoder="motion")


def test_shifts_teach_places_that_the_environment_never_shows():
    class Dot(Spot):
        def picture(self, side, down=0, right=0):
            picture = np.zeros((20, 25), np.uint8)
            picture[9 + down, 6 + 12 * side + right] = 255
            return picture

    env, errors = Dot((20, 25)), []
    for shift in (0, 1):
        settings = QUICK | {"shift": shift, "normalize_observations": False, "steps": 3000}
        policy = playout.load(playout.train(lambda: Dot((20, 25)), **settings))
        places = itertools.product((0, 1), (-1, 0, 1), (-1, 0, 1))
        gaps = [policy.q_values(env.picture(*place)) - np.eye(2)[place[0]] for place in places]
        errors.append(np.abs(gaps).max())
    assert errors[1] < 0.1 < 0.4 < errors[0]


def test_shifts_are_for_convolutions():
    with pytest.raises(playout.PlayoutError, match="shift needs images"):
        playout.train(Spot, encoder="flat", shift=1)
    atari, dqn = Traits(images=True, atari=True), {"algo": "dqn"}
    assert resolved(dqn, atari, "").shift == 1
    assert resolved(dqn | {"encoder": "flat"}, atari, "").shift == 0
    assert resolved(dqn, atari._replace(own_network=True), "").shift == 0
    assert resolved(dqn, Traits(images=True), "").shift == 0


def test_stacked_frames_give_a_memory():
    policy = playout.load(playout.train(Recall, frames=3, steps=3000, **SMALL))
    for sign in (0, 1):
        frames = [[2.0 * sign - 1], [0.0], [0.0]]
        assert policy.act(frames) == sign
        policy.reset()
        assert [policy.act(frame) for frame in frames][-1] == sign
        policy.reset()
        for frame in frames[:2]:
            policy.act(frame)
        so_far = policy.q_values([frames[0], *frames[:2]])
        np.testing.assert_array_equal(policy.q_values(frames[1]), so_far)
    with pytest.raises(playout.PlayoutError, match="or a stack of 3"):
        policy.act(np.zeros((2, 1)))


def test_a_stack_of_dicts_is_as_gymnasium_makes_it():
    def make():
        env = gym.wrappers.TimeAwareObservation(gym.make("CartPole-v1"), flatten=False)
        return gym.wrappers.FilterObservation(env, ["obs", "time"])

    policy = playout.load(playout.train(make, frames=2, steps=8, **SMALL))
    single, stacked = make(), gym.wrappers.FrameStackObservation(make(), 2)
    stacked.reset(seed=0)
    policy.act(single.reset(seed=0)[0])
    wanted = policy.q_values(single.step(1)[0])
    np.testing.assert_array_equal(policy.q_values(stacked.step(1)[0]), wanted)


def test_a_map_of_zeros_and_ones_is_not_averaged_away():
    class Map(Spot):
        def __init__(self):
            super().__init__()
            self.observation_space = gym.spaces.Box(0, 1, (64, 64), np.uint8)

        def picture(self, side):
            return super().picture(side) // 250

    policy = playout.load(playout.train(Map, **QUICK))
    assert [policy.act(Map().picture(side)) for side in (0, 1)] == [0, 1]


@pytest.mark.parametrize(
    "setting",
    [{"frame_skip": 2}, {"noops": 0}, {"encoder": "nature"}, {"quantiles": 5}, {"shift": 1}],
    ids=str,
)
def test_a_setting_that_would_do_nothing_is_refused(setting):
    with pytest.raises(playout.PlayoutError, match="Leave"):
        playout.train("CartPole-v1", **setting)


def test_clipped_rewards_are_learned_and_whole_ones_reported():
    settings = SMALL | {"steps": 3000, "clip_rewards": True}
    run = playout.train(lambda: Constant(1, terminated=True, reward=25.0), **settings)
    assert run.best_return == metrics(run, "training")[-1]["return"] == 25
    np.testing.assert_allclose(playout.load(run).q_values([0.0]), 1, atol=0.05)


def test_atari_from_a_plan_to_a_policy_that_reads_raw_screens(tmp_path):
    pytest.importorskip("ale_py")
    pytest.importorskip("cv2")
    plan = playout.plan("ALE/Pong-v5", samples=3000, quiet=True)
    settings = {"steps": 128, "pretrain_updates": 8, "max_episode_steps": 40, "eval_episodes": 1}
    playout.train("ALE/Pong-v5", demos=plan, out="run", envs=2, quiet=True, **settings)
    config = tomllib.loads((tmp_path / "run/config.toml").read_text())
    assert (config["algo"], config["frames"], config["clip_rewards"]) == ("dqn", 4, True)
    assert json.loads((tmp_path / "run/run.json").read_text())["spec"]["observation"] == {
        "type": "Box",
        "shape": [84, 84],
        "dtype": "uint8",
    }
    (chunk,) = (tmp_path / "run/checkpoints").glob("replay-*")
    frames = load_file(chunk)["observation"]
    assert frames.dtype == np.uint8 and 128 <= len(frames) <= 128 + 2 * 2  # Each frame once.

    policy, raw = playout.load("run"), gym.make("ALE/Pong-v5", frameskip=1)
    env = gym.wrappers.FrameStackObservation(gym.wrappers.AtariPreprocessing(raw, noop_max=0), 4)
    stack, screen = env.reset(seed=0)[0], raw.reset(seed=0)[0]
    np.testing.assert_allclose(policy.q_values(screen), policy.q_values(stack), atol=0.05)
    assert raw.action_space.contains(policy.act(screen))


def test_a_replay_that_cannot_fit_is_refused_with_its_size():
    pytest.importorskip("ale_py")
    with pytest.raises(playout.PlayoutError, match=r"1,000,000,000 rows takes 7,076\.0 GB"):
        playout.train("ALE/Pong-v5", encoder="nature", buffer=10**9, envs=1)


def test_a_lost_life_ends_the_learned_episode_but_not_the_game(monkeypatch):
    pytest.importorskip("ale_py")
    blocks, add = [], Replay.add
    monkeypatch.setattr(
        Replay, "add", lambda self, b, *more: blocks.append(b) or add(self, b, *more)
    )
    run = playout.train("ALE/Breakout-v5", steps=1024, envs=2, n_step=1, eval=False, quiet=True)
    games = metrics(run, "training")[-1]["episodes"]
    ends = sum(np.count_nonzero(block.discount == 0) for block in blocks)
    assert games >= 2 and 5 * games <= ends <= 5 * games + 2 * 4  # A game has five lives.
