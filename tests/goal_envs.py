"""Environments with goals, where a worker can import them."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Bits(gym.Env):
    """The goal is always all ones, which chance reaches in one episode of some thousands."""

    def __init__(self, bits=12):
        box = spaces.Box(0, 1, (bits,))
        self.observation_space = spaces.Dict({"achieved_goal": box, "desired_goal": box})
        self.action_space, self.goal = spaces.Discrete(bits), np.ones(bits, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.steps = np.float32(self.np_random.random(len(self.goal)) < 0.3), 0
        return {"achieved_goal": self.state, "desired_goal": self.goal}, {}

    def step(self, action):
        self.state[action], self.steps = 1 - self.state[action], self.steps + 1
        done, seen = self.state.all(), {"achieved_goal": self.state, "desired_goal": self.goal}
        return seen, done - 1.0, done, self.steps == len(self.goal), {"is_success": done}

    def compute_reward(self, achieved, desired, info):
        return (achieved == desired).all(axis=-1) - 1.0

    def compute_terminated(self, achieved, desired, info):
        return bool((achieved == desired).all())  # Wrong for a batch, with no error.


class Point(gym.Env):
    observation_space = spaces.Dict(
        dict.fromkeys(["achieved_goal", "desired_goal"], spaces.Box(-9, 9, (2,)))
    )
    action_space = spaces.Box(-0.2, 0.2, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        (self.at, self.goal), self.steps = self.np_random.uniform(-1, 1, (2, 2)), 0
        return {"achieved_goal": self.at, "desired_goal": self.goal}, {}

    def step(self, action):
        self.at, self.steps = self.at + action, self.steps + 1
        reward = self.compute_reward(self.at, self.goal, {})
        seen = {"achieved_goal": self.at, "desired_goal": self.goal}
        return seen, reward, False, self.steps == 15, {"is_success": reward == 0}

    def compute_reward(self, achieved, desired, info):
        return (np.linalg.norm(achieved - desired, axis=-1) < 0.15) - 1.0
