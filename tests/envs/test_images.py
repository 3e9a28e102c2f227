"""Images and Atari, against Gymnasium's own wrappers and OpenCV."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from playout.envs.adapter import GymBatch
from playout.envs.atari import AtariPixels, from_screen
from playout.envs.images import area_matrix, image_of
from playout.envs.make import env_factory
from playout.envs.spaces import ObservationCodec, describe
from playout.replay.blocks import Recorder, transitions
from playout.replay.buffer import Replay, layout_for


@pytest.mark.parametrize(
    ("shape", "dtype", "image"),
    [
        ((96, 64, 3), "uint8", (96, 64, 3, False)),
        ((3, 96, 64), "float32", (96, 64, 3, True)),
        ((4, 84, 84), "uint8", (84, 84, 4, True)),
        ((4, 32, 48, 3), "uint8", (32, 48, 3, False)),
        ((210, 160), "uint8", (210, 160, 1, False)),
        ((100, 20), "float32", None),
        ((7, 7, 3), "uint8", None),
        ((128,), "uint8", None),
    ],
)
def test_which_boxes_are_images(shape, dtype, image):
    assert image_of({"type": "Box", "shape": list(shape), "dtype": dtype}) == image


@given(st.integers(63, 130), st.integers(63, 130), st.booleans(), st.integers(0, 99))
def test_shrinking_averages_each_square(height, width, first, seed):
    picture = np.random.default_rng(seed).integers(256, size=(height, width, 3), dtype=np.uint8)
    given = picture.transpose(2, 0, 1) if first else picture
    codec = ObservationCodec(describe(spaces.Box(0, 255, given.shape, np.uint8)), shrink=True)
    side = round(min(height, width) / 42)
    padded = np.pad(picture, [(0, -height % side), (0, -width % side), (0, 0)], "edge")
    wanted = padded.reshape(len(padded) // side, side, -1, side, 3).mean(axis=(1, 3))
    row = codec.encode([given])[0]
    assert row.dtype == np.uint8
    np.testing.assert_allclose(
        row, (wanted.transpose(2, 0, 1) if first else wanted).ravel(), atol=0.5
    )


def test_resizing_is_opencvs():
    cv2 = pytest.importorskip("cv2")
    picture = np.random.default_rng(0).uniform(0, 255, (96, 100)).astype(np.float32)
    small = area_matrix(picture.shape[0], 40) @ picture @ area_matrix(picture.shape[1], 64).T
    wanted = cv2.resize(picture, (64, 40), interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(small, wanted, atol=0.01)


def game(name="ALE/Breakout-v5", **options):
    pytest.importorskip("ale_py")
    return env_factory(name, {"repeat_action_probability": 0.0} | options)()


def test_atari_is_prepared_as_gymnasium_prepares_it():
    pytest.importorskip("cv2")
    ours = AtariPixels(game(), None, 0)
    theirs = gym.wrappers.AtariPreprocessing(game(frameskip=1), noop_max=0)
    np.testing.assert_allclose(ours.reset(seed=1)[0], theirs.reset(seed=1)[0], atol=1)
    rng, over, lives = np.random.default_rng(0), False, set()
    while not over:
        action = rng.integers(4)
        mine, other = ours.step(action), theirs.step(action)
        assert mine[1:4] == other[1:4]
        over = mine[2]
        lives.add(other[4]["lives"])
        if not over:  # There, Gymnasium shows a stale frame.
            np.testing.assert_allclose(mine[0].astype(int), other[0], atol=1)
    assert lives == set(range(6))


def test_a_game_in_which_nothing_happens_is_cut_off():
    env = AtariPixels(game("BreakoutNoFrameskip-v4"), None, 0, patience=400)
    env.reset(seed=0)
    assert [env.step(0)[2:4] for _ in range(100)] == [(False, False)] * 99 + [(False, True)]
    env.reset()
    served = [env.step(1)[2:4] for _ in range(110)]  # Each ball is lost within 400 frames.
    assert not np.any(served)


def test_a_raw_screen_is_prepared_alike():
    env = AtariPixels(game(), 1, 30)
    env.reset(seed=0)
    shown = env.step(1)[0]
    np.testing.assert_allclose(from_screen(env.unwrapped.ale.getScreenRGB()), shown, atol=1)


def test_acting_replay_and_first_priorities_see_the_same_stacks():
    envs = GymBatch(env_factory("CartPole-v1", {}), 3, 7, frames=4)
    judge = gym.wrappers.FrameStackObservation(gym.make("CartPole-v1", max_episode_steps=7), 4)
    view, stack = envs.start([5, 6, 7]), judge.reset(seed=5)[0]
    recorder, stacks = Recorder(view, 2, 0.9), {}
    replay = Replay(layout_for(view, np.zeros(1, np.int32), 4), 400, frames=4)
    for t in range(40):
        np.testing.assert_array_equal(view["history"][0], stack)
        stacks |= {history[-1].tobytes(): history for history in view["history"]}
        actions = np.full(3, t % 2, np.int32)
        step = envs.step(actions)
        stacks |= {h[-1].tobytes(): h for h in (step.last or step.view)["history"]}
        stacks |= {h[-1].tobytes(): h for h in step.view["history"]}
        recorder.record(actions, *step)
        view, (stack, _, *ends, _) = step.view, judge.step(t % 2)
        stack = judge.reset()[0] if any(ends) else stack
        if t % 5 == 4:
            replay.add(block := recorder.take())
            sampled, _ = replay.sample(np.random.default_rng(t), (20,))
            for batch in (sampled, transitions(block, np.arange(len(block.row)), 4)):
                for history in (*batch["observation"], *batch["next_observation"]):
                    np.testing.assert_array_equal(history, stacks[history[-1].tobytes()])
