"""The backward algorithm (Salimans and Chen, 2018): episodes that start along a plan.

They start near the plan's end, where the reward is easy to find, and further back as the policy
succeeds. Nothing imitates the plan, so it does no harm that its actions are random where they do
not matter. A start is reached by playing the plan's actions, so no simulator has to be copied.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from playout.envs.actions import Action
from playout.envs.adapter import GymBatch
from playout.envs.contract import State, Step, View
from playout.envs.episode import Episode
from playout.envs.make import Env
from playout.envs.snapshots import is_atari

_STRIDE = 0.04  # The share of a plan by which a success moves its start back.
_SETBACK = 0.25  # Of that stride, by which a failure moves it forward.
_SLACK = 16  # An episode is cut off after this many steps, and twice as many as the plan had left.
_LEAD_IN = 8  # The most steps to starts, for each step that is learned from.


class Route(NamedTuple):
    """A plan, as the training environment plays it."""

    seed: int
    actions: np.ndarray  # Encoded.
    rewards: np.ndarray
    terminated: bool

    @property
    def goal(self) -> int:
        """Its steps up to the last reward that is not zero."""
        paid = np.flatnonzero(self.rewards)
        return int(paid[-1]) + 1 if len(paid) else len(self.rewards)

    def matched(self, start: int, gain: float, terminated: bool) -> bool:
        """Whether an episode that began after `start` of its steps has done about as well."""
        own = self.rewards[start:].sum()
        if own > 0:
            return bool(gain >= own / 2)
        return terminated == self.terminated and bool(gain >= 2 * own - _SLACK * self._step_cost)

    @property
    def _step_cost(self) -> float:
        return float(np.median(np.abs(self.rewards)))


class BackwardStarts(GymBatch):
    """A batch in which a `share` of the copies start along the `routes`, until all are learned."""

    whole: np.ndarray  # For each of the latest `measures`, whether its episode had its own start.

    def __init__(
        self,
        routes: list[Route],
        share: float,
        make: Callable[[], Env],
        size: int,
        episode_cap: int,
        frames: int,
        shrink: bool,
    ) -> None:
        super().__init__(make, size, episode_cap, frames, shrink)
        self._routes, self._share = routes, share
        self._rng = np.random.default_rng(0)
        self._goals = np.array([route.goal for route in routes])
        self.starts = self._goals - 1.0  # For each route. −1 once it has been learned.
        self._on = np.full((size, 2), -1)  # Each copy's route and start, or −1.
        self._before = np.zeros(size)  # Its score at that start.
        self._lead_in = 0
        for episode in self._all()[: self._copies]:
            deterministic(episode.env)

    @property
    def _copies(self) -> int:
        return int(np.ceil(self._share * self.size))

    def factory(self, size: int) -> Callable[[], GymBatch]:
        settings = self.episode_cap, self.frames, self.shrink
        return functools.partial(type(self), self._routes, self._share, self.make, size, *settings)

    def reset(self, seed: int) -> View:
        self._rng, self._on[:] = np.random.default_rng([seed, 1]), -1
        for episode in self.episodes:
            episode.cap = self.episode_cap
        super().reset(seed)
        for episode in self.episodes[: self._copies]:
            self._restart(episode, False)
        return self._view(self.episodes)

    def step(self, actions: np.ndarray, exactly: list[Action] | None = None) -> Step:
        ordinary = self._on[:, 0] < 0
        step = super().step(actions, exactly)
        self.whole = ordinary[step.terminated | step.truncated]
        return step

    def save(self) -> State:
        own = {"starts": self.starts.copy(), "on": self._on.copy(), "before": self._before.copy()}
        own |= {"lead_in": self._lead_in, "rng": self._rng.bit_generator.state}
        return super().save() | {"backward": own}

    def restore(self, state: State) -> View | None:
        own = state["backward"]
        self.starts, self._on, self._before = (own[k].copy() for k in ("starts", "on", "before"))
        self._lead_in, self._rng.bit_generator.state = own["lead_in"], own["rng"]
        for episode, (index, start) in zip(self.episodes, self._on.tolist(), strict=True):
            episode.cap = self.episode_cap if index < 0 else self._cap(index, start)
        return super().restore(state)

    def _restart(self, episode: Episode, terminated: bool) -> None:
        row = self.episodes.index(episode)
        if row >= self._copies:
            return episode.reset()
        index, start = self._on[row].tolist()
        if index >= 0:
            gain, stride = episode.score - self._before[row], max(_STRIDE * self._goals[index], 1)
            if self._routes[index].matched(start, gain, terminated):
                earlier = max(start - stride, 0) if start else -1
                self.starts[index] = min(self.starts[index], earlier)
            elif self.starts[index] >= 0:
                later = self.starts[index] + _SETBACK * stride
                self.starts[index] = min(later, self._goals[index] - 1)
        self._on[row], episode.cap = -1, self.episode_cap
        waiting = np.flatnonzero(self.starts >= 0)
        affordable = self._lead_in <= _LEAD_IN * self._steps * self.size + self._goals.sum()
        if not (len(waiting) and affordable and self._lead(row, int(self._rng.choice(waiting)))):
            episode.reset(int(self._rng.integers(2**32)))  # The plan's seed would repeat.

    def _lead(self, row: int, index: int) -> bool:
        """Play a route up to its start. False if that fails, as rounding can make it."""
        episode, route = self.episodes[row], self._routes[index]
        start = int(self.starts[index])
        episode.reset(route.seed)
        self._lead_in += start
        if not self._play(episode, route.actions[:start]):
            return False
        self._on[row], self._before[row] = (index, start), episode.score
        episode.cap = self._cap(index, start)
        return True

    def _cap(self, index: int, start: int) -> int:
        return min(start + 2 * int(self._goals[index] - start) + _SLACK, self.episode_cap)


def deterministic(env: Env) -> Env:
    """An Atari game with no idle starts and no sticky actions, as plans are made. Or `env`."""
    for name in ("noops", "patience") if is_atari(env) and hasattr(env, "noops") else ():
        setattr(env, name, 0)
    if is_atari(env):  # It takes effect at the next reset with a seed.
        env.get_wrapper_attr("ale").setFloat("repeat_action_probability", 0.0)
    return env
