"""Two tasks whose reward is −1 until the goal is reached. They import only Gymnasium and NumPy."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class BitFlip(gym.Env):
    """Flip one bit a step to match a pattern, in `bits` steps (Andrychowicz et al., 2017)."""

    def __init__(self, bits=12):
        keys = ("observation", "achieved_goal", "desired_goal")
        self.observation_space = spaces.Dict({key: spaces.MultiBinary(bits) for key in keys})
        self.action_space, self.bits = spaces.Discrete(bits), bits

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.goal = np.zeros(self.bits)
        while (self.state == self.goal).all():
            self.state, self.goal = self.np_random.integers(2, size=(2, self.bits), dtype=np.int8)
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        self.state[action] ^= 1
        self.steps += 1
        done = bool((self.state == self.goal).all())
        return self.observe(), done - 1.0, done, self.steps >= self.bits, {"is_success": done}

    def observe(self):
        state = self.state.copy()
        return {"observation": state, "achieved_goal": state, "desired_goal": self.goal}

    def compute_reward(self, achieved, desired, info):
        return self.compute_terminated(achieved, desired, info) - 1.0

    def compute_terminated(self, achieved, desired, info):
        return (achieved == desired).all(axis=-1)


class Reach(gym.Env):
    """Set the speeds of a planar arm's three joints, to have its tip at a point after 50 steps.

    The arm is 1 long, and the tip has to be within 0.05. As in FetchReach, no episode ends early.
    """

    def __init__(self):
        sizes = {"observation": 6, "achieved_goal": 2, "desired_goal": 2}
        self.observation_space = spaces.Dict({k: spaces.Box(-1, 1, (n,)) for k, n in sizes.items()})
        self.action_space = spaces.Box(-1, 1, (3,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.angles, other = self.np_random.uniform(-np.pi, np.pi, (2, 3))
        self.goal, self.steps = self.tip(other), 0
        return self.observe(), {}

    def step(self, action):
        self.angles = self.angles + 0.15 * np.clip(action, -1, 1)
        self.steps += 1
        observation = self.observe()
        reward = float(self.compute_reward(observation["achieved_goal"], self.goal, {}))
        return observation, reward, False, self.steps >= 50, {"is_success": reward == 0}

    def tip(self, angles):
        links = angles.cumsum()
        return np.array([np.cos(links).mean(), np.sin(links).mean()], np.float32)

    def observe(self):
        links = self.angles.cumsum()
        pose = np.concatenate([np.cos(links), np.sin(links)], dtype=np.float32)
        tip = self.tip(self.angles)
        return {"observation": pose, "achieved_goal": tip, "desired_goal": self.goal}

    def compute_reward(self, achieved, desired, info):
        return (np.linalg.norm(achieved - desired, axis=-1) < 0.05) - 1.0


def success_rate(act, env, episodes=200):
    """The share of episodes that end at their goal, on seeds that training never uses."""
    successes = 0
    for episode in range(episodes):
        observation, over = env.reset(seed=1_000_000 + episode)[0], False
        while not over:
            observation, _, terminated, truncated, info = env.step(act(observation))
            over = terminated or truncated
        successes += info["is_success"]
    return successes / episodes
