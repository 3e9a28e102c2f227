"""Small environments with the habits of people's own."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Side(gym.Env):
    """One step: say whether the first reading is positive. The second never varies in a run."""

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (2,), float), spaces.Discrete(2)

    def __init__(self, tariff=20.0, spread=1.0, flipped=False, prize=1.0):
        self.tariff, self.spread, self.flipped, self.prize = tariff, spread, flipped, prize

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.choice([-1, 1]) * self.np_random.uniform(0.5, 1) * self.spread
        return np.array([self.x, self.tariff]), {}

    def step(self, action):
        right = (action == (self.x > 0)) != self.flipped
        info = {"is_success": right, "cost": np.float32(3), "note": "text", "trace": np.zeros(2)}
        return np.array([self.x, self.tariff]), self.prize * right, True, False, info


def flipped():
    return Side(flipped=True)


class Days(gym.Env):
    """Each episode is the next of 100 days, and pays that day's number."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)
    day = -1

    def reset(self, *, seed=None, options=None):
        self.day = (self.day + 1) % 100
        return 0, {}

    def step(self, action):
        return 0, float(self.day), True, False, {}


class Jobs(gym.Env):
    """Each of four jobs is to be done once. The mask is a method."""

    observation_space, action_space = spaces.MultiBinary(4), spaces.Discrete(4)

    def action_masks(self):
        return self.done == 0

    def reset(self, *, seed=None, options=None):
        self.done = np.zeros(4, np.int8)
        return self.done.copy(), {}

    def step(self, action):
        assert not self.done[action], "an illegal action"
        self.done[action] = 1
        return self.done.copy(), 1.0, bool(self.done.all()), False, {}


class JobsInDict(Jobs):
    """The same, with the mask in the observation, beside some text."""

    observation_space = spaces.Dict(action_mask=spaces.MultiBinary(4), note=spaces.Text(9))
    action_masks = None

    def reset(self, *, seed=None, options=None):
        return self._seen(super().reset()[0]), {}

    def step(self, action):
        done, *rest = super().step(action)
        return self._seen(done), *rest

    def _seen(self, done):
        return {"action_mask": 1 - done, "note": "hello"}


class Licensed(Side):
    """Only one may be open at a time."""

    open = 0

    def __init__(self):
        if Licensed.open:
            raise RuntimeError("no licence is free")
        super().__init__()
        Licensed.open += 1

    def close(self):
        Licensed.open -= 1


class OldReset(Side):
    def reset(self):
        return super().reset()[0]


class OldStep(Side):
    def step(self, action):
        return np.zeros(2), 0.0, True, {}
