"""A small game, flattened once into arrays."""

from dataclasses import dataclass

import numpy as np

from playout.errors import PlayoutError
from playout.solving.game import OVER, States
from playout.solving.rules import Rules
from playout.solving.stats import branches, count_nodes

_MAX_CELLS = 2 * 10**8  # In a table with a row for each information state.
_ESTIMATE_MARGIN = 1.25


class NoTree(PlayoutError):
    """The game cannot be solved or evaluated exactly. The message is the reason, as a clause."""


@dataclass(frozen=True)
class GameTree:
    """N nodes in breadth-first order, and I information states: seat 0's and then seat 1's.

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
    seats: np.ndarray  # [3]: seat s has information states seats[s] to seats[s + 1]
    sequences: np.ndarray  # [I + 1]: state i has sequences[i] to sequences[i + 1]
    parent: np.ndarray  # [I]: the seat's own last sequence, which belongs to an earlier state

    terminals: np.ndarray  # [2, Z]: each seat's last sequence
    payoffs: np.ndarray  # [Z]: seat 0's return, times the chance of the terminal node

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
    states, chance, reach, last = rules.initial(1), np.ones(1), np.ones(1), np.zeros((1, 2), int)
    levels, terminals, payoffs, nodes = [], [], [], 1
    while True:
        player = rules.player(states)
        parents, actions, edge_chance = branches(rules, states, player)
        if (nodes := nodes + len(parents)) > max_nodes:
            raise too_large
        returns, state = np.zeros(len(states)), np.full(len(states), -1)
        if (over := player == OVER).any():
            returns[over] = rules.returns(states[over])
        terminals.append(last[returns != 0])
        payoffs.append((reach * returns)[returns != 0])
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
        seats=np.searchsorted(found.seat[order], [0, 1, 2]),
        sequences=_starts(legal.sum(axis=1)).astype(np.uint32),
        parent=sequence_of[found.parent[order]],
        terminals=np.ascontiguousarray(sequence_of[np.concatenate(terminals)].T),
        payoffs=np.concatenate(payoffs),
    )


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
            (self.seat[ids] != seat, "belongs to both seats"),
            ((self.legal[ids] != legal).any(axis=1), "has different legal actions in two places"),
            (self.parent[ids] != parent, "forgets the player's own past (imperfect recall)"),
        ):
            if differs.any():
                raise NoTree(f"its information state {keys[differs.argmax()]!r} {problem}")
        return ids
