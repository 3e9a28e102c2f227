"""A task with a known best action, in any action space."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

MULTI = spaces.MultiDiscrete([3, 3, 4], start=[-1, 0, 2])
BITS = spaces.MultiBinary((2, 2))
NESTED = spaces.Dict(z=spaces.Discrete(3, start=-1), a=spaces.Tuple([MULTI, spaces.MultiBinary(1)]))
MIXED = spaces.Dict(
    push=spaces.Box(np.float32([0, -1]), np.float32([5, 3])), gear=spaces.Discrete(3), more=MULTI
)


def numbers(action):
    if isinstance(action, dict):
        action = tuple(action[key] for key in sorted(action))
    if isinstance(action, tuple):
        return np.concatenate([numbers(part) for part in action])
    return np.ravel(action).astype(float)


class Match(gym.Env):
    """Each of two states has its own best action. A number that is off costs up to 1.

    With a `mask`, which is given as it is, an action that `allowed` rejects is an error.
    """

    observation_space = spaces.Discrete(2)

    def __init__(self, space, mask=None, allowed=lambda action: True):
        self.action_space, self.allowed = space, allowed
        self.info = {} if mask is None else {"action_mask": mask}
        space.seed(1)
        self.best = [space.sample(), space.sample()]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(2))
        return self.state, self.info

    def step(self, action):
        assert self.action_space.contains(action) and self.allowed(action), action
        cost = np.minimum(np.abs(numbers(action) - numbers(self.best[self.state])), 1).sum()
        return self.state, -float(cost), True, False, self.info
