"""Discounted CFR (Brown and Sandholm, 2019) on the public tree, with a vector over the hands."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numba.core import event

from playout.problems.poker.hands import ALL_HANDS, unblocked
from playout.problems.poker.postflop import terminals, traversal, tree
from playout.problems.poker.postflop.decisions import AVERAGE, BEST, UPDATE, Pass, Strategies
from playout.problems.poker.postflop.runouts import HandTables, Runouts, hand_tables, padded
from playout.problems.poker.postflop.schedule import make_schedule
from playout.problems.poker.postflop.simd import (
    FLOAT24,
    LANES,
    aligned_zeros,
    from_float24,
    to_float24,
)
from playout.problems.poker.postflop.traversal import Game, Workspace
from playout.runs.task import Say

# In iteration t, positive regrets are multiplied by t^α / (t^α + 1) and negative ones by a
# constant. The strategy has the weight t^γ in the average.
ALPHA, NEGATIVE, GAMMA = 1.5, 0.5, 3

# Rounding to the nearest would err the same way in each iteration, and spoil a long run's average.
# Steps of 256 / φ spread the threshold evenly over any stretch of iterations.
_DITHER_STEP = 159


class Verdict(NamedTuple):
    """Of the average strategies, in chips."""

    value: float  # OOP's share of the pot, plus what OOP wins of the later bets.
    exploitability: float  # The mean of what the two best responses gain.


class _Lock(NamedTuple):
    regrets: np.ndarray  # A view of the node's rows.
    places: np.ndarray  # Of the hands that are fixed.
    strategy: np.ndarray  # [actions, those hands]


class Solver:
    """Solves one spot. `ranges` is `[2, 1326]`, with no weight on a hand that the board blocks."""

    def __init__(
        self,
        betting: tree.Betting,
        runouts: Runouts,
        ranges: np.ndarray,
        workers: int = 1,
        tables: HandTables | None = None,
    ) -> None:
        self.betting, self.runouts, self.iterations = betting, runouts, 0
        self.scales = ranges.max(axis=1, keepdims=True)
        self.ranges = ranges / self.scales
        self.streets = tree.build(betting)
        self.tables = tables or hand_tables(runouts, ranges)
        schedule, self.placements = make_schedule(self.streets, betting.pot)
        self._stride = self.tables.spare + 1
        self._widths = -(-self.tables.held // LANES) * LANES
        sizes = np.array([place.rows for place in self.placements])[runouts.depth] * self._widths
        # The sums' rounding never feeds back into the regrets, so they can do with fewer bits.
        self.regrets, self.sums = aligned_zeros(sizes.sum()), np.zeros(sizes.sum(), FLOAT24)
        start = np.cumsum(sizes).reshape(-1, 2) - sizes
        free = np.zeros((0, self._stride), np.float32)
        strategies = Strategies(self.regrets, self.sums, start, np.zeros(0, np.int64), free)
        self._game = Game(schedule, self.tables, strategies)
        self._locks: dict[tuple[int, int], _Lock] = {}  # By board and node.
        self._top = self._workspace(range(len(self.streets)), 49, rivers=False)
        turns = range(1, len(self.streets) - 1)
        self._own = [self._workspace(turns, 1, rivers=True) for _ in range(min(workers, 49))]
        self._threads = ThreadPoolExecutor(max(1, workers - 1), "postflop")

    def hands(self, board: int, player: int) -> np.ndarray:
        """The player's hands on a board, as indices of `ALL_HANDS`, in the board's order."""
        return self.tables.hands[board, player, : self.tables.held[board, player]]

    def lock(self, board: int, node: int, strategy: np.ndarray) -> None:
        """Fix a node's strategy `[actions, 1326]`, before solving. A hand with NaN stays free."""
        player = self.streets[self.runouts.depth[board]].nodes["kind"][node]
        given = strategy[:, self.hands(board, player)]
        fixed = np.flatnonzero(~np.isnan(given[0]))
        rows = self._rows(self.regrets, board, node)
        self._locks[board, node] = _Lock(rows, fixed, given[:, fixed])
        self._rows(self.sums, board, node)[:, fixed] = to_float24(1e-20 * given[:, fixed])
        free = np.ones((1, self._stride), np.float32)
        free[0, fixed] = 0
        old = self._game.strategies
        start = self._start(board, node)
        at = np.searchsorted(old.locked, start)
        new = old._replace(
            locked=np.insert(old.locked, at, start), free=np.insert(old.free, at, free, axis=0)
        )
        self._game = self._game._replace(strategies=new)

    def is_locked(self, board: int, node: int) -> bool:
        """Whether any hand's strategy is fixed there."""
        return (board, node) in self._locks

    def iterate(self) -> None:
        """Update OOP's regrets, and then IP's."""
        self.iterations += 1
        for player in (0, 1):
            self._update(player)

    def _update(self, player: int) -> None:
        for regrets, hands, strategy in self._locks.values():
            regrets[:, hands] = strategy  # Regret matching then plays just this.
        age = (self.iterations - 1) ** ALPHA
        weight, dither = float(self.iterations) ** GAMMA, self.iterations * _DITHER_STEP % 256
        step = Pass(player, UPDATE, age / (age + 1), NEGATIVE, weight, dither)
        self._pass(step, 0, 0, self.ranges[None, 1 - player, self.hands(0, 1 - player)])

    def judge(self) -> Verdict:
        """The value and the exploitability. A best response keeps to the locks."""
        deals = self.ranges[0] @ unblocked(self.ranges[1])

        def chips(player: int, mode: int) -> float:
            reach = self.ranges[1 - player, self.hands(0, 1 - player)]
            values = self._pass(Pass(player, mode), 0, 0, reach[None])[0]
            return float(values @ self.ranges[player, self.hands(0, player)] / deals)

        gain = (chips(0, BEST) + chips(1, BEST)) / 2
        return Verdict(self.betting.pot / 2 + chips(0, AVERAGE), max(gain, 0.0))

    def strategy(self, board: int, node: int) -> np.ndarray:
        """The average strategy `[actions, 1326]`. It is 0 for a hand that is not held."""
        player = self.streets[self.runouts.depth[board]].nodes["kind"][node]
        hands = self.hands(board, player)
        sums = from_float24(self._rows(self.sums, board, node))[:, : len(hands)].astype(np.float64)
        if lock := self._locks.get((board, node)):
            sums[:, lock.places] = lock.strategy  # As it was given, with no rounding.
        sums[:, ~sums.any(axis=0)] = 1
        strategy = np.zeros((len(sums), len(ALL_HANDS)))
        strategy[:, hands] = sums / sums.sum(axis=0)
        return strategy

    def values(self, board: int, player: int, reaches: Mapping[int, np.ndarray]) -> np.ndarray:
        """Counterfactual values `[slot, place]` below some roots of one group of a board's street.

        `reaches` has the opponent's `[1326]` at each root. A value leaves out half the first pot.
        """
        group = int(self.placements[self.runouts.depth[board]].group[min(reaches)])
        first, hands = self._game.schedule.first_root[group], self.hands(board, 1 - player)
        roots = np.zeros((max(reaches) - first + 1, len(hands)))
        for root, reach in reaches.items():
            roots[root - first] = reach[hands]
        self._top.slots[:] = 0
        return self._pass(Pass(player, AVERAGE), board, group, roots).copy()

    @functools.cached_property
    def check_down(self) -> "Solver":
        """The same cards with a pot of 1 and no betting, whose values are equities less a half."""
        betting = dataclasses.replace(self.betting, pot=1, stack=0)
        return Solver(betting, self.runouts, self.ranges, tables=self.tables)

    @property
    def nbytes(self) -> int:
        """The memory of all its arrays."""
        parts: Sequence[Sequence[object]] = (*self._game, self._top, *self._own, *self.streets)
        return sum(x.nbytes for part in parts for x in part if isinstance(x, np.ndarray))

    def _pass(self, step: Pass, board: int, group: int, reach: np.ndarray) -> np.ndarray:
        game, top = self._game, self._top
        slots = top.slots.reshape(-1, self._stride)
        slots[: len(reach), : reach.shape[1]] = reach
        slots[: len(reach), reach.shape[1] :] = 0
        traversal.descend(game, step, board, group, top)
        parts = top.values[: self.tables.children[board + 1] - self.tables.children[board]]
        if len(parts):
            shared = game, step, board, group + 1, top.reach, parts, np.zeros(len(parts), np.int64)
            visit = functools.partial(traversal.visit_children, *shared)
            others = [
                self._threads.submit(visit, thread * len(parts) // len(self._own), work)
                for thread, work in enumerate(self._own[1:], 1)
            ]
            visit(0, self._own[0])
            for other in others:
                other.result()
        traversal.ascend(game, step, board, group, top, parts)
        return slots[:, : self.tables.held[board, step.player]]

    def _start(self, board: int, node: int) -> int:
        depth = self.runouts.depth[board]
        player = self.streets[depth].nodes["kind"][node]
        row = self.placements[depth].row[node]
        return self._game.strategies.start[board, player] + row * self._widths[board, player]

    def _rows(self, array: np.ndarray, board: int, node: int) -> np.ndarray:
        """A view `[actions, padded places]` of the regrets or the sums."""
        street = self.streets[self.runouts.depth[board]]
        width, start = self._widths[board, street.nodes["kind"][node]], self._start(board, node)
        actions = street.actions[node]
        return array[start : start + actions * width].reshape(actions, width)

    def _workspace(self, depths: range, parts: int, rivers: bool) -> Workspace:
        slots = max((self.placements[depth].slot.max() + 1 for depth in depths), default=0)
        lines = max((padded(len(self.streets[depth].deals)) for depth in depths), default=0)
        return Workspace(
            aligned_zeros(slots * self._stride),
            aligned_zeros(rivers * (self.placements[-1].slot.max() + 1) * self._stride),
            aligned_zeros(lines * self._stride),
            aligned_zeros(parts * lines * self._stride).reshape(parts, lines * self._stride),
            aligned_zeros(terminals.scratch_size(self._stride)),
        )


class _Notice(event.Listener):
    """Says once that Numba has begun to compile."""

    def __init__(self, say: Say) -> None:
        self._say, self._said = say, False

    def on_start(self, _: event.Event) -> None:
        if not self._said:
            self._say("Compiling the solver. That takes about half a minute, and only once.")
        self._said = True

    def on_end(self, _: event.Event) -> None:
        pass


def compile_kernels(say: Say) -> None:
    """Compile or load them, so that a run's clock does not count that."""
    ranges, none = np.eye(2, len(ALL_HANDS)), (((), ()),) * 3
    with event.install_listener("numba:compile", _Notice(say)):
        Solver(tree.Betting(1, 1, 1, none, none), Runouts([0, 1, 2, 3], [0]), ranges).iterate()
