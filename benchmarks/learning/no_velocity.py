"""CartPole and Pendulum with their velocities hidden, so that a policy needs memory."""

import gymnasium as gym
import numpy as np


def _showing(env_id: str, columns: list[int]) -> gym.Env:
    env = gym.make(env_id, disable_env_checker=True)
    space = gym.spaces.Box(-np.inf, np.inf, (len(columns),))
    return gym.wrappers.TransformObservation(env, lambda seen: seen[columns], space)


gym.register("CartPoleNoVelocity-v1", lambda: _showing("CartPole-v1", [0, 2]))
gym.register("PendulumNoVelocity-v1", lambda: _showing("Pendulum-v1", [0, 1]))
