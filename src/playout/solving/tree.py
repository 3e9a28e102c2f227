"""A small game, flattened once into arrays."""

from dataclasses import dataclass

import numpy as np

from playout.errors import PlayoutError
from playout.solving.game import OVER, States
from playout.solving.rules import Rules, not_zero_sum
from playout.solving.stats import branches, count_nodes

_MAX_CELLS = 2 * 10**8  # In a table with a row for each information state.
_ESTIMATE_MARGIN = 1.25


class NoTree(PlayoutError):
    """The game cannot be solved or evaluated exactly. The message is the reason, as a clause."""


@dataclass(frozen=True)
class GameTree:
    """N nodes in breadth-first order, and I information states: seat 0's, seat 1's and so on.

    A sequence is an information state with one of its legal actions, numbered from 1 in the order
    of `legal`. Sequence 0 is the empty one. With the Z terminal nodes that pay anything, they make
    the game's sequence form (von Stengel, 1996), in which solving and evaluation visit no node.
    """

    player: np.ndarray  # [N]
    state: np.ndarray  # [N]: the information state, where a player moves
    children: np.ndarray  # [N + 1]: node n's are children[n] to children[n + 1]
    chance: np.ndarray  # [N]: the probability of the edge into the node, or 1
    returns: np.ndarray  # [N]: seat 0's

    keys: list[str]  # [I]
    legal: np.ndarray  # [I, actions]
    features: np.ndarray | None  # [I, width]
    seats: np.ndarray  # [players + 1]: seat s has information states seats[s] to seats[s + 1]
    sequences: np.ndarray  # [I + 1]: state i has sequences[i] to sequences[i + 1]
    parent: np.ndarray  # [I]: the seat's own last sequence, which belongs to an earlier state

    terminals: np.ndarray  # [players, Z]: each seat's last sequence
    payoffs: np.ndarray  # [players, Z]: each seat's return, times the chance of the terminal node

    not_zero_sum: str  # Why it is not a two-player zero-sum game, as a clause, or "".
    converges: bool  # CFR is sure to: there is one player, or two who share a constant sum.

    @property
    def players(self) -> int:
        return len(self.seats) - 1

    def of(self, seat: int) -> slice:
        return slice(self.seats[seat], self.seats[seat + 1])

    def normalized(self, amounts: np.ndarray) -> np.ndarray:
        """A policy `[I, actions]` in proportion to each sequence's amount, or else uniform."""
        table = np.zeros(self.legal.shape)
        table[self.legal] = amounts[1:]
        table = np.where(table.any(axis=1, keepdims=True), table, self.legal)
        return table / table.sum(axis=1, keepdims=True)


def flatten(rules: Rules, max_nodes: int, features: bool = False) -> GameTree:
    """Walk the whole game, a level at a time. Raises `NoTree`, quickly if it is far too large."""
    if hasattr(rules.game, "no_tree"):
        raise NoTree(rules.game.no_tree)
    if hasattr(rules.game, "sample") and not hasattr(rules.game, "chances"):
        raise NoTree("its chance is sampled, and not listed")
    too_large = NoTree(f"its tree has more than the limit of {max_nodes:,} nodes (--max-nodes)")
    if count_nodes(rules, _ESTIMATE_MARGIN * max_nodes) > _ESTIMATE_MARGIN * max_nodes:
        raise too_large

    found = _InformationStates(rules, features)
    states, chance, reach, last = rules.initial(1), np.ones(1), np.ones(1), np.zeros((1, 1), int)
    levels, terminals, payoffs, endings, nodes = [], [], [], [], 1
    while True:
        player = rules.player(states)
        parents, actions, edge_chance = branches(rules, states, player)
        if (nodes := nodes + len(parents)) > max_nodes:
            raise too_large
        returns, state = np.zeros(len(states)), np.full(len(states), -1)
        last = _widened(last, player.max() + 1)
        if len(over := np.flatnonzero(player == OVER)):
            endings.append(paid := rules.payoffs(states[over]))
            returns[over], pays = paid[:, 0], paid.any(axis=1)
            terminals.append(last[over[pays]])
            payoffs.append(reach[over[pays], None] * paid[pays])
        moved = np.flatnonzero(player[parents] >= 0)
        following = last[parents]
        if len(rows := np.flatnonzero(player >= 0)):
            legal = np.zeros((len(states), rules.actions), bool)
            legal[parents[moved], actions[moved]] = True
            seat = player[rows]
            state[rows] = found.add(states[rows], seat, legal[rows], last[rows, seat])
            # Until the states are sorted, a sequence is known by its cell in `legal`, from 1.
            cells = state[parents[moved]] * rules.actions + actions[moved] + 1
            following[moved, player[parents[moved]]] = cells
        levels.append((player, state, np.bincount(parents, minlength=len(states)), chance, returns))
        if not len(parents):
            break
        states = rules.step(states[parents], actions)
        chance, reach, last = edge_chance, reach[parents] * edge_chance, following
    if not found.ids:
        raise PlayoutError(f"No player ever moves in {rules.name}, so there is nothing to solve.")
    players = endings[0].shape[1]
    if last.shape[1] > players or any(paid.shape[1] != players for paid in endings):
        raise PlayoutError(
            f"{rules.name} breaks the Game contract: returns must have one column for each seat, "
            "in every ending."
        )

    ends = np.concatenate(endings)
    last = np.concatenate([_widened(own, players) for own in terminals])
    player, state, degree, chance, returns = map(np.concatenate, zip(*levels, strict=True))
    order = np.argsort(found.seat, kind="stable")
    rank, legal, keys = np.argsort(order), found.legal[order], list(found.ids)
    numbers = np.cumsum(legal, dtype=np.int32).reshape(legal.shape)
    sequence_of = np.concatenate([[0], numbers[rank].ravel()]).astype(np.uint32)
    return GameTree(
        player=player,
        state=np.where(state >= 0, rank[state], -1).astype(np.int32),
        children=_starts(degree),
        chance=chance,
        returns=returns,
        keys=[keys[index] for index in order.tolist()],
        legal=legal,
        features=np.concatenate(found.features)[order] if features else None,
        seats=np.searchsorted(found.seat[order], np.arange(players + 1)),
        sequences=_starts(legal.sum(axis=1)).astype(np.uint32),
        parent=sequence_of[found.parent[order]],
        terminals=np.ascontiguousarray(sequence_of[last].T),
        payoffs=np.ascontiguousarray(np.concatenate(payoffs).T),
        not_zero_sum=not_zero_sum(ends),
        converges=players == 1 or not not_zero_sum(ends, ends[0].sum()),
    )


def _widened(last: np.ndarray, seats: int) -> np.ndarray:
    """With the empty sequence for each seat that has not moved yet."""
    return np.pad(last, [(0, 0), (0, seats - last.shape[1])]) if seats > last.shape[1] else last


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.cumsum(np.concatenate([[1], sizes]))


class _InformationStates:
    """Numbers keys as they appear, and checks that the nodes which share one are alike."""

    def __init__(self, rules: Rules, features: bool) -> None:
        self._rules, self._wants_features = rules, features
        self.ids: dict[str, int] = {}
        self.seat, self.parent = np.empty(0, np.int8), np.empty(0, np.int64)
        self.legal = np.empty((0, rules.actions), bool)
        self.features: list[np.ndarray] = []

    def add(
        self, states: States, seat: np.ndarray, legal: np.ndarray, parent: np.ndarray
    ) -> np.ndarray:
        known, keys = len(self.ids), self._rules.keys(states)
        ids = np.array([self.ids.setdefault(key, len(self.ids)) for key in keys])
        distinct, firsts = np.unique(ids, return_index=True)
        new = firsts[distinct >= known]
        width = self._rules.observe(states[:1]).shape[1] if self._wants_features else 0
        if len(self.ids) * max(width, self._rules.actions) > _MAX_CELLS:
            raise NoTree(f"a table of its information states has more than {_MAX_CELLS:,} cells")
        self.seat = np.concatenate([self.seat, seat[new]])
        self.parent = np.concatenate([self.parent, parent[new]])
        self.legal = np.concatenate([self.legal, legal[new]])
        if self._wants_features and len(new):
            self.features.append(self._rules.observe(states[new]))
        for differs, problem in (
            (self.seat[ids] != seat, "belongs to two seats"),
            ((self.legal[ids] != legal).any(axis=1), "has different legal actions in two places"),
            (self.parent[ids] != parent, "forgets the player's own past (imperfect recall)"),
        ):
            if differs.any():
                raise NoTree(f"its information state {keys[differs.argmax()]!r} {problem}")
        return ids
