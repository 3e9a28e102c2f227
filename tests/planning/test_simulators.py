"""Every simulator conforms, and one that does not is refused."""

import copy
import random

import gymnasium as gym
import numpy as np
import pytest
from toys import Table, Walk, homing, ordering

import playout
from playout import BatchSimulator, PlayoutError
from playout.planning.simulators import opened

NEEDS = {"ALE": "ale_py", "Ant": "mujoco", "Hop": "mujoco", "Hum": "mujoco", "Rea": "mujoco"}


def wrapped(env_id, **kwargs):
    wrappers = gym.wrappers
    return lambda: wrappers.FrameStackObservation(
        wrappers.TransformReward(gym.make(env_id, **kwargs), lambda reward: 2 * reward), 2
    )


@pytest.mark.parametrize(
    "env",
    [
        *("CartPole-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Pendulum-v1"),
        *("Taxi-v4", "FrozenLake-v1", "Blackjack-v1", "toys:Walk"),
        *("ALE/Qbert-v5", "Ant-v5", "Hopper-v5", "Humanoid-v5", "Reacher-v5"),
    ],
)
def test_gymnasiums_families(env):
    pytest.importorskip(NEEDS.get(env[:3], "numpy"))
    assert playout.check_simulator(env, moves=30) is None


def test_wrappers_with_a_state_of_their_own():
    pytest.importorskip("mujoco")
    gym.register_envs(pytest.importorskip("ale_py"))
    atari = wrapped("ALE/Pong-v5", obs_type="ram", repeat_action_probability=0)
    for make in (wrapped("CartPole-v1"), wrapped("Taxi-v4"), wrapped("Ant-v5"), atari):
        assert playout.check_simulator(make, moves=20) is None


def test_the_users_own_simulators():
    for simulator in (homing(), ordering(np.ones((5, 5))), Table(np.ones((9, 2)))):
        assert playout.check_simulator(simulator) is None


@pytest.mark.parametrize(
    ("flaw", "reason"),
    [
        ("global noise", "stepped twice"),
        ("class state", "stepped twice"),
        ("forgetful", "differs from an unbroken episode"),
        ("unseeded", "two resets"),
        ("lock", "cannot be copied"),
    ],
)
def test_a_wrong_copy_is_refused_before_planning(flaw, reason, tmp_path):
    with pytest.raises(PlayoutError, match=reason):
        playout.plan(lambda: Walk(flaw))
    assert not list(tmp_path.iterdir())


class Cells(gym.utils.EzPickle):
    """A copy is made by calling the constructor, and so has no `taken`."""


class FaithfulCells(Cells):
    def __deepcopy__(self, memo):
        twin = FaithfulCells()
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin


class Board(gym.Env):
    observation_space, action_space = gym.spaces.MultiBinary(3), gym.spaces.Discrete(3)

    def __init__(self, cells, size=3):
        self.cells, self.size = cells(), size

    def reset(self, *, seed=None, options=None):
        self.cells.taken = [0] * self.size
        return [0, 0, 0], {}

    def step(self, action):
        self.cells.taken[action] = 1
        return list(self.cells.taken), -1.0, all(self.cells.taken), False, {}


def test_a_copy_that_cannot_step_is_refused_with_advice_that_works():
    with pytest.raises(PlayoutError, match=r"no attribute 'taken'.*__deepcopy__"):
        playout.plan(lambda: Board(Cells))
    assert playout.plan(lambda: Board(FaithfulCells), samples=2000, quiet=True).score == -3
    with pytest.raises(IndexError):  # The environment's own fault keeps its traceback.
        playout.plan(lambda: Board(FaithfulCells, size=0))


def test_box2d_and_sticky_actions_are_refused():
    pytest.importorskip("Box2D")
    pytest.importorskip("ale_py")
    with pytest.raises(PlayoutError, match="does not restore exactly"):
        playout.plan("LunarLander-v3")
    with pytest.raises(PlayoutError, match="sticky"):
        playout.plan("ALE/Pong-v5", env_kwargs={"repeat_action_probability": 0.25})


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda s, a: (s + random.random(), 0, False), "stepped twice"),
        (lambda s, a: (s + a.mean(), 0, False), "in a batch"),
        (lambda s, a: (s, np.nan, False), "rewards hold NaN"),
        (lambda s, a: (s + np.inf, 0, False), "observations hold NaN"),
        (lambda s, a: (s, np.zeros(3), False), "rewards are not one number"),
        (lambda s, a: (s[0], 0, False), "a row for each"),
        (lambda s, a: (s, 0), "must return"),
    ],
)
def test_a_faulty_step_function(step, message):
    with pytest.raises(PlayoutError, match=message):
        playout.check_simulator(BatchSimulator(step, np.zeros(2), 3))


def test_atari_notices_a_life_lost_at_the_first_frame_after_a_restore():
    pytest.importorskip("ale_py")
    with opened("ALE/Breakout-v5", {}) as (simulator, _, kwargs):
        plain = gym.make("ALE/Breakout-v5", **kwargs)
        _, info = plain.reset(seed=0)
        frames = 0
        while info["lives"] == 5:
            frames, info = frames + 1, plain.step(1)[4]
        fire, start = np.array([1]), simulator.reset(0).states
        before = simulator.hold(start, fire, np.array([frames - 1]), False).outcome
        simulator.hold(start, fire, np.array([frames + 9]), False)
        assert not before.lost[0] and simulator.step(before.states, fire).lost[0]
