"""Fractal Monte Carlo: a fresh swarm for each decision, whose living walkers vote."""

import dataclasses
import math
from typing import Any

import numpy as np

from playout.planning.online import Decision
from playout.planning.states import take
from playout.planning.swarm import Move, Swarm, Walkers


@dataclasses.dataclass
class Controller:
    """The size, budget and balance of the next decision's swarm."""

    config: Any
    walkers: int
    budget: int
    balance: float

    def adjust(self, time: float) -> None:
        """Steer the mean time that walkers reach towards the horizon.

        The ratio of the two is held within a factor of 2, so that one odd decision does no harm.
        """
        config = self.config
        ratio = self.balance = min(max(time / config.horizon, 0.5), 2.0)
        if ratio >= 1 and self.walkers < config.max_walkers:
            self.walkers = min(math.ceil(self.walkers * ratio), config.max_walkers)
        elif ratio >= 1:
            self.budget = int(self.budget / ratio)
        elif self.budget < config.max_decision_samples:
            self.budget = min(math.ceil(self.budget / ratio), config.max_decision_samples)
        else:
            self.walkers = max(int(self.walkers * ratio), min(2, self.walkers))
        least = max(config.min_horizon, config.min_dt * config.dt_unit)
        self.walkers = min(self.walkers, config.max_decision_samples // least)
        self.budget = max(self.budget, self.walkers * least)


class FractalMonteCarlo:
    """A `Decide`. A walker's `origin` is the index of its first action."""

    def __init__(self, swarm: Swarm) -> None:
        config = swarm.config
        self._swarm = swarm
        self._controller = Controller(
            config, config.walkers, config.walkers * config.horizon, config.balance
        )

    def __call__(self, start: Walkers, allowance: float) -> Decision | None:
        swarm, controller = self._swarm, self._controller
        size, budget, balance = controller.walkers, controller.budget, controller.balance
        if allowance < budget:
            return None
        limit = swarm.samples + budget
        walkers = take(start, np.zeros(size, np.int64))._replace(origin=np.arange(size))
        actions = first = swarm.draw(walkers)
        best = np.full(size, -np.inf)  # The highest total that each first action has led to.
        exits = _Exits()
        alive = np.zeros(0, np.int64)
        while (counts := swarm.durations(walkers, limit - swarm.samples)) is not None:
            move = swarm.move(walkers, actions, counts)
            walkers, dead = move.walkers, move.dead
            np.maximum.at(best, walkers.origin, walkers.total)
            exits.note(move)
            alive = np.flatnonzero(~dead)
            if not len(alive):
                break
            walkers = swarm.clone(walkers, dead, balance)
            alive = np.arange(size)
            actions = swarm.draw(walkers)
        living = size - int(np.count_nonzero(dead))
        origins, totals = walkers.origin[alive], walkers.total[alive]
        for _ in range(swarm.config.settle if len(alive) else 0):
            origins, totals = take((origins, totals), swarm.contest(totals))
        if (exit := exits.better_than(totals, start.total[0])) is not None:
            origins, totals = np.array([exit]), np.zeros(1)
        details: dict[str, Any] = {"budget": budget, "balance": balance}
        if swarm.actions.count:
            details |= self._by_action(first, origins, best - start.total[0])
        elif swarm.actions.continuous:
            details["action_std"] = first[origins].std(axis=0).tolist()
        if swarm.config.adaptive and living:  # A swarm that died out says nothing of its budget.
            controller.adjust(float(walkers.time.mean() - start.time[0]))
        return Decision(swarm.actions.pooled(first[origins], totals), living, size, details)

    def _by_action(
        self, first: np.ndarray, origins: np.ndarray, best: np.ndarray
    ) -> dict[str, Any]:
        actions = self._swarm.actions
        index, rewards = first - actions.low, np.full(actions.count, -np.inf)
        np.maximum.at(rewards, index, best)
        shares = np.bincount(index[origins], minlength=actions.count) / len(origins)
        tried = [reward if reward > -math.inf else None for reward in rewards.tolist()]
        return {"distribution": shares.tolist(), "best_rewards": tried}


class _Exits:
    """The dead do not vote. But an episode may end well, and every walker may die."""

    def __init__(self) -> None:
        self._best: tuple[bool, float, bool, int, int] | None = None

    def note(self, move: Move) -> None:
        dead, walkers = np.flatnonzero(move.dead), move.walkers
        if len(dead):
            keys = (~move.lost, walkers.total, move.won, walkers.time, walkers.origin)
            i = dead[np.lexsort([key[dead] for key in keys[3::-1]])[-1]]
            whole, total, won, time, origin = (key[i].item() for key in keys)
            if self._best is None or (whole, total, won, time) > self._best[:4]:
                self._best = (whole, total, won, time, origin)

    def better_than(self, living: np.ndarray, before: float) -> int | None:
        """The origin of the best death, if nobody lives or it beats all who do.

        While the living still gain, they may gain more beyond the horizon, so it takes a win.
        """
        if self._best is None:
            return None
        whole, total, won, _, origin = self._best
        if not len(living):
            return origin
        best = living.max()
        return origin if (total >= best if won else whole and total > best <= before) else None
