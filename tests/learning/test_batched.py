"""Batched simulators, and PPO's actors."""

import functools
import os
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper
from helpers import SMALL, assert_same_weights, metrics
from jax_toys import NewWalk, Walk

import playout
from playout.envs.jax_env import JaxBatch
from playout.envs.make import JaxEnv
from playout.envs.vector import VectorBatch
from playout.learning import networks
from playout.learning.compiled_rollouts import CompiledCollector
from playout.learning.rollouts import StepCollector
from playout.replay.blocks import Recorder, transitions

pytestmark = pytest.mark.unoptimized
PPO = {"algo": "ppo", "hidden": (16,), "eval_episodes": 4, "quiet": True, "rollout_steps": 32}


class Count(gym.Env):
    """Counts to 2, 3 or 4, and pays the count for action 1. Action 2 is legal only at the end."""

    observation_space, action_space = spaces.Box(0, 9, (2,)), spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = np.float32([0, self.np_random.integers(2, 5)])
        return self.seen, {"action_mask": np.int8([1, 1, 0])}

    def step(self, action):
        assert action != 2
        self.seen = self.seen + np.float32([1, 0])
        count, goal = self.seen.tolist()
        over = count == goal
        info = {"action_mask": np.int8([not over, not over, over]), "goal": goal}
        return self.seen, count * action, over and goal < 4, over and goal == 4, info


def vector(mode=AutoresetMode.NEXT_STEP, size=3):
    return SyncVectorEnv([Count] * size, autoreset_mode=mode)


def random_policy(envs):
    network = {"hidden": [4], "layer_norm": False, "memory": 0, "deviation": 1.0}
    spec = envs.spaces | {"network": network, "frames": envs.frames}
    function = networks.build_policy(spec, np.random.default_rng(0), None)
    return function, function.skeleton.initial


@pytest.mark.parametrize("mode", AutoresetMode)
def test_replay_holds_every_transition_and_nothing_else(mode):
    envs = VectorBatch(lambda: vector(mode), 1, frames=2)
    view, taken = envs.reset(0), 0
    recorder = Recorder(view, 1, 0.5)
    for _ in range(30):
        taken += 3 - np.sum(view.get("idle", 0))
        assert view["mask"][:, 1].all()
        step = envs.step(np.ones(3, np.int32))
        recorder.record(np.ones(3, np.int32), *step)
        view = step.view
    block = recorder.take()
    batch = transitions(block, np.arange(len(block.row)), 2)
    (count, goal), after = batch["observation"][:, 1].T, batch["next_observation"][:, 1]
    assert len(count) == taken and (taken == 90) == (mode is not AutoresetMode.NEXT_STEP)
    assert after.tolist() == np.c_[count + 1, goal].tolist()
    assert batch["observation"][:, 0, 0].tolist() == np.maximum(count - 1, 0).tolist()
    assert batch["return"].tolist() == (count + 1).tolist()
    assert ((batch["discount"] == 0) == ((count + 1 == goal) & (goal < 4))).all()
    assert (batch["next_mask"][:, 2] == (count + 1 == goal)).all()


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_rollout_holds_every_transition_and_nothing_else(mode):
    envs = VectorBatch(lambda: vector(mode), 1)
    function, weights = random_policy(envs)
    collector = StepCollector(function, envs, 30, np.random.default_rng(0))
    reports = [collector.advance(weights, 0) for _ in range(30)]
    rollout = collector.take()
    rows = {name: column[rollout["real"]] for name, column in rollout.items()}
    count, goal = rows["observation"].T
    assert sum(steps for steps, _ in reports) == len(count)
    assert rows["next_observation"].tolist() == np.c_[count + 1, goal].tolist()
    assert ((rows["terminated"] | rows["truncated"]) == (count + 1 == goal)).all()
    episodes = [episode for _, ended in reports for episode in ended]
    assert [e.length for e in episodes] == [e.info["goal"] for e in episodes]
    assert len(episodes) == np.sum(count + 1 == goal)


@pytest.mark.parametrize("settings", [SMALL, PPO | {"learning_rate": 0.01}])
def test_a_run_on_a_vector_env_scores_as_on_single_ones(settings):
    run = playout.train(vector, steps=1500, **settings)
    batched, single = (playout.evaluate(run, 10, env=env) for env in (vector, Count))
    assert batched.returns == single.returns and min(single.returns) >= 6
    assert batched.info == single.info
    assert playout.evaluate(run, 4, env=vector, epsilon=1).returns != single.returns[:4]
    assert playout.resume(run, env=vector, steps=1600, quiet=True).episodes_restarted
    with pytest.raises(playout.PlayoutError, match="has 2 copies, and envs is 3"):
        playout.resume(run, env=lambda: vector(size=2), steps=2000)


@pytest.mark.parametrize(
    ("field", "change", "message"),
    [
        (0, lambda x: x[:2], "observation has 2 rows, and not 3"),
        (0, lambda x: x.T, r"observation of each copy has shape \(3,\)"),
        (1, lambda x: x.sum(), r"reward has shape \(\)"),
        (1, lambda x: x * np.nan, "reward is NaN"),
        (2, lambda x: np.c_[x, x], r"terminated has shape \(3, 2\)"),
        (3, lambda x: None, "truncated has shape"),
        (4, lambda x: {"action_mask": np.ones((3, 2))}, "action_mask is not one 0 or 1"),
        (4, lambda x: [x], "did not return"),
    ],
)
def test_a_wrong_field_is_named(field, change, message):
    class Wrong(VectorWrapper):
        def step(self, actions):
            outcome = list(self.env.step(actions))
            outcome[field] = change(outcome[field])
            return tuple(outcome)

    envs = VectorBatch(lambda: Wrong(vector()), 1)
    envs.reset(0)
    with pytest.raises(playout.PlayoutError, match=message):
        envs.step(np.zeros(3, np.int32))


def test_a_normalising_wrapper_is_refused():
    with pytest.raises(playout.PlayoutError, match="normalises"):
        playout.train(lambda: gym.wrappers.vector.NormalizeReward(vector()))


@pytest.mark.parametrize("env", [Walk, NewWalk])
def test_a_compiled_rollout_equals_one_that_is_stepped(env):
    found = []
    for kind in (StepCollector, CompiledCollector):
        envs = JaxBatch(lambda: JaxEnv(env()), 3)
        function, weights = random_policy(envs)
        collector, episodes = kind(function, envs, 40, np.random.default_rng(0)), []
        while (rollout := collector.take()) is None:
            episodes += collector.advance(weights, 0)[1]
        found.append((rollout, episodes))
    np.testing.assert_equal(*found)
    place, time = np.moveaxis(rollout["next_observation"], 2, 0)
    assert (place == rollout["observation"][..., 0] + 2 * rollout["action"] - 1).all()
    assert (rollout["truncated"] == (time == 6)).all() and rollout["truncated"].any()
    assert (rollout["terminated"] == (place == 4))[time < 6].all()
    assert not rollout["terminated"][place != 4].any()


def test_ppo_learns_a_jax_environment_and_resumes_exactly():
    run = playout.train(NewWalk, steps=2048, out="whole", **PPO)
    result = playout.evaluate(run, 20, env=NewWalk)
    assert set(result.returns) == {-2, -3} and result.info == {"won": 1}
    assert result.returns == playout.evaluate(run, 20, env=NewWalk, envs=20).returns
    stop = [lambda event: event.metrics["steps"] > 1000]
    playout.train(NewWalk, steps=2048, out="broken", callbacks=stop, **PPO)
    playout.resume("broken", env=NewWalk, quiet=True)
    assert_same_weights("whole", "broken")


def test_a_jax_environments_wrong_shape_is_named():
    class Wide(NewWalk):
        def step(self, *arguments):
            seen, state, reward, *rest = super().step(*arguments)
            return seen, state, seen * reward, *rest

    with pytest.raises(playout.PlayoutError, match=r"reward has shape \(2,\)"):
        playout.train(Wide, **PPO)


def test_neither_a_failed_actor_nor_a_resume_changes_what_is_learned():
    def dying(marker):
        class Dying(gym.Wrapper):
            steps = 0

            def step(self, action):
                self.steps += 1
                if self.steps == 40 and not Path(marker).exists():
                    Path(marker).touch()
                    os._exit(1)
                return super().step(action)

        return Dying(gym.make("CartPole-v1"))

    settings = PPO | {"actors": 2, "steps": 1024}
    playout.train("CartPole-v1", out="whole", **settings)
    env = functools.partial(dying, str(Path("died").resolve()))
    stop = [lambda event: event.metrics["steps"] > 500]
    assert playout.train(env, out="broken", callbacks=stop, **settings).steps == 512
    assert not playout.resume("broken", env=env, quiet=True).episodes_restarted
    assert Path("died").exists() and metrics("broken", "evaluation")
    assert_same_weights("whole", "broken")
