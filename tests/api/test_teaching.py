"""What `train` does with plans: imitation, starts along them, or nothing."""

import contextlib
import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from helpers import SMALL, assert_same_weights, interrupting, metrics

import playout
from playout import PlayoutError
from playout.learning.backward import BackwardStarts, Route
from playout.learning.train.teaching import is_sparse

pytestmark = pytest.mark.unoptimized

CODE = np.random.default_rng(0).integers(3, size=12)


class Lock(gym.Env):
    """A wrong digit ends the episode, and only the last right one pays. Chance is 3⁻¹²."""

    observation_space, action_space = gym.spaces.Discrete(len(CODE) + 1), gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.done = 0
        return 0, {}

    def step(self, action):
        right = bool(action == CODE[self.done])
        self.done += right
        return (
            self.done,
            float(self.done == len(CODE)),
            not right or self.done == len(CODE),
            False,
            {},
        )


def written(actions):
    Path("plan.json").write_text(json.dumps({"env": "mine", "seed": 0, "actions": actions}))
    return "plan.json"


def test_starts_move_back_with_success_and_stay_with_failure():
    route = Route(0, CODE.astype(np.int32), np.eye(len(CODE))[-1], True)
    with contextlib.closing(BackwardStarts([route], 0.5, Lock, 2, 100, 1, False)) as envs:
        envs.reset(0)
        for _ in range(3):
            envs.step(np.array([CODE[-1] + 1, CODE[0] + 1]) % 3)
            assert envs.whole.tolist() == [False, True] and envs.episodes[0].observation == 11
        starts = []
        for _ in range(90):
            step = envs.step(CODE[[episode.observation for episode in envs.episodes]])
            starts += [envs.episodes[0].observation] * int(step.terminated[0])
    assert starts == [*range(10, -1, -1), 0, 0] and envs.starts == -1


def test_starts_along_a_plan_teach_without_imitation_and_resume_exactly():
    settings = SMALL | {"demos": written(CODE.tolist()), "steps": 3000, "backward_share": 0.5}
    settings |= {"imitation": 0, "pretrain_updates": 0, "demo_share": 0, "epsilon_start": 0.3}
    settings |= {"learning_rate": 0.01}
    unbroken = playout.train(Lock, **settings)
    assert unbroken.best_return == 1
    assert not next(row for row in metrics(unbroken) if row.get("return") is not None)["return"]
    with pytest.raises(playout.Interrupted):
        playout.train(interrupting(Lock, 2000), out="run", **settings)
    playout.resume("run", env=Lock, quiet=True)
    assert_same_weights(unbroken, "run")
    with pytest.raises(PlayoutError, match="without --demos"):
        playout.train(Lock, backward_share=0.5)


class Dense(Lock):
    """Nothing shows, so no policy can imitate a plan. Every step pays."""

    def step(self, action):
        return 0, 1.0, *super().step(action)[2:]


class Late(Lock):
    """Nothing shows either. The last six digits pay, which chance does not reach."""

    def step(self, action):
        before, (_, _, *rest) = self.done, super().step(action)
        return 0, float(self.done > before > 5), *rest


def test_a_trial_chooses_the_method_and_plans_that_cannot_help_change_nothing(capsys):
    def trained(env, **more):
        run = playout.train(env, **SMALL | {"steps": 400, "quiet": False}, **more)
        return run, Path(run, "config.toml").read_text(), capsys.readouterr().err

    plan = written(CODE.tolist())
    _, config, said = trained(Lock, demos=plan)
    assert "imitation = 10" in config and "backward_share = 0.0" in config and "them 1," in said
    _, config, said = trained(Late, demos=plan)
    assert "imitation = 0" in config and "backward_share = 0.5" in config and "sparse" in said
    shown, _, said = trained(Dense, demos=plan)
    assert "left out" in said and "chance 1." in said
    assert_same_weights(shown, trained(Dense)[0])


@pytest.mark.parametrize(
    ("rewards", "terminated", "sparse"),
    [
        ([0] * 50 + [0.9], True, True),
        ([-0.1, -0.05] * 50 + [100], True, True),
        ([-1] * 50, True, True),
        ([-1] * 50, False, False),
        ([1] * 50, True, False),
        ([0, 0, 1] * 21, True, False),
        ([0] * 50, False, False),
    ],
)
def test_which_plans_are_sparse(rewards, terminated, sparse):
    assert is_sparse(Route(0, np.zeros(len(rewards)), np.array(rewards), terminated)) == sparse
