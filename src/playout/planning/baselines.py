"""Random shooting and UCT, with the prior, dt, losses and budget of Fractal Monte Carlo."""

import dataclasses
import math

import numpy as np

from playout.planning.online import Decision
from playout.planning.states import take
from playout.planning.swarm import Swarm, Walkers


def rollouts(
    swarm: Swarm, walkers: Walkers, actions: np.ndarray, until: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Take these actions and then the prior's, until each walker dies or its time is `until`.

    Gives each one's total, its time, and whether it lost a life; and how many lived.
    """
    size = len(actions)
    totals, times, lost = np.zeros(size), np.zeros(size, np.int64), np.zeros(size, bool)
    rows, living = np.arange(size), size
    while True:
        move = swarm.move_until(walkers, actions, until)
        totals[rows], times[rows], lost[rows] = move.walkers.total, move.walkers.time, move.lost
        living -= int(np.count_nonzero(move.dead))
        going = np.flatnonzero(~move.dead & (move.walkers.time < until))
        if not len(going):
            return totals, times, lost, living
        walkers, rows = take((move.walkers, rows), going)
        actions = swarm.draw(walkers)


@dataclasses.dataclass
class Shooting:
    """A `Decide`: the first action of the best of many random rollouts.

    Samples left by rollouts that end early go to more rollouts.
    """

    swarm: Swarm

    def __call__(self, start: Walkers, allowance: float) -> Decision | None:
        swarm, config = self.swarm, self.swarm.config
        budget = config.walkers * config.horizon
        if allowance < budget:
            return None
        limit, until = swarm.samples + budget, start.time[0] + config.horizon
        batches, alive = [], 0
        while size := (limit - swarm.samples) // config.horizon:
            walkers = take(start, np.zeros(size, np.int64))
            first = swarm.draw(walkers)
            totals, times, lost, living = rollouts(swarm, walkers, first, until)
            batches.append((first, totals, times, lost))
            alive += living
        first, totals, times, lost = map(np.concatenate, zip(*batches, strict=True))
        return Decision(first[np.lexsort((times, totals, ~lost))[-1]], alive, len(first), {})


@dataclasses.dataclass
class _Node:
    walker: Walkers
    action: np.ndarray
    leaf: bool
    lost: bool = False
    visits: int = 0
    returns: float = 0.0
    losses: int = 0
    children: list["_Node"] = dataclasses.field(default_factory=list)
    untried: list[int] | None = None


@dataclasses.dataclass
class UCT:
    """A `Decide`: the UCT of Kocsis and Szepesvári (2006), which plays the best child by mean.

    Returns are scaled by the lowest and highest seen, and a life lost costs twice that range.
    Where actions cannot be listed, a node has √visits children (Couëtoux et al., 2011).
    """

    swarm: Swarm
    _low: float = 0.0
    _high: float = 0.0

    def __call__(self, start: Walkers, allowance: float) -> Decision | None:
        swarm, config = self.swarm, self.swarm.config
        budget = config.walkers * config.horizon
        if allowance < budget:
            return None
        limit, until = swarm.samples + budget, int(start.time[0]) + config.horizon
        root, alive = _Node(start, np.empty(0), False), 0
        self._low, self._high = math.inf, -math.inf
        # A visit to a known end costs no samples, so the visits need a limit of their own.
        while limit - swarm.samples >= config.horizon and root.visits < budget:
            path = [root]
            while not path[-1].leaf and path[-1].visits + (path[-1] is root):
                path.append(self._descend(path[-1], until))
            walker = path[-1].walker
            total, lost = float(walker.total[0]), path[-1].lost
            if not path[-1].leaf:
                totals, _, losses, living = rollouts(swarm, walker, swarm.draw(walker), until)
                total, lost, alive = float(totals[0]), bool(losses[0]), alive + living
            self._low, self._high = min(self._low, total), max(self._high, total)
            for node in path:
                node.visits += 1
                node.returns += total
                node.losses += lost
        return Decision(max(root.children, key=self._value).action, alive, root.visits, {})

    def _descend(self, node: _Node, until: int) -> _Node:
        swarm, walker = self.swarm, node.walker
        action = self._new_action(node)
        if action is None:
            scale = swarm.config.exploration * math.sqrt(math.log(node.visits))
            return max(node.children, key=lambda c: self._value(c) + scale / math.sqrt(c.visits))
        move = swarm.move_until(walker, action, until)
        leaf = bool(move.dead[0] or move.walkers.time[0] >= until)
        node.children.append(_Node(move.walkers, action[0], leaf, bool(move.lost[0])))
        return node.children[-1]

    def _new_action(self, node: _Node) -> np.ndarray | None:
        swarm, actions, masks = self.swarm, self.swarm.actions, node.walker.masks
        if not actions.count:
            return swarm.draw(node.walker) if len(node.children) ** 2 <= node.visits else None
        if node.untried is None:
            legal = np.arange(actions.count) if masks is None else np.flatnonzero(masks[0])
            node.untried = swarm.rng.permutation(legal + actions.low).tolist()
        return np.array([node.untried.pop()], actions.dtype) if node.untried else None

    def _value(self, node: _Node) -> float:
        mean = (node.returns / node.visits - self._low) / (self._high - self._low or 1.0)
        return mean - 2 * node.losses / node.visits
