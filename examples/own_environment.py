"""Train on an environment of your own, with a Dict observation and an action mask.

From this folder, the command does the same: playout train own_environment:Corridor
"""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import playout

LENGTH = 9


class Corridor(gym.Env[dict[str, Any], int]):
    """Walk to the goal. Each step costs 0.05, and arriving pays 1."""

    def __init__(self) -> None:
        cell = spaces.Discrete(LENGTH)
        self.observation_space = spaces.Dict(position=cell, goal=cell)
        self.action_space = spaces.Discrete(2)  # left, right

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        super().reset(seed=seed)  # Drawing only from `np_random` lets a run resume exactly.
        self.position, self.goal = self.np_random.choice(LENGTH, 2, replace=False)
        self.steps = 0
        return self.look()

    def step(self, action: int) -> tuple[Any, float, bool, bool, Any]:
        self.position += 1 if action else -1
        self.steps += 1
        arrived = self.position == self.goal
        observation, info = self.look()
        return observation, 1.0 if arrived else -0.05, arrived, self.steps == 30, info

    def look(self) -> tuple[Any, Any]:
        mask = np.array([self.position > 0, self.position < LENGTH - 1])
        return {"position": self.position, "goal": self.goal}, {"action_mask": mask}


if __name__ == "__main__":
    run = playout.train(Corridor, steps=10_000)
    policy = playout.load(run)
    print("From 2 to 7, go", ["left", "right"][policy.act({"position": 2, "goal": 7})])
    print(f"Mean return: {playout.evaluate(run, env=Corridor).mean_return:.2f}")
