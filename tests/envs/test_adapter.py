import gymnasium as gym
import numpy as np
import pytest
from probes import Constant, Counter, Faulty, Unrepeatable

from playout import PlayoutError
from playout.envs.adapter import GymBatch
from playout.envs.make import env_factory
from playout.learning.source import completed


def test_observations_are_copies_and_the_last_is_the_true_one():
    envs = GymBatch(Counter, 4)
    views = [envs.reset(0)]
    steps = [envs.step(np.zeros(4, int)) for _ in range(40)]
    for before, step in zip(views + [step.view for step in steps], steps, strict=False):
        after = step.view["observation"].copy()
        if step.last is not None:
            assert (after[step.truncated, 1] == 0).all()
            after[step.truncated] = last = step.last["observation"]
            assert (last[:, 1] == last[:, 0] % 10).all()
        np.testing.assert_array_equal(after, before["observation"] + [0, 1])
    assert sum(step.truncated.sum() for step in steps) > 20


@pytest.mark.parametrize("size", [1, 3, 20])
def test_play_gives_plain_gymnasiums_episodes(size):
    def lean(observation):
        return (observation[..., 2] > 0).astype(int)

    expected = []
    env = gym.make("CartPole-v1")
    for seed in range(5, 15):
        observation, score, over = env.reset(seed=seed)[0], 0, False
        while not over:
            observation, reward, over, _, _ = env.step(int(lean(observation)))
            score += reward
        expected.append(score)
    envs = GymBatch(env_factory("CartPole-v1", {}), size)
    returns, lengths, *_ = completed(
        envs.playing(lambda view: lean(view["observation"]), range(5, 15))
    )
    assert returns.tolist() == lengths.tolist() == expected


@pytest.mark.parametrize("name", ["CartPole-v1", "Acrobot-v1", "MountainCar-v0", "FrozenLake-v1"])
@pytest.mark.parametrize("before", [0, 7, 230])
def test_a_restored_batch_goes_on_as_the_original(name, before):
    actions = np.random.default_rng(0).integers(2, size=(before + 220, 2))
    original, copy = (GymBatch(env_factory(name, {}), 2) for _ in range(2))
    original.reset(3)
    for action in actions[:before]:
        original.step(action)
    assert copy.restore(original.save()) is not None
    for action in actions[before:]:
        np.testing.assert_equal(tuple(copy.step(action)), tuple(original.step(action)))


def test_an_unrepeatable_environment_is_not_restored():
    envs = GymBatch(Unrepeatable, 2)
    envs.reset(0)
    envs.step(np.zeros(2, int))
    assert GymBatch(Unrepeatable, 2).restore(envs.save()) is None


@pytest.mark.parametrize(
    ("make", "cap", "length"),
    [
        (lambda: Constant(length=10**9), None, 10_000),
        (lambda: Constant(length=10**9), 7, 7),
        (lambda: gym.wrappers.TimeLimit(Constant(length=10**9), 12_000), None, 12_000),
    ],
)
def test_every_episode_ends(make, cap, length):
    _, lengths, *_ = completed(
        GymBatch(make, 1, cap).playing(lambda view: np.zeros(1, int), range(1))
    )
    assert lengths.tolist() == [length]


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("reward", float("nan"), "reward is NaN"),
        ("reward", np.float32("inf"), "reward is inf"),
        ("reward", None, "reward is None"),
        ("reward", np.zeros(2), "not one number"),
        ("observation", np.array([np.inf]), "observation holds NaN or infinity"),
        ("observation", np.zeros(3), r"observation has shape \(3,\)"),
        ("info", None, r"step\(\) did not return"),
        ("info", {"action_mask": [1, 1]}, r"not in the info from reset\(\)"),
    ],
)
def test_a_bad_value_names_its_step_and_field(field, value, message):
    envs = GymBatch(lambda: Faulty(field, value), 1)
    envs.reset(0)
    for _ in range(136):
        envs.step(np.zeros(1, int))
    with pytest.raises(PlayoutError, match=f"step 137.*{message}"):
        envs.step(np.zeros(1, int))


def test_one_shared_environment_is_refused():
    env = Constant()
    with pytest.raises(PlayoutError, match="same environment twice"):
        GymBatch(lambda: env, 2).reset(0)
