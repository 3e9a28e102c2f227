"""Playing an episode one decision at a time, each from a new lookahead search."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from playout.planning.contract import States
from playout.planning.swarm import BestPath, Move, Row, Swarm, Walkers
from playout.planning.tree import Branch, Tree


class Decision(NamedTuple):
    action: np.ndarray
    alive: int
    walkers: int
    details: Row  # For the metrics.
    plan: np.ndarray | None = None  # The actions that it expects to take, one a step.


Decide = Callable[[Walkers, float], Decision | None]
"""From one walker and the samples that are left, to its action; None if they are too few."""


class Online:
    """Has the methods of `Wave`. A decision is played for `min_dt`, which counts as no samples."""

    def __init__(self, swarm: Swarm, start: Walkers, decide: Decide) -> None:
        self._swarm, self._walker, self._decide = swarm, start, decide
        self._tree = Tree()
        self._ended = self._won = False
        self._alive = self._size = swarm.config.walkers

    def follow(self, actions: np.ndarray) -> None:
        for move in self._swarm.follow(self._walker, actions):
            self._take(move)

    def advance(self, allowance: float) -> str | None:
        swarm, walker = self._swarm, self._walker
        if swarm.reached(walker.total[0], self._ended):
            return "stop_at"
        if self._ended:
            return "won" if self._won else "ended"
        before = swarm.samples
        decision = self._decide(walker, allowance)
        if decision is None:
            return "samples"
        self._alive, self._size, after = decision.alive, decision.walkers, swarm.samples
        action = decision.action[None]
        for _ in range(swarm.config.min_dt):
            self._take(swarm.move(self._walker, action, np.array([swarm.config.dt_unit])))
            masks = self._walker.masks
            if self._ended or (masks is not None and not swarm.actions.legal(action, masks)[0]):
                break
        swarm.samples = after
        row: Row = {"step": int(walker.time[0]), "action": decision.action.tolist()}
        row |= {"decision_samples": after - before, "alive": self._alive, "walkers": self._size}
        swarm.rows.append(row | decision.details)
        return None

    def best(self) -> BestPath:
        score, steps = float(self._walker.score[0]), int(self._walker.time[0])
        return BestPath(score, steps, self._ended, self._alive, self._size)

    def best_state(self) -> States:
        return self._walker.states

    def path(self) -> Branch:
        return self._tree.branch(len(self._tree) - 1)

    def _take(self, move: Move) -> None:
        self._walker, self._ended, self._won = move.walkers, bool(move.ended[0]), bool(move.won[0])
        edge = Branch(move.actions, move.steps, move.walkers.last)
        self._tree.add(np.array([len(self._tree) - 1]), edge)
