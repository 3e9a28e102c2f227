"""Fractal Monte Carlo: a swarm for each decision, whose living walkers vote."""

import dataclasses
import math

import numpy as np

from playout.planning.config import ResolvedConfig
from playout.planning.guide import Guide
from playout.planning.online import Decision
from playout.planning.states import take
from playout.planning.swarm import Move, Row, Swarm, Walkers


@dataclasses.dataclass
class Adaptation:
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
        self._adaptation = Adaptation(
            config, config.walkers, config.walkers * config.horizon, config.balance
        )
        guide = Guide(swarm)
        self._guide = guide if config.memory or guide.smooth else None  # None in the paper's form.

    def __call__(self, start: Walkers, allowance: float) -> Decision | None:
        swarm, adaptation = self._swarm, self._adaptation
        size, budget, balance = adaptation.walkers, adaptation.budget, adaptation.balance
        if allowance < budget:
            return None
        limit = swarm.samples + budget
        walkers = take(start, np.zeros(size, np.int64))._replace(origin=np.arange(size))
        guide, first = self._guide, None
        if guide:
            guide.begin(size, start.observations[0])
        else:
            actions = swarm.draw(walkers)
        best = np.full(size, -np.inf)  # The highest total that each first action has led to.
        ending = _BestEnding()
        alive, explores = np.zeros(0, np.int64), False
        while (counts := swarm.durations(walkers, limit - swarm.samples)) is not None:
            move = guide.move(walkers, counts) if guide else swarm.move(walkers, actions, counts)
            walkers, dead = move.walkers, move.dead
            first = move.actions if first is None else first
            np.maximum.at(best, walkers.origin, walkers.total)
            ending.add(move, guide)
            alive = np.flatnonzero(~dead)
            if not len(alive):
                break
            explores = swarm.config.memory and _is_flat(start, walkers, ending)
            if guide and explores:
                sources = swarm.clone_by_reward(guide.remoteness(walkers.observations))
            else:
                sources = swarm.sources(walkers, dead, balance)
            walkers = take(walkers, guide.clone(sources, dead) if guide else sources)
            alive = np.arange(size)
            if not guide:
                actions = swarm.draw(walkers)
        assert first is not None
        living = size - int(np.count_nonzero(dead))
        voters = alive
        for _ in range(swarm.config.settle if len(alive) else 0):
            voters = voters[swarm.clone_by_reward(walkers.total[voters])]
        origins, totals, plan = walkers.origin[voters], walkers.total[voters], None
        if (origin := ending.better_than(totals, start.total[0])) is not None:
            origins, totals, plan = np.array([origin]), np.zeros(1), ending.path
        action = swarm.actions.vote(first[origins], totals)
        if guide:
            if plan is None and explores:
                plan = guide.path(int(guide.remoteness(walkers.observations).argmax()))
            elif plan is None:
                plan = guide.path(self._leader(walkers, first[walkers.origin], action))
            guide.remember(plan)
            action = plan[0] if swarm.config.memory else action
        details: Row = {"budget": budget, "balance": balance}
        if swarm.actions.count:
            details |= self._by_action(first, origins, best - start.total[0])
        elif swarm.actions.continuous:
            details["action_std"] = first[origins].std(axis=0).tolist()
        if swarm.config.adaptive and living:  # With none alive, the time reached is no guide.
            adaptation.adjust(float(walkers.time.mean() - start.time[0]))
        return Decision(action, living, size, details, plan)

    def _leader(self, walkers: Walkers, first: np.ndarray, voted: np.ndarray) -> int:
        """The walker with the best total, and then the furthest from the others.

        Unless actions are continuous, it is one whose `first` action won the vote.
        """
        swarm, size = self._swarm, len(first)
        agrees = (first == voted).reshape(size, -1).all(axis=1) | swarm.actions.continuous
        distances = swarm.distances(walkers.observations) if size > 1 else np.zeros(1)
        return int(np.lexsort((distances, walkers.total, agrees))[-1])

    def _by_action(self, first: np.ndarray, origins: np.ndarray, best: np.ndarray) -> Row:
        actions = self._swarm.actions
        index, rewards = first - actions.low, np.full(actions.count, -np.inf)
        np.maximum.at(rewards, index, best)
        shares = np.bincount(index[origins], minlength=actions.count) / len(origins)
        tried = [reward if reward > -math.inf else None for reward in rewards.tolist()]
        return {"distribution": shares.tolist(), "best_rewards": tried}


def _is_flat(start: Walkers, walkers: Walkers, ending: "_BestEnding") -> bool:
    """Whether nothing was gained within the horizon, and no walker did better or worse."""
    totals = walkers.total
    return ending.path is None and totals.min() == totals.max() <= start.total[0]


class _BestEnding:
    """The best walker that terminated or lost a life. Such walkers are left out of the vote."""

    def __init__(self) -> None:
        self._best: tuple[bool, float, bool, int, int] | None = None
        self.path: np.ndarray | None = None  # Its actions, if a guide has recorded them.

    def add(self, move: Move, guide: Guide | None) -> None:
        dead, walkers = np.flatnonzero(move.dead), move.walkers
        if len(dead):
            keys = (~move.lost, walkers.total, move.won, walkers.time, walkers.origin)
            i = dead[np.lexsort([key[dead] for key in keys[3::-1]])[-1]]
            no_loss, total, won, time, origin = (key[i].item() for key in keys)
            if self._best is None or (no_loss, total, won, time) > self._best[:4]:
                self._best = (no_loss, total, won, time, origin)
                self.path = guide.path(i) if guide else None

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
