"""Swarm Wave: one swarm runs through the whole episode, and the best path it took is the plan."""

from typing import NamedTuple

import numpy as np

from playout.planning.backtracking import AdaptiveBacktracker, Backtracker, Snapshot
from playout.planning.contract import States
from playout.planning.curiosity import Curiosity
from playout.planning.frontier import Frontier
from playout.planning.hazards import MAX_COLUMNS, Hazards
from playout.planning.lineage_prior import LineagePrior
from playout.planning.states import take
from playout.planning.swarm import BestPath, Move, Swarm, Walkers
from playout.planning.tree import ROOT, Branch, Tree

_REFINING = 0.8  # The share of later waves that start from a point on the best path.
_GREEDY_ROUNDS = (0, 2)  # Further rounds of cloning in those, by reward alone.
_LONGEST_ANIMATION = 16  # In iterations.
_REPEATING = 0.5  # The chance that an exploring walker repeats the action that led to its state.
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
        self._short_holds = False  # In this retry.
        self._costs = False  # Whether any move has had a negative reward.
        self._frontier: Frontier | None = None
        self._hazards: Hazards | None = None
        self._curiosity: Curiosity | None = None
        self._prior: LineagePrior | None = None
        if self._config.archive:
            self._frontier = Frontier(swarm)
            self._backtracker = AdaptiveBacktracker(
                self._walkers, self._config.patience, lambda: swarm.mean_hold
            )
            if start.observations.dtype == np.uint8 and start.observations.size <= MAX_COLUMNS:
                self._hazards = Hazards(self.tree, start.observations.size, swarm.mean_hold)
                self._curiosity = Curiosity(swarm)
            if swarm.actions.count and start.masks is None and not swarm.has_prior:
                self._prior = LineagePrior(swarm, self.tree)

    def follow(self, actions: np.ndarray) -> None:
        """Take these actions, one a step, as the start of the path."""
        for move in self._swarm.follow(self._walkers, actions):
            walker = move.walkers._replace(origin=self._walkers.origin)
            self._walkers = self._record(move._replace(walkers=walker)).walkers
            if move.ended[0]:
                self._walkers = self._backtracker.go_back(None)
            elif move.lost[0]:
                self._backtracker.accept(Snapshot(self._backtracker.depth + 1, self._walkers))
            else:
                self._backtracker.advance(self._walkers)

    def advance(self, allowance: float) -> str | None:
        """One iteration of at most `allowance` samples. Gives the reason if the search is over."""
        if reason := self._goal():
            return reason
        frontier = self._frontier if self._frontier and self._frontier.left else None
        if not (self._explore(frontier, allowance) if frontier else self._move_swarm(allowance)):
            return "samples"
        if self._config.prune and len(self.tree) >= self._prune_at:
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
        archive = self._frontier.archive if self._frontier else None
        held += [archive.held().walkers.origin] if archive else []
        numbers = self.tree.prune(np.concatenate(held))

        def renumbered(walkers: Walkers) -> Walkers:
            return walkers._replace(origin=numbers[walkers.origin])

        self._walkers = renumbered(self._walkers)
        self._backtracker.rewrite(renumbered)
        if archive:
            archive.rewrite(renumbered)
        self._open = self._open._replace(node=int(numbers[self._open.node]))
        if self._finished:
            self._finished = self._finished._replace(node=int(numbers[self._finished.node]))
        self._prune_at = 4 * len(self.tree) + _PRUNE_ITERATIONS * self._config.walkers

    def _move_swarm(self, allowance: float) -> bool:
        """Move and clone. Gives whether there were enough samples."""
        swarm, config, walkers = self._swarm, self._config, self._walkers
        backtracker = self._backtracker
        if len(walkers.time) < config.walkers:
            walkers = take(walkers, np.arange(config.walkers) % len(walkers.time))
        counts = swarm.durations(walkers, allowance)
        if counts is None:
            return False
        if self._short_holds and backtracker.obstacle:
            counts = -(-counts // (2 * config.period)) * config.period
        healthy = not self._alarms(walkers).all()
        move = self._moved(walkers, counts)
        walkers, dead, alarms = move.walkers, move.dead, self._alarms(move.walkers)
        doomed = self._alive > 0 and bool(alarms[~dead].all())
        if self._frontier:
            self._frontier.watch(move, retrying=backtracker.obstacle is not None)
        if move.won.any() and backtracker.before_loss:
            self._walkers = backtracker.undo_losses()
        elif self._bounded and self._outlived(walkers):
            self._start_over(allowance - move.steps.sum())
        elif doomed and healthy and backtracker.at_obstacle:
            self._go_back(None, allowance - move.steps.sum())
        elif doomed and healthy and (earlier := backtracker.dodge()):
            self._walkers = earlier
        elif self._alive:
            self._walkers = self._cloned(walkers, dead, (alarms > alarms[~dead].min()) & ~dead)
            if not (doomed and self._is_dying(walkers)):
                backtracker.advance(self._walkers)
            if self._prior:
                self._prior.learn(self._walkers)
            if self._frontier and not (backtracker.obstacle and backtracker.obstacle.survivors):
                self._frontier.start_if_stalled(backtracker.snapshots())
        elif move.timed_out.all():
            self._rewardless_until = 0
            self._start_over(allowance - move.steps.sum())
        else:
            survivors = np.flatnonzero(~move.ended)
            lost = take(walkers, survivors) if len(survivors) else None
            self._go_back(lost, allowance - move.steps.sum())
        return True

    def _moved(self, walkers: Walkers, counts: np.ndarray) -> Move:
        """Move the swarm, and learn from two of its walkers what actions control."""
        actions = self._prior.draw(len(counts)) if self._prior else self._swarm.draw(walkers)
        twins = self._curiosity.twins(walkers, counts) if self._curiosity else None
        move = self._record(self._swarm.move(walkers, actions, counts))
        if self._curiosity and self._hazards and twins is not None and not move.dead[twins].any():
            seen = walkers.observations[twins[:1]], *move.walkers.observations[twins, None]
            self._curiosity.novelty.compare(*seen)
            self._hazards.positions = self._curiosity.novelty.positions
        return move

    def _cloned(self, walkers: Walkers, dead: np.ndarray, doomed: np.ndarray) -> Walkers:
        """Doomed walkers count as dead. One may go on, in case its alarm is false."""
        swarm, rewardless = self._swarm, self._backtracker.depth < self._rewardless_until
        novelty = None
        if self._curiosity and self._frontier:  # While rewards come, they are the better guide.
            weight = 1.0 if rewardless else self._frontier.staleness
            novelty = weight * self._curiosity.bonus(walkers)
        balance = 0.0 if rewardless else self._config.balance
        sources = swarm.sources(walkers, dead | doomed, balance, novelty)
        for _ in range(0 if rewardless else self._greedy_rounds):
            sources = sources[swarm.clone_by_reward(walkers.total[sources])]
        if doomed.any() and len(sources) > 2:
            probe = np.where(doomed, walkers.total, -np.inf).argmax()
            if not probe or walkers.total[probe] > walkers.total[sources].max():
                sources[probe], sources[0] = sources[0], probe  # `Hazards` follows the first.
        return take(walkers, sources)

    def _explore(self, frontier: Frontier, allowance: float) -> bool:
        """One iteration from the frontier's archive. Gives whether there were enough samples."""
        swarm, backtracker = self._swarm, self._backtracker
        starts = frontier.archive.choose(self._config.walkers)
        counts = swarm.durations(starts.walkers, allowance)
        if counts is None:
            return False
        # Two moves of one length from one state show what the actions control.
        pairs = counts[: len(counts) // 2 * 2].reshape(-1, 2)
        pairs[:] = pairs[:, :1] if 2 * counts.sum() <= allowance else pairs.min(1, keepdims=True)
        move = swarm.move(starts.walkers, self._exploring_actions(starts.walkers), counts)
        move = self._record(move)
        found = frontier.arrive(starts, move, self._alarms(move.walkers) > 0)
        if move.won.any() and backtracker.before_loss:
            frontier.left, self._walkers = 0, backtracker.undo_losses()
        elif found is not None:
            self._walkers = backtracker.graft(frontier.archive.lineage(found, self.tree))
            self._rewardless_until, self._bounded = 0, False
        return True

    def _exploring_actions(self, walkers: Walkers) -> np.ndarray:
        """Some repeat the action that led to their state, which was rare enough to be chosen."""
        swarm, actions = self._swarm, self._swarm.draw(walkers)
        last = self.tree.columns()["actions"][walkers.origin]
        repeats = swarm.rng.random(len(last)) < _REPEATING
        repeats &= (np.arange(len(last)) % 2 == 0) & (walkers.origin != ROOT)
        if walkers.masks is not None:
            repeats &= swarm.actions.legal(last, walkers.masks)
        actions[repeats] = last[repeats]
        return actions

    def _alarms(self, walkers: Walkers) -> np.ndarray:
        """For each walker, the number of signs that it is sure to lose a life."""
        return self._hazards.alarms(walkers) if self._hazards else np.zeros(len(walkers.time), int)

    def _is_dying(self, doomed: Walkers) -> bool:
        """Whether the alarms went off so lately that an animation may explain them."""
        before = self._backtracker.latest
        since = (doomed.time.mean() - before.time.mean()) / self._swarm.mean_hold
        return since < _LONGEST_ANIMATION and not self._alarms(before).all()

    def _go_back(self, survivors: Walkers | None, allowance: float) -> None:
        """After every walker has died."""
        backtracker, depth = self._backtracker, self._backtracker.depth
        self._walkers = backtracker.go_back(survivors)
        # A reward may have led to the loss, so half of the retries ignore rewards.
        self._rewardless_until = depth if self._swarm.rng.random() < 0.5 else 0
        if self._frontier and self._config.dt_std:
            self._short_holds = self._swarm.rng.random() < 0.5
        if not backtracker.depth and survivors is None:
            self._start_over(allowance)

    def _start_over(self, allowance: float) -> None:
        """Start a wave with the next dt factor. After one each, most start on the best path."""
        swarm, factors = self._swarm, self._config.dt_factors
        self._walkers, self._waves = self._backtracker.restart(), self._waves + 1
        swarm.dt_mean = self._config.dt_mean * factors[self._waves % len(factors)]
        if self._frontier:
            self._frontier.wave_ended()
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

    def _record(self, move: Move) -> Move:
        """Add a move to the tree, and keep any better path. Its origins become the new nodes."""
        walkers = move.walkers
        self._costs |= bool(walkers.last.min() < 0)
        seen = walkers.observations if self._config.record or self._hazards else None
        nodes = self.tree.add(walkers.origin, Branch(move.actions, move.steps, walkers.last, seen))

        def path(i: int | np.intp) -> _Path:
            time, node = int(walkers.time[i]), int(nodes[i])
            won = bool(move.won[i]) and not walkers.losses[i]
            return _Path(walkers.total[i], time, walkers.score[i], node, won)

        ended = np.flatnonzero(move.ended)
        if len(ended):
            self._longest = max(self._longest, int(walkers.time[ended].max()))
            best = path(ended[np.lexsort((move.won[ended], walkers.total[ended]))[-1]])
            known = self._finished
            if known is None or (best.total, best.won) > (known.total, known.won):
                self._finished, self._best_dt = best, self._swarm.dt_mean
                if self._frontier:
                    self._frontier.improved()
        if len(ended) < len(nodes):
            gains = np.where(move.ended, -1.0, np.maximum(walkers.total, 0.0))
            ahead = np.where(gains == gains.max(), walkers.time, -1)
            best = path(np.where(ahead == ahead.max(), walkers.total, -np.inf).argmax())
            self._open = max(self._open, best, key=_progress)
        move = move._replace(walkers=walkers._replace(origin=nodes))
        self._alive = len(nodes) - int(np.count_nonzero(move.dead))
        if self._hazards:
            self._hazards.learn(move)
        return move

    def _best(self) -> _Path:
        """The best finished path, unless an unfinished one scores more and is at least as long."""
        finished, unfinished = self._finished, self._open
        if finished is None or (unfinished.total > finished.total and self._is_ahead(unfinished)):
            return unfinished
        return finished

    def _is_ahead(self, path: _Path) -> bool:
        keeps_its_lead = self._frontier is not None and not self._costs
        return (
            keeps_its_lead or path.time >= self._longest or self._swarm.reached(path.total, False)
        )

    def _goal(self) -> str | None:
        best = self._best()
        if self._swarm.reached(best.total, best is self._finished):
            return "stop_at"
        # Where no point is ever lost, an ending has beaten nobody, and a higher score may exist.
        unopposed = self._frontier is not None and self._config.sure_wins and not self._costs
        return "won" if best.won and not unopposed and self._config.stop_at is None else None


def _progress(path: _Path) -> tuple[float, int, float]:
    """Where every step costs, the best unfinished path is the longest, and not the empty one."""
    return max(path.total, 0.0), path.time, path.total
