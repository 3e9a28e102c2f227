"""The order in which the kernels visit the betting nodes, as flat arrays.

A *group* is some of a street's roots with all their descendants. A pass takes a board's groups one
at a time, and gives each node of the group a *slot*, which is a row of numbers for the hands. A
slot first holds the opponent's reach, and later the player's values. The river is cut into groups
whose slots stay in the processor's cache. Any other street, and a spot's first, is one group.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from playout.problems.poker.postflop.simd import LANES, WIDE
from playout.problems.poker.postflop.tree import DEAL, FOLD, SHOWDOWN, Street

_GROUP_NODES = 256

# The lists of a group. Those of roots and leaves repeat their last entry, to fill whole vectors.
DECISIONS, ROOTS, FOLDS, SHOWDOWNS, DEALS = range(5)


class Schedule(NamedTuple):
    groups: np.ndarray  # [depth + 1]: the street's first group.
    lists: np.ndarray  # [group, list + 1]: the list's first entry.
    first_root: np.ndarray  # [group]: its first root's number in the street.
    slot: np.ndarray  # [entry]
    reach: np.ndarray  # [player, entry]: the slot that has the opponent's reach at this node.
    payoff: np.ndarray  # [player, entry]: chips won from a fold or a showdown, beyond half the pot.
    player: np.ndarray  # [entry]: who decides.
    actions: np.ndarray  # [entry]
    child: np.ndarray  # [entry]: the first child's slot.
    row: np.ndarray  # [entry]: the first action's row among the player's on this street.


class Placement(NamedTuple):
    """Where one street's nodes are."""

    group: np.ndarray  # [node]
    slot: np.ndarray  # [node]
    row: np.ndarray  # [node]
    rows: tuple[int, int]  # How many each player has.


def make_schedule(streets: Sequence[Street], pot: int) -> tuple[Schedule, list[Placement]]:
    groups, lists, first_root, placements, entries, size = [0], [], [], [], [], 0
    for street in streets:
        kind, chips = street.nodes["kind"], street.nodes["chips"]
        root, reach = _roots_and_reach(street)
        group = _group_of_roots(root, street.roots, len(street.deals) == 0)[root]
        order = np.argsort(group, kind="stable")
        members = np.split(order, np.flatnonzero(np.diff(group[order])) + 1)
        slot, row, rows = np.empty_like(order), np.zeros_like(order), []
        for player in (0, 1):
            own = order[kind[order] == player]
            row[own] = np.cumsum(street.actions[own]) - street.actions[own]
            rows.append(int(street.actions[own].sum()))
        chosen = []
        for nodes in members:
            slot[nodes] = np.arange(len(nodes))
            parts = [
                nodes[kind[nodes] < FOLD],
                _filled(nodes[nodes < street.roots], LANES),
                _filled(nodes[kind[nodes] == FOLD], WIDE),
                _filled(nodes[kind[nodes] == SHOWDOWN], WIDE),
                _filled(nodes[kind[nodes] == DEAL], LANES),
            ]
            lists.append(size + np.cumsum([0, *map(len, parts)]))
            first_root.append(nodes[0])
            size = lists[-1][-1]
            chosen += parts
        at = np.concatenate(chosen)
        sign = np.where(chips[at] < chips[at, ::-1], -1, 1).T
        payoff = sign * (pot / 2 + chips[at].min(axis=1))
        child = slot[np.minimum(street.first[at], len(slot) - 1)]
        entries.append(
            (slot[at], slot[reach[:, at]], payoff, kind[at], street.actions[at], child, row[at])
        )
        groups.append(len(lists))
        placements.append(Placement(groups[-2] + group, slot, row, (rows[0], rows[1])))
    columns = [np.concatenate(column, axis=-1) for column in zip(*entries, strict=True)]
    columns = [
        np.ascontiguousarray(column, np.float32 if column.dtype.kind == "f" else np.int32)
        for column in columns
    ]
    return Schedule(np.array(groups), np.array(lists), np.array(first_root), *columns), placements


def _roots_and_reach(street: Street) -> tuple[np.ndarray, np.ndarray]:
    """Each node's root; and for each player, the node since which the opponent has not acted."""
    nodes = street.nodes
    root = np.arange(len(nodes))
    reach = np.stack([root, root])
    for moves in range(1, nodes["moves"].max() + 1):
        level = np.arange(*np.searchsorted(nodes["moves"], [moves, moves + 1]))
        parents, mover = nodes["parent"][level], (moves - 1) % 2
        root[level], reach[mover, level] = root[parents], reach[mover, parents]
    return root, reach


def _group_of_roots(root: np.ndarray, roots: int, cut: bool) -> np.ndarray:
    sizes, group, filled = np.bincount(root // LANES), 0, 0
    groups = np.zeros(len(sizes), np.int64)
    for block, size in enumerate(sizes.tolist() if cut else []):
        if filled >= _GROUP_NODES:
            group, filled = group + 1, 0
        groups[block], filled = group, filled + size
    return groups[np.arange(roots) // LANES]


def _filled(nodes: np.ndarray, multiple: int) -> np.ndarray:
    return np.concatenate([nodes, np.repeat(nodes[-1:], -len(nodes) % multiple)])
