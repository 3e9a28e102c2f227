"""Crowds for mean-field Q-learning: two tasks of Yang et al. (2018), and one of Playout's own.

An episode is ten steps, so that there is a last action to take the mean of.
"""

import numpy as np
from gymnasium.spaces import Discrete
from pettingzoo import ParallelEnv


class Crowd(ParallelEnv):
    size, actions, sights = 0, 0, 1

    def __init__(self):
        self.possible_agents = [f"agent_{i}" for i in range(self.size)]
        self.spaces = Discrete(self.sights), Discrete(self.actions)
        self.infos = {agent: {} for agent in self.possible_agents}

    def observation_space(self, agent):
        return self.spaces[0]

    def action_space(self, agent):
        return self.spaces[1]

    def reset(self, seed=None, options=None):
        self.rng, self.clock, self.agents = np.random.default_rng(seed), 0, self.possible_agents
        self.hidden = self.rng.integers(self.actions)
        return self.by_agent(self.look()), self.infos

    def step(self, actions):
        rewards = self.pay(np.array([actions[agent] for agent in self.agents]))
        self.clock += 1
        over = self.clock == 10
        flags = dict.fromkeys(self.agents, False), dict.fromkeys(self.agents, over)
        self.agents = [] if over else self.agents
        return self.by_agent(self.look()), self.by_agent(rewards), *flags, self.infos

    def by_agent(self, values):
        return dict(zip(self.possible_agents, values.tolist(), strict=True))

    def look(self):
        return np.zeros(self.size, int)


class Squeeze(Crowd):
    """Gaussian squeeze. With x the sum of their choices, all get x·exp(−(x − 400)²/200²)."""

    size, actions = 500, 10

    def pay(self, actions):
        total = actions.sum()
        return np.full(self.size, total * np.exp(-(((total - 400) / 200) ** 2)))


class Ising(Crowd):
    """Spins on a 20×20 torus. Each gets half the sum of its products with its four neighbours."""

    size, actions = 400, 2

    def __init__(self):
        super().__init__()
        grid = np.arange(self.size).reshape(20, 20)
        self.near = np.stack(
            [np.roll(grid, d, axis).ravel() for axis in (0, 1) for d in (1, -1)], 1
        )
        names = np.array(self.possible_agents)[self.near].tolist()
        self.infos = {a: {"neighbours": n} for a, n in zip(self.infos, names, strict=True)}

    def pay(self, actions):
        spins = 2 * actions - 1
        return spins * spins[self.near].sum(axis=1) / 2


class Foraging(Crowd):
    """One of four patches pays 1. Each step, an agent gets a hint that is right 40% of the time.

    It was made so that the crowd's last choices carry what no single agent knows.
    """

    size, actions, sights = 200, 4, 4

    def look(self):
        guesses = self.rng.integers(self.actions, size=self.size)
        return np.where(self.rng.random(self.size) < 0.2, self.hidden, guesses)

    def pay(self, actions):
        return (actions == self.hidden).astype(float)
