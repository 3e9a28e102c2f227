"""A crowd leaves a hall by two narrow doors. Each person is an agent, who is gone once outside.

playout train examples.evacuation:Hall --out runs/hall
playout eval runs/hall --env examples.evacuation:Hall --video hall.gif
"""

from typing import ClassVar

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

import playout

MOVES = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)])
PLAN = """
###########################
#.........................#
#.........................#
#.........................#
#.....#...................#
#.....#...................#
D.....#...................#
#.....#...................D
#.....#...................#
#.....#...................#
#.........................#
#.........................#
#.........................#
###########################
"""
TILES = np.array([list(row) for row in PLAN.split()])
WALLS, DOORS = np.pad(TILES == "#", 2, constant_values=True), np.pad(TILES == "D", 2)


class Hall(ParallelEnv):
    """Each step inside costs 1. A person sees where they are, and who is within two tiles."""

    metadata: ClassVar = {"name": "hall", "render_modes": ["rgb_array"], "render_fps": 8}

    def __init__(self, people=60, render_mode=None):
        self.possible_agents = [f"person_{i}" for i in range(people)]
        self.render_mode = render_mode

    def observation_space(self, agent):
        return Box(0, 30, (27,))

    def action_space(self, agent):
        return Discrete(len(MOVES))

    def reset(self, seed=None, options=None):
        self.rng, self.clock = np.random.default_rng(seed), 0
        self.agents = list(self.possible_agents)
        self.places = self.rng.permutation(np.argwhere(~WALLS & ~DOORS))[: len(self.agents)]
        return self.look()

    def step(self, actions):
        wanted = self.places + MOVES[[actions[agent] for agent in self.agents]]
        taken = set(map(tuple, self.places.tolist()))  # A tile is free a step after it is left.
        for i in self.rng.permutation(len(wanted)):
            if (tile := tuple(wanted[i].tolist())) not in taken:
                taken.add(tile)
                self.places[i] = tile
        self.clock += 1
        (observations, infos), agents = self.look(), self.agents
        out, late = DOORS[*self.places.T], self.clock >= 150
        self.agents = [] if late else [a for a, gone in zip(agents, out, strict=True) if not gone]
        self.places = self.places[~out]
        left = dict(zip(agents, out.tolist(), strict=True))
        infos = {agent: infos[agent] | {"outside": left[agent]} for agent in agents}
        return observations, dict.fromkeys(agents, -1.0), left, dict.fromkeys(agents, late), infos

    def look(self):
        crowd = np.zeros(WALLS.shape, np.float32)
        crowd[*self.places.T] = 1
        near = np.lib.stride_tricks.sliding_window_view(crowd, (5, 5))[*(self.places - 2).T]
        rows = np.hstack([self.places, near.reshape(-1, 25)], dtype=np.float32)
        masks = ~WALLS[*(self.places[:, None] + MOVES).T].T
        infos = {
            agent: {"action_mask": mask} for agent, mask in zip(self.agents, masks, strict=True)
        }
        return dict(zip(self.agents, rows, strict=True)), infos

    def render(self):
        picture = np.full((*WALLS.shape, 3), 245, np.uint8)
        picture[WALLS], picture[DOORS] = (70, 70, 80), (90, 190, 110)
        picture = picture.repeat(16, axis=0).repeat(16, axis=1)
        disc = np.hypot(*np.mgrid[-7.5:8, -7.5:8]) < 6.5
        for y, x in 16 * self.places:
            picture[y : y + 16, x : x + 16][disc] = (40, 100, 200)
        return picture[32:-32, 32:-32]


if __name__ == "__main__":
    run = playout.train(Hall, steps=20_000)
    print("Mean steps to get out:", -playout.evaluate(run, 20, env=Hall).mean_return)
