"""What Fractal Monte Carlo adds to the paper's: a remembered plan, and smooth actions."""

import collections

import numpy as np

from playout.planning.noise import SmoothActions
from playout.planning.rollouts import follow_plans
from playout.planning.swarm import Move, Swarm, Walkers

_VISITED = 128  # The latest decisions, whose observations are kept.
_FRESH = 0.25  # The share of smooth moves that hold a uniform action instead.
_FOLLOWERS = 4  # One walker in this many starts along the remembered plan, if actions are held.


class Guide:
    """Moves the swarm of one decision after another, and records each walker's actions.

    The first walker follows the last decision's best plan to its end. With smooth actions, the
    others draw theirs around that plan. With held actions, some follow it for a while.
    """

    def __init__(self, swarm: Swarm) -> None:
        self._swarm, self._config = swarm, swarm.config
        self.smooth = swarm.actions.continuous and swarm.config.smoothness > 0
        self.smooth &= not swarm.has_prior
        self._noise = SmoothActions(swarm.actions, swarm.config, swarm.rng) if self.smooth else None
        self._plan = np.empty((0, *swarm.actions.shape), swarm.actions.dtype)
        self._visited = collections.deque[np.ndarray](maxlen=_VISITED)
        self._paths = self._plan[None]  # [walkers, steps, ...], of which `_steps` are taken.
        self._steps = self._follows = np.zeros(0, np.int64)

    def begin(self, size: int, observation: np.ndarray) -> None:
        self._visited.append(observation.ravel())
        known = self._plan = self._plan[self._config.period :]
        self._paths = np.zeros((size, 0, *known.shape[1:]), known.dtype)
        self._steps, self._follows = np.zeros((2, size), np.int64)
        if len(known):
            unit, count = self._config.dt_unit, 0 if self.smooth else size // _FOLLOWERS
            self._follows[:count] = unit * self._swarm.rng.integers(
                1, -(-len(known) // unit), count, endpoint=True
            )
            self._follows[0] = len(known)

    def move(self, walkers: Walkers, counts: np.ndarray) -> Move:
        """Its `actions` are the first that each walker took."""
        size, length = len(counts), int(counts.max())
        rows, times = np.arange(size)[:, None], self._steps[:, None] + np.arange(length)
        if (more := times.max() + 1 - self._paths.shape[1]) > 0:
            self._extend(max(more, self._config.horizon))
        plans = self._swarm.draw(walkers)[:, None].repeat(length, axis=1)
        if self._noise is not None:
            near = self._swarm.rng.random(size) >= _FRESH
            plans[near] = self._drawn(self._noise, times[near])
        follows = times < np.minimum(self._follows, len(self._plan))[:, None]
        plans[follows] = self._plan[times[follows]]
        move = follow_plans(self._swarm, walkers, plans, counts)
        self._paths[rows, times], self._steps = plans, self._steps + move.steps
        return move._replace(actions=plans[:, 0])

    def clone(self, sources: np.ndarray, dead: np.ndarray) -> np.ndarray:
        """Let the records follow these sources, which it gives back with the first walker kept."""
        if not dead[0] and self._follows[0] > self._steps[0]:
            copies = np.flatnonzero(sources == 0)
            if len(copies):
                sources[copies[0]] = sources[0]
            else:  # It takes the place of a walker that has another copy, if there is one.
                sources[np.bincount(sources)[sources].argmax()] = sources[0]
            sources[0] = 0
        stays = sources == np.arange(len(sources))
        self._paths, self._steps = self._paths[sources], self._steps[sources]
        self._follows = np.where(stays, self._follows, 0)
        return sources

    def remoteness(self, observations: np.ndarray) -> np.ndarray:
        """How far each row is from where the latest decisions were made, on average."""
        rows, visited = observations.reshape(len(observations), -1), np.array(self._visited)
        variance = np.concatenate([rows, visited]).var(axis=0, dtype=float)
        weights = np.divide(1, variance, out=np.zeros(len(variance)), where=variance > 1e-30)
        return np.square(rows - visited.mean(axis=0)) @ weights

    def path(self, row: int) -> np.ndarray:
        return self._paths[row, : self._steps[row]].copy()

    def remember(self, path: np.ndarray) -> None:
        if self._config.memory:
            self._plan = path

    def _extend(self, steps: int) -> None:
        blank = np.zeros((len(self._paths), steps, *self._plan.shape[1:]), self._plan.dtype)
        self._paths = np.concatenate([self._paths, blank], axis=1)

    def _drawn(self, noise: SmoothActions, times: np.ndarray) -> np.ndarray:
        length = self._paths.shape[1]
        mean = np.broadcast_to(noise.centre, self._paths.shape[1:])
        if len(self._plan):
            mean = self._plan.take(np.arange(length), axis=0, mode="clip")
        scales = self._swarm.rng.uniform(0, 1, (len(times), 1, *[1] * (mean.ndim - 1)))
        drawn = noise.around(mean, scales * noise.deviation, len(times))
        return drawn[np.arange(len(times))[:, None], times]
