"""Training from plans."""

import contextlib
import json
import shutil
from pathlib import Path

import gymnasium as gym
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import SMALL, assert_same_weights, interrupting, metrics
from hypothesis import given
from hypothesis import strategies as st

import playout
from playout import PlayoutError
from playout.envs.adapter import GymBatch
from playout.learning.algorithms.dqn import DQNTrainConfig
from playout.learning.losses import imitation
from playout.learning.train import demos
from playout.runs.episodes import Episode, read_episode, write_episode

pytestmark = pytest.mark.unoptimized


@pytest.fixture(scope="module")
def cliff(tmp_path_factory):
    """The shortest way: up, along the edge, and down."""
    path = tmp_path_factory.mktemp("plan") / "mine.json"
    actions = [0] + [1] * 11 + [2]
    path.write_text(json.dumps({"env": "CliffWalking-v1", "seed": 0, "actions": actions}))
    return path


@pytest.fixture(scope="module")
def pole(tmp_path_factory):
    out = tmp_path_factory.mktemp("plan")
    return playout.plan("CartPole-v1", stop_at=60, episodes=2, out=out, quiet=True)


def test_the_imitation_loss_by_hand():
    values = jnp.log(jnp.array([[1.0, 3.0, 96.0], [1.0, 1.0, 2.0]]))
    batch = {"action": jnp.array([1, 2]), "imitation": jnp.array([2.0, 0.0])}
    batch["mask"] = jnp.array([[True, True, False], [True, True, True]])
    np.testing.assert_allclose(imitation(values, None, batch), [2 * np.log(4 / 3), 0], atol=1e-5)


def test_an_offline_policy_follows_the_plan_and_knows_its_value(cliff):
    settings = SMALL | {"demos": cliff, "steps": 0, "pretrain_updates": 3000, "n_step": 1}
    settings |= {"max_episode_steps": 50, "tau": 0.1}
    run = playout.train("CliffWalking-v1", **settings)
    assert (run.steps, run.updates, run.best_return) == (0, 3000, -13)
    assert len(metrics(run, "pretraining")) == 20 and len(metrics(run, "evaluation")) == 1
    # With one-step returns, only a target network that follows can carry the value this far.
    assert playout.load(run).q_values(36).max() == pytest.approx(-(1 - 0.99**13) / 0.01, rel=0.1)
    assert playout.train("CliffWalking-v1", **settings, imitation=0).best_return < -13


def test_training_goes_on_online_and_resumes_exactly_without_the_plan(pole):
    shutil.copytree(pole, "plan")
    settings = SMALL | {
        "demos": ["plan"],
        "steps": 1600,
        "pretrain_updates": 40,
        "prioritized": True,
    }

    def make():
        return gym.make("CartPole-v1")

    unbroken = playout.train(make, **settings)
    with pytest.raises(playout.Interrupted):
        playout.train(interrupting(make, 1500), out="run", **settings)
    shutil.rmtree("plan")
    assert 0 < metrics("run")[-1]["steps"] < 1600
    assert playout.resume("run", env=make, quiet=True).updates == unbroken.updates
    assert_same_weights(unbroken, "run")


def test_an_offline_run_can_go_online_with_actors(pole):
    run = playout.train("CartPole-v1", demos=pole, steps=0, pretrain_updates=16, **SMALL)
    assert playout.resume(run, quiet=True).updates == 16
    assert playout.resume(run, steps=1000, actors=1, quiet=True).updates > 100


def rebuild(plan, make, **settings):
    with contextlib.closing(GymBatch(make, 1)) as like:
        return demos.replayed(
            demos.read_demos(plan), like, DQNTrainConfig(env="the env", **settings)
        )


def test_demonstrations_are_seen_through_the_training_observations(pole):
    spec = gym.envs.registration.EnvSpec(
        "Timed-v0", lambda: gym.wrappers.TimeAwareObservation(gym.make("CartPole-v1"))
    )
    block = rebuild(pole, lambda: gym.make(spec), n_step=1)[0]
    assert block.views["observation"][block.row, -1].tolist() == list(range(pole.steps))
    assert block.action.tolist() == pole.actions.tolist()


def test_an_atari_plan_suits_the_usual_frame_skip_and_sticky_actions():
    gym.register_envs(pytest.importorskip("ale_py"))
    plan = playout.plan("ALE/Boxing-v5", samples=4000, walkers=4, skip=30, quiet=True)
    (block,) = rebuild(plan, lambda: gym.make("ALE/Boxing-v5", obs_type="grayscale"))
    assert (len(block.action), block.reward.sum()) == (-(-plan.steps // 4), plan.score)
    with pytest.raises(PlayoutError, match="frame skip of 7"):
        rebuild(plan, lambda: gym.make("ALE/Boxing-v5", frameskip=7))
    with pytest.raises(PlayoutError, match="planned on ALE/Boxing"):
        rebuild(plan, lambda: gym.make("ALE/Tennis-v5"))


def test_demonstrations_from_elsewhere_are_refused(pole, tmp_path):
    car = playout.plan("MountainCar-v0", samples=2000, out="car", quiet=True)
    own = playout.plan(lambda: gym.make("MountainCar-v0"), samples=500, quiet=True)
    for env, plan, settings, message in [
        ("Acrobot-v1", own, {}, "a MountainCarEnv"),
        ("Acrobot-v1", car, {}, "planned on MountainCar-v0"),  # The same actions and rewards.
        ("CartPole-v1", pole, {"env_kwargs": {"sutton_barto_reward": True}}, "here, and not 6"),
        ("CartPole-v1", pole, {"env_kwargs": {"max_episode_steps": 9}}, "over at step 10"),
        ("probes:Match", car, {}, "is not an episode of"),
        ("CartPole-v1", tmp_path, {}, "no planned episode"),
        ("CartPole-v1", None, {"steps": 0}, "unless there are --demos"),
    ]:
        with pytest.raises(PlayoutError, match=message):
            playout.train(env, demos=plan, out="run", **settings)
    assert not Path("run").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_episode_file_reads_the_same_as_people_save_it(pole, encoding):
    clean = Path(pole, "episode.json")
    text = json.dumps(json.loads(clean.read_text()), indent=2).replace("\n", "\r\n")
    Path("e.json").write_bytes(text.encode(encoding))
    assert repr(read_episode(Path("e.json"))) == repr(read_episode(clean))


@given(
    st.sampled_from(Episode._fields),
    st.recursive(st.none() | st.integers() | st.floats() | st.just("a"), st.lists, max_leaves=5),
    st.integers(1, 200),
)
def test_a_damaged_episode_file_reads_soundly_or_is_refused(tmp_path_factory, name, value, cut):
    path = tmp_path_factory.getbasetemp() / "episode.json"
    write_episode(path, Episode("A-v0", {}, 3, np.array([0, 1]), 2.0, True))
    path.write_text(json.dumps(json.loads(path.read_text()) | {name: value})[:cut])
    try:
        episode = read_episode(path)
    except PlayoutError as error:
        assert "not a planned episode" in str(error)
    else:
        assert np.isfinite(episode.actions).all() and episode.seed >= 0
