"""The betting of a spot. It is the same on every runout, so it is held once, without cards."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from playout.errors import PlayoutError
from playout.problems.poker.postflop.sizes import Size

STREETS = ("flop", "turn", "river")
PLAYERS = ("oop", "ip")
RIVER = 2
MAX_BETS = 100  # In one street.

# What a node is: 0 and 1 are the decisions of OOP and IP.
FOLD, SHOWDOWN, DEAL = 2, 3, 4

NODE = np.dtype(
    [
        ("kind", np.int64),
        ("chips", np.int64, 2),  # What each player has put in since the start of the spot.
        ("before", np.int64),  # What each had put in when the street began.
        ("moves", np.int64),  # Actions so far on this street.
        ("bets", np.int64),  # Of which bets and raises.
        ("parent", np.int64),
    ]
)


@dataclass(frozen=True)
class Betting:
    """The rules. `bets` and `raises` are by street, from the flop, and then by player."""

    street: int
    pot: int
    stack: int
    bets: tuple[tuple[tuple[Size, ...], ...], ...]
    raises: tuple[tuple[tuple[Size, ...], ...], ...]
    max_raises: int | None = None  # In a street.
    max_moves: int | None = None  # In a street. The last of them is no bet or raise.
    all_in_at: float = 1.0  # A bet that takes this share of the player's chips is all-in.

    def roots(self, street: int, chips: np.ndarray) -> np.ndarray:
        """The nodes that begin a street, where each player has put in `chips`."""
        nodes = np.zeros(len(chips), NODE)
        nodes["chips"], nodes["before"] = chips[:, None], chips
        nodes["kind"] = np.where(chips < self.stack, 0, _end_of(street))
        return nodes

    def children(self, street: int, nodes: np.ndarray) -> np.ndarray:
        """The children of these nodes, whose decisions are all one player's.

        Those of a node are adjacent: fold, check or call, and then bets from small to large.
        """
        deciding = np.flatnonzero(nodes["kind"] < FOLD)
        if not len(deciding):
            return nodes[:0]
        nodes = nodes[deciding]
        player, moves = int(nodes["kind"][0]), int(nodes["moves"][0])
        own, faced = nodes["chips"][:, player], nodes["chips"][:, 1 - player]
        targets = np.column_stack([own, faced, self._targets(street, player, nodes)])
        legal = np.column_stack([own < faced, own >= 0, np.diff(targets[:, 1:]) > 0])
        rows, columns = np.nonzero(legal)
        children = nodes[rows]
        children["chips"][:, player] = targets[rows, columns]
        passive = _end_of(street) if moves else 1
        children["kind"] = np.select([columns == 0, columns == 1], [FOLD, passive], 1 - player)
        children["moves"] += 1
        children["bets"] += columns > 1
        children["parent"] = deciding[rows]
        if children["bets"].max() > MAX_BETS:
            raise PlayoutError(
                f"These sizes allow more than {MAX_BETS} raises on the {STREETS[street]}. "
                "Drop the smallest raise size, or give --max-raises."
            )
        return children

    def _targets(self, street: int, player: int, nodes: np.ndarray) -> np.ndarray:
        """`[nodes, sizes]`, sorted: the player's chips after each bet, or after a mere call."""
        own, faced = nodes["chips"][:, player], nodes["chips"][:, 1 - player]
        allowed = np.full(len(nodes), nodes["moves"][0] + 1 != self.max_moves)
        if self.max_raises is not None:
            allowed &= nodes["bets"] <= self.max_raises
        least = faced + np.maximum(faced - own, 1)
        columns = []
        for sizes, applies in ((self.bets, own == faced), (self.raises, own < faced)):
            for size in sizes[street][player]:
                if size.unit == "%":
                    target = faced + _share(size, self.pot + 2 * faced)
                elif size.unit == "x":
                    target = nodes["before"] + _share(size, faced - nodes["before"])
                else:
                    target = np.full(len(nodes), self.stack)
                target = np.maximum(target, least)
                left = self.stack - nodes["before"]
                target[(target - nodes["before"]) / left >= self.all_in_at] = self.stack
                columns.append(np.where(applies & allowed, target, faced))
        return np.sort(np.array(columns, np.int64).reshape(-1, len(nodes)).T, axis=1)


def _share(size: Size, chips: np.ndarray) -> np.ndarray:
    """In whole chips, with halves rounded up. It is exact: 35% of 10 is 4."""
    top, bottom = size.amount.as_integer_ratio()
    return (2 * top * chips + bottom) // (2 * bottom)


def _end_of(street: int) -> int:
    return SHOWDOWN if street == RIVER else DEAL


class Street(NamedTuple):
    """One street's betting after each line of the street before, breadth first.

    Node `i` of the first `roots` follows the `i`th `DEAL` node of the street before.
    """

    nodes: np.ndarray
    roots: int
    first: np.ndarray  # A node's first child.
    actions: np.ndarray  # How many children it has.
    deals: np.ndarray  # The `DEAL` nodes.
    stack: int

    def children(self, node: int) -> range:
        return range(self.first[node], self.first[node] + self.actions[node])

    def action_name(self, child: int) -> str:
        """The action that leads to a node. An amount is the player's total on this street."""
        node = self.nodes[child]
        parent = self.nodes[node["parent"]]
        if node["kind"] == FOLD:
            return "fold"
        if node["bets"] == parent["bets"]:
            return "call" if node["bets"] else "check"
        return f"{'raise' if parent['bets'] else 'bet'} {node['chips'].max() - node['before']}"


def build(betting: Betting) -> list[Street]:
    """The streets from the spot's own to the river."""
    streets, chips = [], np.zeros(1, np.int64)
    for street in range(betting.street, RIVER + 1):
        nodes = np.concatenate(list(_levels(betting, street, chips)))
        actions = np.bincount(nodes["parent"][len(chips) :], minlength=len(nodes))
        deals = np.flatnonzero(nodes["kind"] == DEAL)
        first = len(chips) + np.cumsum(actions) - actions
        streets.append(Street(nodes, len(chips), first, actions, deals, betting.stack))
        chips = nodes["chips"][deals, 0]
    return streets


def _levels(betting: Betting, street: int, chips: np.ndarray) -> Iterator[np.ndarray]:
    level, start = betting.roots(street, chips), 0
    level["parent"] = -1
    while len(level):
        yield level
        children = betting.children(street, level)
        children["parent"] += start
        level, start = children, start + len(level)
