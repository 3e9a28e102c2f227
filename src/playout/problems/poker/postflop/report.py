"""A solved spot on the report's page, as data for explorer.js."""

import base64
import collections
import itertools
import json
from importlib import resources
from xml.etree.ElementTree import Element

import numpy as np

from playout.problems.poker.hands import ALL_HANDS
from playout.problems.poker.postflop.export import choose_depth, sizes_by_depth
from playout.problems.poker.postflop.position import Position, slot_values
from playout.problems.poker.postflop.runouts import CARD_SWAPS
from playout.problems.poker.postflop.solution import SpotSolution, start_of
from playout.problems.poker.postflop.tree import DEAL, FOLD, Street
from playout.runs.files import Tree
from playout.runs.folder import RunFolder
from playout.runs.report.markup import tag

_MOST_BYTES = 200e6
_BATCH = 2000  # Positions in memory at once.
_LEVELS = 250  # Of a number that is stored in a byte. 255 stands for NaN.


def panel(folder: RunFolder, depth: int | None, room: float) -> Element:
    """Without a `depth`, it goes as deep as `room` bytes allow."""
    solution = SpotSolution(folder)
    start = start_of(solution)
    solver = start.solver
    sizes = sizes_by_depth(solver, 4 * 4 / 3, 4 / 3, equal=False)
    depth = choose_depth(sizes, depth, room, _MOST_BYTES)
    decisions: dict[str, Tree] = {}
    nodes: list[dict[int, Tree]] = [{} for _ in solver.streets]
    walk = start.decisions(depth, distinct=True)
    while batch := list(itertools.islice(walk, _BATCH)):
        groups = collections.defaultdict(list)  # Each group is valued in one pass.
        for position in batch:
            place = position.place
            group = solver.placements[place.depth].group[place.node]
            groups[position.board, group, place.kind].append(position)
            for node in {place.node, *place.street.children(place.node)} - set(nodes[place.depth]):
                nodes[place.depth][int(node)] = _betting(place.street, node)
        for (board, _, player), positions in groups.items():
            slots = slot_values(positions, player)
            decisions |= {f"{board}:{p.place.node}": _decision(p, slots) for p in positions}
    if not nodes[0]:  # Nobody has chips.
        nodes[0][0] = _betting(solver.streets[0], 0)
    shown = {0} | {int(key.partition(":")[0]) for key in decisions}
    data = {
        "board": start.place.board,
        "pot": solver.betting.pot,
        "stack": solver.betting.stack,
        "depth": depth,
        "hands": [ALL_HANDS[start.held(player)].tolist() for player in (0, 1)],
        "nodes": nodes,
        "deals": {
            f"{deal.parent}:{deal.card}": [deal.child, CARD_SWAPS[deal.swap, :4].tolist()]
            for deal in solver.runouts.deals
            if deal.child in shown
        },
        "decisions": decisions,
    }
    extent = "This page holds the whole tree."
    if depth < len(sizes) - 1:
        extent = (
            f"This page goes {depth} actions and cards deep, of {len(sizes) - 1}. "
            "Give playout report a --depth for more, or ask in Python."
        )
    summary = (
        f"OOP's value is {solution.value:.5g} chips, at an exploitability of "
        f"{100 * solution.exploitability / solver.betting.pot:.2g}% of the pot. {extent}"
    )
    files = resources.files(__package__)
    return tag(
        "div",
        _verbatim("style", files.joinpath("explorer.css").read_text("utf-8")),
        tag("noscript", "Allow scripts to click through the spot."),
        tag("div", class_="explorer", data_depth=depth),
        tag("p", summary, class_="aside"),
        _verbatim("script", json.dumps(data, separators=(",", ":")), type="application/json"),
        _verbatim("script", files.joinpath("explorer.js").read_text("utf-8")),
    )


def _betting(street: Street, node: int) -> Tree:
    kind = int(street.nodes["kind"][node])
    record: Tree = {"kind": kind, "chips": street.nodes["chips"][node].tolist()}
    if kind < FOLD:
        record["actions"] = [street.action_name(child) for child in street.children(node)]
        record["first"] = int(street.first[node])
    elif kind == DEAL:
        record["first"] = int(np.searchsorted(street.deals, node))
    return record


def _decision(position: Position, slots: np.ndarray) -> Tree:
    """A byte for each hand in each row: weight, equity, value (two rows), and each action."""
    player = position.place.kind
    hands, values = position.held(player), position.values(player, slots)
    reach, finite = position.reach[player], values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
    level = np.rint((values - low) / (high - low or 1) * (_LEVELS**2 - 1))
    shares = [reach / (reach.max() or 1), position.equities(player), *position.strategy]
    weight, equity, *actions = np.rint(np.array(shares) * _LEVELS)
    rows = np.array([weight, equity, level // _LEVELS, level % _LEVELS, *actions])[:, hands]
    return {
        "rows": base64.b64encode(np.nan_to_num(rows, nan=255).astype(np.uint8).tobytes()).decode(),
        "locked": position.solver.is_locked(position.board, position.place.node),
        "chance": float(f"{position.chance():.2g}"),
        "scale": float(f"{reach.max() * position.solver.scales[player, 0]:.4g}"),
        "values": [round(float(low), 3), round(float(high), 3)],
        "frequencies": np.nan_to_num(position.frequencies()).round(4).tolist(),
    }


def _verbatim(name: str, text: str, **attributes: str) -> Element:
    """An element whose text is not escaped. It must hold nothing that a user wrote."""
    element = tag(name, **attributes)
    element.text = text
    return element
