"""Gymnasium's MuJoCo runners, stepped by MuJoCo alone.

Gymnasium's `step` takes about as long as their physics. Their rewards are a few operations on the
joints' positions, so those are repeated here in the same order, and give the same bits. The check
before a plan and the replay after it both compare them with Gymnasium's.
"""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from playout.envs.snapshots import has_standard_wrappers
from playout.planning.action_repeat import check_finite
from playout.planning.contract import Held, Outcome, States
from playout.planning.gym_simulator import GymSimulator

# By module: the leading positions that an observation leaves out, and the limit of its velocities.
_RUNNERS = {
    f"gymnasium.envs.mujoco.{name}_v5": facts
    for name, facts in {
        "half_cheetah": (1, np.inf),
        "hopper": (1, 10.0),
        "walker2d": (1, 10.0),
        "swimmer": (2, np.inf),
    }.items()
}


def gym_simulator(make: Callable[[], gym.Env], made: gym.Env | None = None) -> GymSimulator:
    """The fastest adapter for the environment. `made` is a copy that `make` has made already."""
    env = made or make()
    runner = has_standard_wrappers(env) and type(env.unwrapped).__module__ in _RUNNERS
    return (Locomotion if runner else GymSimulator)(make, env)


class Locomotion(GymSimulator):
    """A batch of states is MuJoCo's integration states, a row each, and their step counts."""

    def __init__(self, make: Callable[[], gym.Env], made: gym.Env) -> None:
        import mujoco

        super().__init__(make, made)
        env: Any = made.unwrapped
        self._env, self._mujoco = env, mujoco
        self._parts = int(mujoco.mjtState.mjSTATE_INTEGRATION)
        self._size = mujoco.mj_stateSize(env.model, self._parts)
        hidden, self._fastest = _RUNNERS[type(env).__module__]
        first = 1 + hidden * env._exclude_current_positions_from_observation  # After the time.
        self._positions = slice(first, 1 + env.model.nq)
        self._velocities = slice(1 + env.model.nq, 1 + env.model.nq + env.model.nv)
        self._healthy = _health_test(env)

    def hold(self, states: States, actions: np.ndarray, counts: np.ndarray, losses: bool) -> Held:
        return self.roll_out(states, actions[:, None], counts, losses)

    def roll_out(self, states: States, plans: np.ndarray, counts: np.ndarray, losses: bool) -> Held:
        """As `hold`, with an action for each step. A plan's last action is held."""
        env, mujoco, parts, healthy = self._env, self._mujoco, self._parts, self._healthy
        model, data, frames, dt = env.model, env.data, env.frame_skip, env.dt
        weight, bonus = env._forward_reward_weight, getattr(env, "_healthy_reward", 0.0)
        falls = getattr(env, "_terminate_when_unhealthy", False)
        step, load, save = mujoco.mj_step, mujoco.mj_setState, mujoco.mj_getState
        ctrl, position = data.ctrl, data.qpos.item
        physics, times = states[0].copy(), states[1]
        if self.time_limit is not None:
            counts = np.minimum(counts, self.time_limit - times)
        efforts = env._ctrl_cost_weight * np.square(plans).sum(axis=2)
        rows, length = [], plans.shape[1]
        for state, plan, count, costs in zip(
            physics, plans.astype(np.float64), counts.tolist(), efforts.tolist(), strict=True
        ):
            load(model, data, state, parts)
            steps, total, before = 0, 0.0, position(0)
            while True:
                if steps < length:
                    ctrl[:], cost = plan[steps], costs[steps]
                step(model, data, frames)
                after, upright = position(0), healthy is None or healthy()
                reward = weight * ((after - before) / dt) + upright * bonus - cost
                steps, total, before = steps + 1, total + reward, after
                fell, lost = falls and not upright, losses and reward < 0
                if steps >= count or fell or lost:
                    break
            save(model, data, state, parts)
            rows.append((steps, total, reward, fell, lost))
        taken, rewards, last, terminated, losers = map(np.array, zip(*rows, strict=True))
        check_finite("rewards", rewards)
        times = times + taken
        truncated = times == (self.time_limit or -1)
        seen = self._observations(physics)
        now = Outcome((physics, times), seen, rewards, terminated, truncated, None, losers)
        return Held(now, taken, last)

    def render(self, states: States) -> np.ndarray:
        env = self._env
        self._mujoco.mj_setState(env.model, env.data, states[0][0], self._parts)
        return self._game.draw(self._game.save())

    def _saved(self) -> States:
        physics = np.empty((1, self._size))
        self._mujoco.mj_getState(self._env.model, self._env.data, physics[0], self._parts)
        return physics, np.zeros(1, np.int64)

    def _observations(self, physics: np.ndarray) -> np.ndarray:
        velocities = physics[:, self._velocities].clip(-self._fastest, self._fastest)
        return np.concatenate([physics[:, self._positions], velocities], axis=1, dtype=np.float32)


def _health_test(env: Any) -> Callable[[], bool] | None:
    """Whether the body is upright now. None for a runner that cannot fall."""
    if not hasattr(env, "_healthy_z_range"):
        return None
    (low, high), (back, forward) = env._healthy_z_range, env._healthy_angle_range
    limits = getattr(env, "_healthy_state_range", None)
    positions, velocities = env.data.qpos, env.data.qvel

    def healthy() -> bool:
        _, height, *joints = positions.tolist()
        if not (low < height < high and back < joints[0] < forward):
            return False
        if limits is None:
            return True
        joints += velocities.tolist()
        return bool(limits[0] < min(joints) and max(joints) < limits[1])

    return healthy
