"""Playing an episode one decision at a time, each from a fresh look ahead."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from playout.planning.contract import States
from playout.planning.planner import Standing, played, reached
from playout.planning.swarm import Move, Swarm, Walkers
from playout.planning.tree import Branch, Tree


class Decision(NamedTuple):
    action: np.ndarray
    alive: int
    walkers: int
    details: dict[str, Any]  # For the metrics.


Decide = Callable[[Walkers, float], Decision | None]
"""From one walker and the samples that are left, to its action; None if they are too few."""


class Online:
    """A `Planner`. Each decision is played for `min_dt`, and those steps are not samples."""

    def __init__(self, swarm: Swarm, start: Walkers, decide: Decide) -> None:
        self._swarm, self._walker, self._decide = swarm, start, decide
        self._tree = Tree()
        self._ended = self._won = False
        self._alive = self._size = swarm.config.walkers
        self._notes: list[dict[str, Any]] = []

    def follow(self, actions: np.ndarray) -> None:
        for move in played(self._swarm, self._walker, actions):
            self._take(move)

    def advance(self, allowance: float) -> str | None:
        swarm, walker = self._swarm, self._walker
        if reached(swarm.config.stop_at, walker.total[0], self._ended):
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
        note = {"step": int(walker.time[0]), "action": decision.action.tolist()}
        note |= {"decision_samples": after - before, "alive": self._alive, "walkers": self._size}
        self._notes.append(note | decision.details)
        return None

    def standing(self) -> Standing:
        score, steps = float(self._walker.score[0]), int(self._walker.time[0])
        return Standing(score, steps, self._ended, self._alive, self._size)

    def leader(self) -> States:
        return self._walker.states

    def path(self) -> Branch:
        return self._tree.branch(len(self._tree) - 1)

    def notes(self) -> list[dict[str, Any]]:
        notes, self._notes = self._notes, []
        return notes

    def _take(self, move: Move) -> None:
        self._walker, self._ended, self._won = move.walkers, bool(move.ended[0]), bool(move.won[0])
        edge = Branch(move.actions, move.steps, move.walkers.last)
        self._tree.add(np.array([len(self._tree) - 1]), edge)
