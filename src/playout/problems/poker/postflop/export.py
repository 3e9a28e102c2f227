"""A solved spot as JSON, and the depth to which it or a report goes."""

import json

import numpy as np

from playout.errors import PlayoutError, warn
from playout.problems.poker.postflop.solution import HAND_NAMES, SpotNode, SpotSolution, start_of
from playout.problems.poker.postflop.solver import Solver
from playout.problems.poker.postflop.tree import FOLD, PLAYERS
from playout.runs.settings import check_argument

_USUAL_BYTES, _MOST_BYTES = 50e6, 1e9


def sizes_by_depth(solver: Solver, per_hand: float, per_action: float, equal: bool) -> np.ndarray:
    """About how many bytes the decisions take that are within 0, 1, 2... steps of the start.

    A step is an action or a card. `equal` counts each of the runouts that differ only by suits.
    """
    steps, sizes, before = [], [], np.zeros(1, np.int64)
    boards, undealt = 1, 52 - len(solver.runouts.cards[0])
    for depth, street in enumerate(solver.streets):
        nodes = street.nodes
        own = np.append(before, np.zeros(len(nodes) - street.roots, np.int64))
        for moves in range(1, nodes["moves"].max() + 1):
            level = nodes["moves"] == moves
            own[level] = own[nodes["parent"][level]] + 1
        counts, deciding = solver.tables.held[solver.runouts.depth == depth], nodes["kind"] < FOLD
        hands = counts.mean(axis=0)[nodes["kind"][deciding]]
        size = 100 + hands * (per_hand + per_action * street.actions[deciding])
        steps.append(own[deciding])
        sizes.append(size * (boards if equal else len(counts)))
        before, boards = own[street.deals] + 1, boards * (undealt - depth)
    return np.bincount(np.concatenate(steps), np.concatenate(sizes), 1).cumsum()


def choose_depth(sizes: np.ndarray, asked: int | None, usual: float, most: float) -> int:
    """`asked`, or else the greatest depth that takes at most `usual` bytes."""
    if asked is None:
        return max(0, int(np.searchsorted(sizes, usual)) - 1)
    depth = min(check_argument("depth", asked, int, 0, 10**6), len(sizes) - 1)
    if sizes[depth] > most:
        raise PlayoutError(
            f"A depth of {asked} takes about {sizes[depth] / 1e6:,.0f} MB, and the limit is "
            f"{most / 1e6:,.0f} MB. Give --depth {np.searchsorted(sizes, most) - 1} or less."
        )
    return depth


def as_json(solution: SpotSolution, asked: int | None) -> bytes:
    """The spot, and then a decision a line."""
    start = start_of(solution)
    sizes, root = sizes_by_depth(start.solver, 10, 6.5, equal=True), SpotNode(start)
    depth = choose_depth(sizes, asked, _USUAL_BYTES, _MOST_BYTES)
    complete = depth == len(sizes) - 1
    if asked is None and not complete:
        warn(
            f"The file goes {depth} actions and cards deep, since all {len(sizes) - 1} would take "
            f"about {sizes[-1] / 1e6:,.0f} MB. Give --depth for another depth."
        )
    head = {"board": root.board, "pot": root.pot, "stack": root.stacks["oop"]}
    head |= {"value": solution.value, "exploitability": solution.exploitability}
    head |= {"depth": depth, "complete": complete, "ranges": root.ranges}
    lines = []
    for position in start.decisions(depth):
        place = position.place
        hands = position.held(place.kind)
        chances = position.strategy[:, hands].T.round(4).tolist()
        strategy = {HAND_NAMES[hand]: row for hand, row in zip(hands, chances, strict=True)}
        node = {"player": PLAYERS[place.kind], "actions": place.actions(), "strategy": strategy}
        lines.append(f"{json.dumps(place.line)}: {json.dumps(node, separators=(',', ':'))}")
    return (json.dumps(head)[:-1] + ', "nodes": {\n' + ",\n".join(lines) + "\n}}\n").encode()
