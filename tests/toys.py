"""Small simulators and environments whose best episodes are known."""

import copy
import itertools
import os
import random
import signal
import threading
from pathlib import Path

import gymnasium as gym
import numpy as np

from playout import BatchSimulator, Outcome


class Table:
    """Step t pays `rewards[t][action]`. The state is the step and the actions so far, in base A."""

    def __init__(self, rewards, deaths=(), losses=()):
        self.rewards = np.array(rewards, float)
        self.action_space = gym.spaces.Discrete(self.rewards.shape[1])
        self.deaths, self.losses = np.zeros((2, *self.rewards.shape), bool)
        for flags, places in ((self.deaths, deaths), (self.losses, losses)):
            for place in places:
                flags[place] = True
        self.stepped = 0

    def reset(self, seed):
        states = np.zeros((1, 2), np.int64)
        return Outcome(states, states, np.zeros(1), np.zeros(1, bool))

    def step(self, states, actions):
        self.stepped += len(actions)
        time = states[:, 0].copy()
        states[:, 0] += 1  # In place, as simulators may.
        states[:, 1] = (states[:, 1] * self.action_space.n + actions) % 1009
        over = states[:, 0] == len(self.rewards)
        place = (time, actions)
        lost = self.losses[place]
        return Outcome(states, states, self.rewards[place], self.deaths[place], over, lost=lost)


def slow_poison(delay, length=40):
    """Action 1 at step 3 pays 5, and kills `delay` steps later. Every step pays 1."""

    def step(states, actions):
        time, poisoned = states.T
        bites = (time == 3) & (actions == 1)
        states = np.stack([time + 1, poisoned | bites], axis=1)
        return states, 1 + 5 * bites, (time + 1 == length) | (poisoned & (time == 3 + delay) > 0)

    return BatchSimulator(step, np.zeros(2, np.int64), 2)


def homing():
    """A point that pays its distance from 0 for 30 steps."""

    def step(states, actions):
        position = states["position"] + 0.25 * actions
        cost = np.linalg.norm(position, axis=1)
        return {"position": position, "time": states["time"] + 1}, -cost, states["time"] == 29

    start = {"position": np.array([1.0, -1.0]), "time": 0}
    return BatchSimulator(step, start, gym.spaces.Box(-1, 1, (2,)))


def ordering(costs):
    """Visit each place once, at `costs[previous][next]`. The mask bars those visited."""
    costs = np.array(costs)

    def step(states, actions):
        seen, here = states
        rows = np.arange(len(actions))
        assert not seen[rows, actions].any()
        seen[rows, actions] = True
        return (seen, actions), -costs[here, actions], seen.all(axis=1)

    start = (np.arange(len(costs)) == 0, 0)
    return BatchSimulator(step, start, len(costs), mask=lambda states: ~states[0])


def cheapest_order(costs):
    orders = itertools.permutations(range(1, len(costs)))
    return min(sum(costs[a][b] for a, b in itertools.pairwise((0, *order))) for order in orders)


class Walk(gym.Env):
    """A noisy walk that reuses its observation array. `flaw` keeps it from copying faithfully."""

    action_space = gym.spaces.Discrete(3, start=-1)
    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))
    shared = 0

    def __init__(self, flaw=None, folder=None):
        self.flaw, self.folder = flaw, folder
        self.lock = threading.Lock() if flaw == "lock" else None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = np.zeros(2, np.float32)
        if self.flaw == "unseeded":
            self.state[0] = random.random()
        return self.state, {}

    def step(self, action):
        noise = random.random() if self.flaw == "global noise" else self.np_random.random()
        self.state += (action + 0.1 * noise, 1)
        reward, late = float(self.state[0]), self.state[1] > 150
        if self.flaw == "class state":
            Walk.shared += 1
            reward += Walk.shared
        if self.flaw == "late noise" and late:
            reward += random.random()
        if self.flaw == "late NaN" and late:
            reward = float("nan")
        if self.flaw == "dies" and late and not Path(self.folder, "died").exists():
            Path(self.folder, "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return self.state, reward, False, bool(self.state[1] >= 200), {}

    def __deepcopy__(self, memo):
        twin = object.__new__(Walk)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        if self.flaw == "forgetful":
            twin.state[0] = 0
        return twin


def plain_score(episode, dtype=None):
    """An outside judge of an episode.json."""
    env = gym.make(episode["env"], **episode["env_kwargs"])
    env.reset(seed=episode["seed"])
    score, over = 0.0, False
    for action in episode["actions"]:
        assert not over
        _, reward, terminated, truncated, _ = env.step(
            np.array(action, dtype) if isinstance(action, list) else action
        )
        score, over = score + reward, terminated or truncated
    assert over == episode["finished"]
    return score
