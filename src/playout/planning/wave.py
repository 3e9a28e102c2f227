"""Swarm Wave: one swarm runs through the whole episode, and the best path it took is the plan."""

from typing import NamedTuple

import numpy as np

from playout.planning.backtracking import Backtracker, Snapshot
from playout.planning.contract import States
from playout.planning.states import take
from playout.planning.swarm import BestPath, Move, Swarm, Walkers
from playout.planning.tree import ROOT, Branch, Tree

_REFINING = 0.8  # The share of later waves that start from a point on the best path.
_GREEDY_ROUNDS = (0, 2)  # Further rounds of cloning in those, by reward alone.
_PRUNE_ITERATIONS = 16  # The tree gains at least this many layers between prunings.


class _Path(NamedTuple):
    total: float
    time: int
    score: float
    node: int
    won: bool  # With no loss on the way.


class Wave:
    """Searches the whole episode with one swarm. A walker's `origin` is its node of the `tree`."""

    def __init__(self, swarm: Swarm, start: Walkers) -> None:
        self.tree = Tree()
        self._swarm, self._config = swarm, swarm.config
        self._walkers = start._replace(origin=np.full(1, ROOT))
        self._backtracker = Backtracker(self._walkers, self._config.patience)
        self._open = _Path(start.total[0], int(start.time[0]), start.score[0], ROOT, False)
        self._finished: _Path | None = None
        self._longest = 0  # Of the episodes that have ended.
        self._alive = self._config.walkers
        self._prune_at = 0
        self._rewardless_until = self._greedy_rounds = 0
        self._waves, self._bounded, self._best_dt = 0, False, 0.0
        swarm.dt_mean = self._config.dt_mean * self._config.dt_factors[0]

    def follow(self, actions: np.ndarray) -> None:
        """Take these actions, one a step, as the start of the path."""
        for move in self._swarm.follow(self._walkers, actions):
            walker = move.walkers._replace(origin=self._walkers.origin)
            self._walkers = self._record(move._replace(walkers=walker))
            if move.ended[0]:
                self._walkers = self._backtracker.go_back(None)
            elif move.lost[0]:
                self._backtracker.accept(Snapshot(self._backtracker.depth + 1, self._walkers))
            else:
                self._backtracker.advance(self._walkers)

    def advance(self, allowance: float) -> str | None:
        """One iteration of at most `allowance` samples. Gives the reason if the search is over."""
        swarm, config, walkers = self._swarm, self._config, self._walkers
        if reason := self._goal():
            return reason
        if len(walkers.time) < config.walkers:
            walkers = take(walkers, np.arange(config.walkers) % len(walkers.time))
        counts = swarm.durations(walkers, allowance)
        if counts is None:
            return "samples"
        move = swarm.move(walkers, swarm.draw(walkers), counts)
        walkers, dead = self._record(move), move.dead
        self._alive = config.walkers - int(np.count_nonzero(dead))
        if move.won.any() and self._backtracker.before_loss:
            self._walkers = self._backtracker.undo_losses()
        elif self._bounded and self._outlived(walkers):
            self._start_over(allowance - move.steps.sum())
        elif self._alive:
            rewardless = self._backtracker.depth < self._rewardless_until
            self._walkers = swarm.clone(walkers, dead, 0.0 if rewardless else config.balance)
            for _ in range(0 if rewardless else self._greedy_rounds):
                self._walkers = take(self._walkers, swarm.clone_by_reward(self._walkers.total))
            self._backtracker.advance(self._walkers)
        else:
            self._go_back(walkers, move, allowance - move.steps.sum())
        if config.prune and len(self.tree) >= self._prune_at:
            self.prune()
        return None

    def best(self) -> BestPath:
        best = self._best()
        finished = best is self._finished
        return BestPath(float(best.score), best.time, finished, self._alive, self._config.walkers)

    def best_state(self) -> States:
        return take(self._walkers.states, np.array([self._walkers.total.argmax()]))

    def path(self) -> Branch:
        return self.tree.branch(self._best().node)

    def prune(self) -> None:
        held = [walkers.origin for walkers in (self._walkers, *self._backtracker.swarms())]
        held += [np.array([path.node]) for path in (self._open, self._finished) if path]
        numbers = self.tree.prune(np.concatenate(held))

        def renumbered(walkers: Walkers) -> Walkers:
            return walkers._replace(origin=numbers[walkers.origin])

        self._walkers = renumbered(self._walkers)
        self._backtracker.rewrite(renumbered)
        self._open = self._open._replace(node=int(numbers[self._open.node]))
        if self._finished:
            self._finished = self._finished._replace(node=int(numbers[self._finished.node]))
        self._prune_at = 4 * len(self.tree) + _PRUNE_ITERATIONS * self._config.walkers

    def _go_back(self, walkers: Walkers, move: Move, allowance: float) -> None:
        backtracker, depth = self._backtracker, self._backtracker.depth
        if not move.timed_out.all():
            survivors = np.flatnonzero(~move.ended)
            self._walkers = backtracker.go_back(
                take(walkers, survivors) if len(survivors) else None
            )
            # A reward may have led to the loss, so half of the retries ignore rewards.
            self._rewardless_until = depth if self._swarm.rng.random() < 0.5 else 0
            if backtracker.depth or len(survivors):
                return
        else:
            self._rewardless_until = 0
        self._start_over(allowance)

    def _start_over(self, allowance: float) -> None:
        """Start a wave with the next dt factor. After one each, most start on the best path."""
        swarm, factors = self._swarm, self._config.dt_factors
        self._walkers, self._waves = self._backtracker.restart(), self._waves + 1
        swarm.dt_mean = self._config.dt_mean * factors[self._waves % len(factors)]
        first_round = self._waves < len(factors)
        self._bounded = first_round or swarm.rng.random() < _REFINING
        if not first_round and self._best_dt and swarm.rng.random() < 0.5:
            swarm.dt_mean = self._best_dt
        self._greedy_rounds = 0
        if self._bounded and not first_round:
            self._greedy_rounds = swarm.rng.choice(_GREEDY_ROUNDS)
            actions = self.path().each_step()[:-1]
            steps = int(min(swarm.rng.random() * len(actions), allowance))
            self.follow(actions[: steps - steps % self._config.dt_unit])

    def _outlived(self, walkers: Walkers) -> bool:
        """Whether every walker has more steps than the best episode, and a lower total."""
        best = self._finished
        return (
            best is not None and walkers.time.min() > best.time and walkers.total.max() < best.total
        )

    def _record(self, move: Move) -> Walkers:
        """Add a move to the tree, and keep any better path."""
        walkers = move.walkers
        seen = walkers.observations if self._config.record else None
        nodes = self.tree.add(walkers.origin, Branch(move.actions, move.steps, walkers.last, seen))

        def path(i: int | np.intp) -> _Path:
            time, node = int(walkers.time[i]), int(nodes[i])
            won = bool(move.won[i]) and self._backtracker.before_loss is None
            return _Path(walkers.total[i], time, walkers.score[i], node, won)

        ended = np.flatnonzero(move.ended)
        if len(ended):
            self._longest = max(self._longest, int(walkers.time[ended].max()))
            best = path(ended[np.lexsort((move.won[ended], walkers.total[ended]))[-1]])
            known = self._finished
            if known is None or (best.total, best.won) > (known.total, known.won):
                self._finished, self._best_dt = best, self._swarm.dt_mean
        if len(ended) < len(nodes):
            gains = np.where(move.ended, -1.0, np.maximum(walkers.total, 0.0))
            ahead = np.where(gains == gains.max(), walkers.time, -1)
            best = path(np.where(ahead == ahead.max(), walkers.total, -np.inf).argmax())
            self._open = max(self._open, best, key=_progress)
        return walkers._replace(origin=nodes)

    def _best(self) -> _Path:
        """The best finished path, unless an unfinished one scores more and is at least as long."""
        finished, unfinished = self._finished, self._open
        if finished is None or (unfinished.total > finished.total and self._is_ahead(unfinished)):
            return unfinished
        return finished

    def _is_ahead(self, path: _Path) -> bool:
        return path.time >= self._longest or self._swarm.reached(path.total, False)

    def _goal(self) -> str | None:
        best = self._best()
        if self._swarm.reached(best.total, best is self._finished):
            return "stop_at"
        return "won" if best.won and self._config.stop_at is None else None


def _progress(path: _Path) -> tuple[float, int, float]:
    """Where every step costs, the best unfinished path is the longest, and not the empty one."""
    return max(path.total, 0.0), path.time, path.total
