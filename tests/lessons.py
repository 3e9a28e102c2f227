"""Small environments and teachers for lessons, whose right answers are known."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Dial(gym.Env):
    """Shows a new number from -1 to 1 at each step. It pays `pay(rng)`, whatever is done."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Box(np.float32([-2, 0]), np.float32([2, 10]))

    def __init__(self, pay=lambda rng: 0.0, length=25):
        self.pay, self.length, self.taken = pay, length, []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self._next(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.t += 1
        self.taken.append(action)
        reward = self.pay(np.random.default_rng(len(self.taken)))
        return self._next(), reward, False, self.t >= self.length, {}

    def _next(self):
        self.number = self.np_random.uniform(-1, 1)
        return self.show(self.number)

    def show(self, number):
        return np.float32([number])


class Stripe(Dial):
    """The number is where a bright stripe lies in a colour picture."""

    observation_space = spaces.Box(0, 255, (24, 32, 3), np.uint8)
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def show(self, number):
        glow = np.exp(-(((np.linspace(-1, 1, 32) - number) / 0.4) ** 2))
        return np.broadcast_to(glow[:, None] * [250, 200, 20], (24, 32, 3)).astype(np.uint8)

    def render(self):
        return np.full((30, 40, 3), (10, 160, 70), np.uint8)


def wanted(number):
    return np.array([1.5 * number, 5 - 3 * number])


def expert(observation, env):
    return wanted(env.unwrapped.number)


def brake(observation):
    """A teacher for Pendulum that pushes against the swing."""
    return [-float(np.clip(observation[2], -2, 2))]


def mistakes(policy, env):
    """The mean distance from the expert in each dimension, as a share of that dimension's range."""
    numbers = np.linspace(-0.8, 0.8, 9)
    errors = [abs(policy.act(env.show(number)) - wanted(number)) for number in numbers]
    return np.mean(errors, axis=0) / (env.action_space.high - env.action_space.low)


QUICK = {"eval_episodes": 0, "quiet": True, "e": 0.3}  # Large steps, for short lessons.
PICTURES = QUICK | {"image_size": 8, "channels": (4,), "hidden": (32,), "batch_size": 8}
PICTURES |= {"learning_rate": 0.02, "autoencoder_rate": 0.01}
