"""The swarm of Hernández Cerezo and Duran Ballester's "Fractal AI" (2018): step, score, clone."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, cast

import numpy as np

from playout.errors import PlayoutError
from playout.planning.actions import Actions
from playout.planning.config import Hooks, ResolvedConfig
from playout.planning.contract import ActionRepeat, Held, Outcome, States
from playout.planning.states import each, take

Row = dict[str, object]


class Walkers(NamedTuple):
    """A row for each walker. No array is ever changed in place, so old swarms can be kept."""

    states: States
    observations: np.ndarray
    masks: np.ndarray | None
    score: np.ndarray  # The simulator's rewards, summed since the episode began.
    total: np.ndarray  # The same of the rewards that the search pursues.
    last: np.ndarray  # What the last hold added to `total`.
    time: np.ndarray  # Steps since the episode began.
    origin: np.ndarray  # An index of the planner's choice, which a clone inherits.
    losses: np.ndarray  # Lives lost since the episode began.


class Move(NamedTuple):
    """The walkers after one hold each."""

    walkers: Walkers
    actions: np.ndarray
    steps: np.ndarray
    ended: np.ndarray  # The episode is over.
    timed_out: np.ndarray  # And it was not terminal.
    lost: np.ndarray
    won: np.ndarray

    @property
    def dead(self) -> np.ndarray:
        return self.ended | self.lost


class BestPath(NamedTuple):
    """The best path's score and length, and the swarm's size."""

    score: float
    steps: int
    finished: bool  # It reaches the episode's end.
    alive: int
    walkers: int


def log_relative(values: np.ndarray) -> np.ndarray:
    """The log of the paper's relativisation: e^z up to the mean, and 1 + ln(1 + z) above it."""
    centred = values - values.mean()
    deviation = np.sqrt(centred @ centred / len(values))
    if deviation <= 1e-12 * abs(values[0]):  # Equal, but for rounding.
        return np.zeros(len(values))
    z = centred / deviation
    return np.where(z > 0, np.log1p(np.log1p(np.abs(z))), z)


class Swarm:
    """Moves any walkers through one simulator, and counts the `samples`."""

    def __init__(
        self, simulator: ActionRepeat, config: ResolvedConfig, hooks: Hooks, seed: int
    ) -> None:
        self.config, self.samples = config, 0
        self.rows: list[Row] = []  # For the metrics. A planner adds them, and the task takes them.
        self.actions = Actions(simulator.action_space)
        self.rng = np.random.default_rng([seed, 1])
        self.dt_mean: float = config.dt_mean
        self.has_prior = hooks.prior is not None
        self._simulator, self._hooks = simulator, hooks
        indices = None if hooks.observation else getattr(simulator, "categorical", None)
        self._categorical = indices if indices is not None and indices.any() else None

    @property
    def mean_hold(self) -> float:
        """About how many steps a move takes."""
        return self.config.dt_unit * max(self.config.min_dt, self.dt_mean)

    def start(self, seed: int) -> Walkers:
        """One walker at the episode's start."""
        return self.walker_at(self._simulator.reset(seed))

    def walker_at(self, first: Outcome) -> Walkers:
        """One walker that has taken no step, in the one state of `first`."""
        zero, none, seen = np.zeros(1), np.zeros(1, np.int64), self._observed(first)
        return Walkers(first.states, seen, first.masks, zero, zero, zero, none, none, none)

    def draw(self, walkers: Walkers) -> np.ndarray:
        size = len(walkers.time)
        if self._hooks.prior is None:
            return self.actions.draw(self.rng, size, walkers.masks)
        chosen = self._hooks.prior(
            walkers.observations.copy(), each(np.copy, walkers.masks), self.rng
        )
        return self.actions.rounded(self.actions.checked(chosen, size, walkers.masks, "The prior"))

    def durations(self, walkers: Walkers, allowance: float) -> np.ndarray | None:
        """How long each holds its next action. None if `allowance` samples cannot move them all."""
        config, size = self.config, len(walkers.time)
        if self._hooks.dt is not None:
            dt = _numbers("dt", self._hooks.dt(walkers.observations.copy(), self.rng), size)
        elif config.dt_std:
            dt = np.abs(self.rng.normal(self.dt_mean, config.dt_std, size))
        else:
            dt = np.full(size, self.dt_mean)
        units = dt.clip(config.min_dt, config.max_episode_steps).astype(np.int64)
        if units.sum() * config.dt_unit > allowance:
            most = int(allowance // (size * config.dt_unit))
            if most < config.min_dt:
                return None
            units = np.minimum(units, most)
        return units * config.dt_unit

    def move(self, walkers: Walkers, actions: np.ndarray, counts: np.ndarray) -> Move:
        return self._move(self._simulator.hold, walkers, actions, counts)

    def roll_out(self, walkers: Walkers, plans: np.ndarray, counts: np.ndarray) -> Move | None:
        """One move along `plans[N, steps]`. None if the simulator or a hook needs every step."""
        roll_out = getattr(self._simulator, "roll_out", None)
        if roll_out is None or self._hooks.reward or self._hooks.end:
            return None
        return self._move(roll_out, walkers, plans, counts)._replace(actions=plans[:, 0])

    def _move(
        self,
        step: Callable[[States, np.ndarray, np.ndarray, bool], Held],
        walkers: Walkers,
        actions: np.ndarray,
        counts: np.ndarray,
    ) -> Move:
        config, hooks, size = self.config, self._hooks, len(actions)
        counts = np.minimum(counts, config.max_episode_steps - walkers.time)
        now, steps, last_rewards = step(walkers.states, actions, counts, config.can_win)
        self.samples += int(steps.sum())
        gain, terminated, time = now.rewards, now.terminated, walkers.time + steps
        assert now.lost is not None
        if hooks.reward is not None:
            gain = last_rewards = _numbers("reward", hooks.reward(each(np.copy, now)), size)
        if hooks.end is not None:
            terminated = terminated | (_numbers("end", hooks.end(each(np.copy, now)), size) != 0)
        ended = terminated | now.ended | (time >= config.max_episode_steps)
        won = terminated & ~now.lost & config.can_win
        if config.sure_wins:
            won &= last_rewards > 0
        moved = Walkers(
            now.states, self._observed(now), now.masks, walkers.score + now.rewards,
            walkers.total + gain, gain, time, walkers.origin, walkers.losses + now.lost,
        )  # fmt: skip
        return Move(moved, actions, steps, ended, ended & ~terminated, now.lost, won)

    def move_until(self, walkers: Walkers, actions: np.ndarray, until: int) -> Move:
        """A move of the usual durations, cut short where a walker's time would pass `until`."""
        counts = cast(np.ndarray, self.durations(walkers, np.inf))
        return self.move(walkers, actions, np.minimum(counts, until - walkers.time))

    def follow(self, walker: Walkers, actions: np.ndarray) -> Iterator[Move]:
        """The moves of one walker that takes these actions, one a step, until its episode ends."""
        flat = actions.reshape(len(actions), self.actions.low.size)
        changes = np.flatnonzero((flat[1:] != flat[:-1]).any(axis=1)) + 1
        step = 0
        for stop in [*changes.tolist(), len(actions)]:
            while step < stop:
                move = self.move(walker, actions[step : step + 1], np.array([stop - step]))
                yield move
                if move.ended[0]:
                    return
                walker, step = move.walkers, step + int(move.steps[0])

    def reached(self, total: float, finished: bool) -> bool:
        """Whether a path meets `stop_at`. A target of 0 or less needs a finished path."""
        target = self.config.stop_at
        return target is not None and total >= target and (finished or target > 0)

    def clone(self, walkers: Walkers, dead: np.ndarray, balance: float) -> Walkers:
        """Let each walker copy a living companion, or stay. At least one must be alive."""
        return take(walkers, self.sources(walkers, dead, balance))

    def sources(
        self, walkers: Walkers, dead: np.ndarray, balance: float, novelty: np.ndarray | None = None
    ) -> np.ndarray:
        """The index that each walker copies. Fitness is computed over living walkers only.

        `novelty` is a log for each walker, and takes the place of its distance from the others.
        """
        rng, living = self.rng, np.flatnonzero(~dead)
        count = len(living)
        companions = rng.integers(count, size=len(dead))
        sources = living[companions]
        if count > 1:
            rewards = (walkers.total if self.config.accumulate else walkers.last)[living]
            if novelty is None:
                diversity = log_relative(self.distances(walkers.observations.take(living, axis=0)))
            else:
                diversity = novelty[living]
            fitness = diversity + balance * log_relative(rewards)
            # Copy with probability (V_k − V_i) / V_i, in logs so that no balance overflows.
            stays = np.log1p(rng.random(count)) >= fitness[companions[living]] - fitness
            if self.config.keep_best:
                best = np.flatnonzero(rewards == rewards.max())
                stays[best[fitness[best].argmax()]] = True
            sources[living[stays]] = living[stays]
        return sources

    def clone_by_reward(self, totals: np.ndarray) -> np.ndarray:
        """The index that each walker copies: a random other's, if that has a higher total."""
        others = self.rng.integers(len(totals), size=len(totals))
        return np.where(totals[others] > totals, others, np.arange(len(totals)))

    def distances(self, observations: np.ndarray) -> np.ndarray:
        """From each to `neighbours` random others, summed."""
        count, config = len(observations), self.config
        rows = observations.reshape(count, -1)
        rows = rows.astype(np.result_type(rows.dtype, np.float32), copy=False)
        weights = np.ones(rows.shape[1], rows.dtype)
        if config.standardize:
            variance = (rows - rows[0]).var(axis=0)  # Exactly 0 where all are equal.
            if self._categorical is not None:
                variance[self._categorical] = 1.0
            np.divide(1, variance, out=weights, where=variance > 1e-30)
        total = np.zeros(count)
        for shifts in self.rng.integers(1, count, size=(config.neighbours, count)):
            squares = np.square(rows - rows.take(np.arange(count) + shifts, axis=0, mode="wrap"))
            if self._categorical is not None:  # Two categories are the same or they are not.
                squares[:, self._categorical] = squares[:, self._categorical] > 0
            total += np.sqrt(squares @ weights)
        return total

    def _observed(self, outcome: Outcome) -> np.ndarray:
        if self._hooks.observation is None:
            return outcome.observations
        seen = np.array(self._hooks.observation(each(np.copy, outcome)))
        if seen.shape[:1] != outcome.rewards.shape or seen.dtype.kind not in "biuf":
            raise PlayoutError("The observation function must give numbers, a row for each walker.")
        if not np.isfinite(seen[~outcome.terminated]).all():
            raise PlayoutError("The observation function gave NaN or infinity.")
        return seen


def _numbers(name: str, given: object, size: int) -> np.ndarray:
    """What one of the user's functions gave, as a number for each walker."""
    values = np.asarray(given)
    if values.dtype.kind not in "biuf" or values.size not in (1, size):
        what = repr(given) if values.ndim == 0 else f"{values.dtype} of shape {values.shape}"
        raise PlayoutError(f"The {name} function must give a number for each walker, not {what}.")
    if not (np.abs(values) < 1e30).all():
        raise PlayoutError(f"The {name} function gave NaN or infinity.")
    return np.full(size, values.ravel(), np.float64)
