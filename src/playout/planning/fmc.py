"""Fractal Monte Carlo: a fresh swarm for each decision, whose living walkers vote."""

import dataclasses
import math

import numpy as np

from playout.planning.config import ResolvedConfig
from playout.planning.online import Decision
from playout.planning.states import take
from playout.planning.swarm import Move, Row, Swarm, Walkers


@dataclasses.dataclass
class Controller:
    """The size, budget and balance of the next decision's swarm."""

    config: ResolvedConfig
    walkers: int
    budget: int
    balance: float

    def adjust(self, time: float) -> None:
        """Steer the mean time that walkers reach towards the horizon.

        The ratio of the two is clipped to [0.5, 2], which limits the effect of one decision.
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
        ending = _BestEnding()
        alive = np.zeros(0, np.int64)
        while (counts := swarm.durations(walkers, limit - swarm.samples)) is not None:
            move = swarm.move(walkers, actions, counts)
            walkers, dead = move.walkers, move.dead
            np.maximum.at(best, walkers.origin, walkers.total)
            ending.add(move)
            alive = np.flatnonzero(~dead)
            if not len(alive):
                break
            walkers = swarm.clone(walkers, dead, balance)
            alive = np.arange(size)
            actions = swarm.draw(walkers)
        living = size - int(np.count_nonzero(dead))
        origins, totals = walkers.origin[alive], walkers.total[alive]
        for _ in range(swarm.config.settle if len(alive) else 0):
            origins, totals = take((origins, totals), swarm.clone_by_reward(totals))
        if (origin := ending.better_than(totals, start.total[0])) is not None:
            origins, totals = np.array([origin]), np.zeros(1)
        details: Row = {"budget": budget, "balance": balance}
        if swarm.actions.count:
            details |= self._by_action(first, origins, best - start.total[0])
        elif swarm.actions.continuous:
            details["action_std"] = first[origins].std(axis=0).tolist()
        if swarm.config.adaptive and living:  # With none alive, the time reached is no guide.
            controller.adjust(float(walkers.time.mean() - start.time[0]))
        return Decision(swarm.actions.vote(first[origins], totals), living, size, details)

    def _by_action(self, first: np.ndarray, origins: np.ndarray, best: np.ndarray) -> Row:
        actions = self._swarm.actions
        index, rewards = first - actions.low, np.full(actions.count, -np.inf)
        np.maximum.at(rewards, index, best)
        shares = np.bincount(index[origins], minlength=actions.count) / len(origins)
        tried = [reward if reward > -math.inf else None for reward in rewards.tolist()]
        return {"distribution": shares.tolist(), "best_rewards": tried}


class _BestEnding:
    """The best walker that terminated or lost a life. Such walkers are left out of the vote."""

    def __init__(self) -> None:
        self._best: tuple[bool, float, bool, int, int] | None = None

    def add(self, move: Move) -> None:
        dead, walkers = np.flatnonzero(move.dead), move.walkers
        if len(dead):
            keys = (~move.lost, walkers.total, move.won, walkers.time, walkers.origin)
            i = dead[np.lexsort([key[dead] for key in keys[3::-1]])[-1]]
            no_loss, total, won, time, origin = (key[i].item() for key in keys)
            if self._best is None or (no_loss, total, won, time) > self._best[:4]:
                self._best = (no_loss, total, won, time, origin)

    def better_than(self, living: np.ndarray, before: float) -> int | None:
        """Its origin, if no walker is alive or its total beats all of theirs.

        Only a win beats living walkers that have gained, as they may gain more past the horizon.
        """
        if self._best is None:
            return None
        no_loss, total, won, _, origin = self._best
        if not len(living):
            return origin
        best = living.max()
        return origin if (total >= best if won else no_loss and total > best <= before) else None
