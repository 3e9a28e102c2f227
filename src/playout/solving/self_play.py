"""NFSP's worker: it plays its own games, keeps its own memories, and computes gradients."""

from collections.abc import Collection, Sequence

import jax
import numpy as np

from playout.replay.blocks import NEXT, Block, Columns
from playout.replay.buffer import Replay, layout_for
from playout.replay.columns import Load, Saved
from playout.replay.reservoir import Reservoir
from playout.runs.files import Tree
from playout.solving.config import SolveConfig
from playout.solving.game import States
from playout.solving.memories import join_saved, part_loader
from playout.solving.nfsp_agent import ActorParams, Batches, Gradients, SeatState, seat_agents
from playout.solving.players import network_fn, softmax
from playout.solving.rules import Rules, pick, seeds_from
from playout.solving.stats import GameStats, observation_layout
from playout.solving.tree_rules import TreeRules

_MIN_WINDOW = 8  # Batches.


class SelfPlay:
    """With several workers, each has an equal share of the games, the batch and the memories."""

    def __init__(self, config: SolveConfig, rules: Rules, stats: GameStats) -> None:
        self._rules, self._unit, self._recent = rules, stats.unit, config.recent_share
        sizes = config.episodes, config.batch_size, config.buffer, config.reservoir
        shares = (-(-size // max(1, config.workers)) for size in sizes)
        self._episodes, self._batch_size, buffer, reservoir = shares
        self.agents = seat_agents(config, rules, stats.width)
        layout = observation_layout(rules)
        view = {name: np.zeros((1, *shape), dtype) for name, (shape, dtype) in layout.items()}
        transitions = layout_for(view, np.zeros(1, np.int32))
        self._replays = [Replay(transitions, max(buffer, 4)) for _ in (0, 1)]
        supervised = layout | {"action": ((), np.int32)}
        self._reservoirs = [Reservoir(supervised, reservoir) for _ in (0, 1)]
        self._memories: list[Replay | Reservoir] = [*self._replays, *self._reservoirs]

    def play(self, params: Sequence[ActorParams], seed: Sequence[int]) -> int:
        """Play a batch of games into the memories. Gives the number of decisions."""
        rng = np.random.default_rng(seed)
        seats = [_Seat(self._rules, s, params[s], self._episodes, rng) for s in (0, 1)]
        returns = self._rules.play(
            self._episodes, lambda seat, *where: seats[seat].choose(*where), seeds_from(rng)
        )
        decisions = 0
        for seat in (0, 1):
            if seats[seat].moves:
                moves = seats[seat].in_order()
                decisions += len(moves["game"])
                _record(self._replays[seat], moves, returns * (1 - 2 * seat) / self._unit)
                supervised = np.flatnonzero(moves["supervised"])
                rows = {name: moves[name][supervised] for name in ("observation", "mask")}
                self._reservoirs[seat].add(rows | {"action": moves["greedy"][supervised]}, rng)
        return decisions

    def batches(self, seat: int, rng: np.random.Generator, counts: Sequence[int]) -> Batches:
        """Stacks of this many batches from replay, and from the reservoir."""
        replay, reservoir = self._replays[seat], self._reservoirs[seat]
        best = average = None
        if counts[0] and replay.transitions:
            # A long window holds games against an outdated opponent, and a short one is noisy. The
            # opponent changes ever more slowly, so the window grows with the run.
            replay.window = max(_MIN_WINDOW * self._batch_size, int(self._recent * replay.written))
            best = replay.sample(rng, (counts[0], self._batch_size))[0]
        if counts[1] and len(reservoir):
            average = reservoir.sample(rng, (counts[1], self._batch_size))
        if isinstance(self._rules, TreeRules):
            if best:
                best = _balanced(best, best["observation"] * self._rules.actions + best["action"])
            average = average and _balanced(average, average["observation"])
        prepare = self.agents[seat].inputs.prepare
        return best and prepare(best), average and prepare(average)

    def gradients(
        self, states: Sequence[SeatState], wanted: Sequence[bool], seed: Sequence[int]
    ) -> list[Gradients]:
        """For each seat, one batch's gradient of each of its two networks that is `wanted`."""
        rng, found = np.random.default_rng(seed), []
        for seat, state in enumerate(states):
            stacks = self.batches(seat, rng, [int(one) for one in wanted])
            found.append(self.agents[seat].gradients(state, jax.tree.map(lambda a: a[0], stacks)))
        return jax.tree.map(np.asarray, found)

    def save(self) -> Saved:
        states, parts = join_saved([memory.save() for memory in self._memories])
        return {"memories": states}, parts

    def restore(self, state: Tree, load: Load) -> None:
        for number, memory in enumerate(self._memories):
            memory.restore(state["memories"][number], part_loader(load, number))

    def send(self, known: Collection[str]) -> tuple[Tree, dict[str, Tree]]:
        """`save` for another process, without the contents of the parts that it has."""
        state, parts = self.save()
        return state, {name: {} if name in known else part() for name, part in parts.items()}

    def receive(self, state: Tree | None, parts: dict[str, Tree]) -> None:
        if state is not None:
            self.restore(state, parts.__getitem__)


class _Seat:
    """One seat through a batch of games, each by its best response or by its average policy."""

    def __init__(
        self, rules: Rules, seat: int, params: ActorParams, games: int, rng: np.random.Generator
    ) -> None:
        self._rules, self._seat, self._rng, self._epsilon = rules, seat, rng, params.epsilon
        self._best = network_fn(params.best, _greedy)
        self._average = network_fn(params.average, softmax)
        self._responds = rng.random(games) < params.eta
        self._never_explored = self._responds.copy()
        self.moves: list[Columns] = []

    def choose(self, states: States, games: np.ndarray) -> np.ndarray:
        rules, rng = self._rules, self._rng
        seen, legal = rules.observe(states), rules.legal(states)
        actions, greedy = np.zeros((2, len(states)), np.int64)
        responds, supervised = self._responds[games], self._never_explored[games]
        if len(rows := np.flatnonzero(~responds)):
            policy = rules.apply(self._average, self._seat, seen[rows], legal[rows])
            actions[rows] = pick(policy, rng.random(len(rows)))
        if len(rows := np.flatnonzero(responds)):
            greedy[rows] = rules.apply(self._best, self._seat, seen[rows], legal[rows])
            actions[rows] = greedy[rows]
            rows = rows[rng.random(len(rows)) < self._epsilon]
            actions[rows] = pick(legal[rows].astype(np.float32), rng.random(len(rows)))
            # The average learns the best response itself: not its random moves, nor what follows.
            self._never_explored[games[rows]] = False
        self.moves.append(
            {"game": games, "observation": seen, "mask": legal, "action": actions}
            | {"greedy": greedy, "supervised": supervised}
        )
        return actions

    def in_order(self) -> Columns:
        """Every decision, one game after another."""
        moves = {name: np.concatenate([m[name] for m in self.moves]) for name in self.moves[0]}
        order = np.argsort(moves["game"], kind="stable")
        return {name: column.take(order, axis=0) for name, column in moves.items()}


def _balanced(batches: Columns, cells: np.ndarray) -> Columns:
    """With weights that let a network fit a rare cell nearly as fast as a common one.

    A best response is found among the moves that the average policy seldom makes. A weight that
    depends only on what the network is asked changes none of its targets.
    """
    weights = np.bincount(cells.ravel()).astype(np.float32).take(cells) ** -0.5
    return batches | {"weight": weights / weights.mean(axis=1, keepdims=True)}


def _greedy(outputs: np.ndarray, legal: np.ndarray) -> np.ndarray:
    """A dueling head's first output is the state's value, which decides nothing."""
    return np.where(legal, outputs[:, 1:], -np.inf).argmax(axis=1)


def _record(replay: Replay, moves: Columns, returns: np.ndarray) -> None:
    """A seat's transition leads to its next decision. A game's last has a discount of 0, so its
    next observation is arbitrary.
    """
    games = moves["game"]
    goes_on = np.append(games[1:] == games[:-1], False)
    rewards = np.where(goes_on, 0, returns[games]).astype(np.float32)
    most = replay.capacity // 2 - 1
    for start in range(0, len(games), most):
        part = slice(start, start + most)
        count = len(games[part])
        rows = np.arange(start, start + count + 1)
        views = {name: moves[name].take(rows, axis=0, mode="clip") for name in NEXT}
        layout = np.ones(count + 1, bool), np.array([0, count + 1]), np.zeros(1, np.int64)
        links = np.arange(count), np.arange(1, count + 1)
        outcome = moves["action"][part], rewards[part], rewards[part], goes_on[part]
        replay.add(Block(views, *layout, *links, *outcome))
