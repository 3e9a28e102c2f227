"""Small PettingZoo environments whose right answers are known."""

from typing import ClassVar

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary
from pettingzoo import ParallelEnv


class Base(ParallelEnv):
    """Agents see a cue from 0 to 2, and are paid 1 for naming it. Subclasses change `pay`."""

    metadata: ClassVar = {"name": "toy", "render_modes": ["rgb_array"]}
    render_mode, length = None, 5

    def __init__(self, names=("a_0", "a_1", "a_2")):
        self.possible_agents = list(names)

    def observation_space(self, agent):
        return Box(0, 1, (3,))

    def action_space(self, agent):
        return Discrete(3)

    def reset(self, seed=None, options=None):
        self.rng, self.clock = np.random.default_rng(seed), 0
        self.agents = list(self.possible_agents)
        return self.look(), {agent: {} for agent in self.agents}

    def look(self):
        self.cues = dict(zip(self.agents, self.rng.integers(3, size=len(self.agents)), strict=True))
        return {agent: np.eye(3, dtype=np.float32)[cue] for agent, cue in self.cues.items()}

    def pay(self, actions):
        return {agent: float(actions[agent] == self.cues[agent]) for agent in self.agents}

    def step(self, actions):
        assert actions.keys() == set(self.agents)
        self.clock += 1
        rewards, agents, over = self.pay(actions), self.agents, self.clock >= self.length
        seen, infos = self.look(), {agent: {"clock": self.clock} for agent in agents}
        self.agents = [] if over else agents
        return seen, rewards, dict.fromkeys(agents, False), dict.fromkeys(agents, over), infos

    def render(self):
        return np.full((16, 16, 3), 40 * self.clock, np.uint8)


class Duel(Base):
    """Each team gets its own share of right answers, less the other's."""

    def __init__(self, size=2):
        super().__init__([f"{team}_{i}" for team in ("red", "blue") for i in range(size)])

    def pay(self, actions):
        right, sides = super().pay(actions), np.repeat([1, -1], len(self.agents) // 2)
        lead = 2 * np.mean(sides * list(right.values()))
        return dict(zip(self.agents, sides * lead, strict=True))


class Unlike(Base):
    """The `pilot` turns a dial to its cue, and each `crew` member names theirs."""

    def __init__(self):
        super().__init__(["crew_0", "pilot", "crew_1"])

    def action_space(self, agent):
        return Box(0, 2, (1,)) if agent == "pilot" else Discrete(3, start=1)

    def pay(self, actions):
        chosen = {a: action[0] if a == "pilot" else action - 1 for a, action in actions.items()}
        return {agent: 1 - abs(chosen[agent] - self.cues[agent]) for agent in self.agents}


class Shifts(ParallelEnv):
    """Workers 0 to 3 come and go, and earn 1 a step. All see whether they are mortal, and a mask.

    Worker 0 is cut off after step 3, and is back for steps 6 and 7. Worker 1 dies after step 1,
    with NaN for its last observation. Worker 2 joins for step 3, and is cut off with everyone
    after step 7. Worker 3 never comes. Actions that a mask forbids fail.
    """

    possible_agents: ClassVar = [0, 1, 2, 3]
    ACTING: ClassVar = [[0, 1], [0], [0, 2], [2], [2], [0, 2], [0, 2], []]

    def observation_space(self, agent):
        return Dict({"observation": Box(0, 1, (1,)), "action_mask": MultiBinary(3)})

    def action_space(self, agent):
        return Discrete(3)

    def reset(self, seed=None, options=None):
        self.rng, self.clock, self.agents = np.random.default_rng(seed), 0, self.ACTING[0]
        return self.look(self.agents), {}

    def look(self, agents):
        self.masks = {agent: np.arange(3) != self.rng.integers(3) for agent in agents}
        mortal = {agent: [np.nan if self.clock and agent == 1 else agent == 1] for agent in agents}
        return {
            a: {"observation": np.float32(mortal[a]), "action_mask": self.masks[a]} for a in agents
        }

    def step(self, actions):
        assert sorted(actions) == self.agents
        assert all(self.masks[agent][action] for agent, action in actions.items())
        self.clock += 1
        acted, self.agents = self.agents, self.ACTING[self.clock]
        cut = {agent: agent != 1 and agent not in self.agents for agent in acted}
        seen = self.look(sorted({*acted, *self.agents}))
        return seen, dict.fromkeys(acted, 1.0), {a: a == 1 for a in acted}, cut, {}


class Secret(Base):
    """All are paid a number that only `state()` shows."""

    length = 1

    def look(self):
        self.secret = float(self.rng.normal())
        return super().look()

    def state(self):
        return np.array([self.secret])

    def pay(self, actions):
        return dict.fromkeys(self.agents, self.secret)


class Echo(Base):
    """A ring in which each is paid for repeating what its left neighbour last did. Only the first
    step has cues, and after it all see zeros."""

    def __init__(self, size=20):
        super().__init__([f"a_{i}" for i in range(size)])

    def reset(self, seed=None, options=None):
        self.last = None
        return super().reset(seed)[0], self.infos()

    def infos(self):
        names = self.possible_agents
        return {name: {"neighbours": [names[i - 1]]} for i, name in enumerate(names)}

    def step(self, actions):
        seen, rewards, terminated, truncated, _ = super().step(actions)
        names = self.possible_agents
        if self.last is not None:
            rewards = {n: float(actions[n] == self.last[names[i - 1]]) for i, n in enumerate(names)}
        self.last = actions
        return (
            {name: 0 * seen[name] for name in names},
            rewards,
            terminated,
            truncated,
            self.infos(),
        )
