"""One pass over the public tree: the opponent's reach goes down, and the player's values come up.

Each board has its own list of hands. To cross a deal, slots are transposed into *columns*, which
hold for each hand a vector over `LANES` lines of betting. Hands are then reordered, dropped or
swapped by suit merely by the choice of the vector to read.
"""

from typing import NamedTuple

import numpy as np

from playout.problems.poker.postflop.decisions import Pass, Strategies, gather_values, spread_reach
from playout.problems.poker.postflop.runouts import HandTables
from playout.problems.poker.postflop.schedule import DEALS, ROOTS, Schedule
from playout.problems.poker.postflop.simd import (
    LANES,
    add_transpose,
    evenly,
    fetch_and_increment,
    inlined,
    kernel,
    load,
    splat,
    starts,
    store,
    transpose,
)
from playout.problems.poker.postflop.terminals import evaluate_terminals


class Game(NamedTuple):
    schedule: Schedule
    tables: HandTables
    strategies: Strategies


class Workspace(NamedTuple):
    """What one thread writes while it works on a board and on its children."""

    slots: np.ndarray
    river_slots: np.ndarray
    reach: np.ndarray  # Columns: the opponent's reach at the board's deals.
    values: np.ndarray  # Columns: the player's values there, summed over the cards.
    scratch: np.ndarray


@kernel
def descend(game: Game, step: Pass, board: int, group: int, work: Workspace) -> None:
    """From the reach at the group's roots: value its terminals, and fill `work.reach`."""
    schedule, tables, strategies = game
    stride, first = tables.spare + 1, schedule.lists[group, DEALS]
    spread_reach(schedule, tables, strategies, step, board, group, work.slots)
    for entry in range(first, schedule.lists[group, DEALS + 1], LANES):
        rows, block = starts(schedule.reach[step.player], entry, stride), (entry - first) * stride
        for place in range(0, tables.held[board, 1 - step.player], LANES):
            transpose((work.reach, evenly(LANES), block + LANES * place), (work.slots, rows, place))
    evaluate_terminals(schedule, tables, board, group, step.player, work.slots, work.scratch)


@kernel
def ascend(
    game: Game, step: Pass, board: int, group: int, work: Workspace, parts: np.ndarray
) -> None:
    """From the values of the next cards, in the columns `parts`: value every node of the group."""
    schedule, tables, strategies = game
    stride, first = tables.spare + 1, schedule.lists[group, DEALS]
    size = (schedule.lists[group, DEALS + 1] - first) * stride
    if size:
        cards = tables.deals[tables.children[board + 1]] - tables.deals[tables.children[board]]
        chance = splat(1 / (cards - 4))  # Any two hands that meet hold four of the cards.
        for part in range(1, len(parts)):
            for at in range(0, size, LANES):
                store(parts[0], at, load(parts[0], at) + load(parts[part], at))
        for at in range(0, size, LANES):
            store(parts[0], at, load(parts[0], at) * chance)
    for entry in range(first, schedule.lists[group, DEALS + 1], LANES):
        rows, block = starts(schedule.slot, entry, stride), (entry - first) * stride
        for place in range(0, tables.held[board, step.player], LANES):
            transpose((work.slots, rows, place), (parts[0], evenly(LANES), block + LANES * place))
    gather_values(schedule, tables, strategies, step, board, group, work.slots)


@kernel
def visit_children(
    game: Game,
    step: Pass,
    board: int,
    group: int,
    reach: np.ndarray,
    parts: np.ndarray,
    claims: np.ndarray,
    start: int,
    work: Workspace,
) -> None:
    """Take each part of the board's children that no thread has claimed. Every thread calls this.

    `group` is the first of the next street. A part always has the same children, so the sums do
    not depend on the threads. Each thread has its own `start`, and so finds in its core's cache
    most of the parts that it had in the last pass.
    """
    schedule, tables, _ = game
    first, stop = tables.children[board], tables.children[board + 1]
    for offset in range(len(parts)):
        part = (start + offset) % len(parts)
        if fetch_and_increment(claims[part:]):
            continue
        _clear(parts[part])
        for child in range(first + part, stop, len(parts)):
            if child >= len(tables.twin):
                _visit_river(game, step, child, reach, parts[part], work)
                continue
            _enter(schedule, tables, step.player, child, group, reach, work.slots)
            descend(game, step, child, group, work)
            _clear(work.values[0])
            for river in range(tables.children[child], tables.children[child + 1]):
                _visit_river(game, step, river, work.reach, work.values[0], work)
            ascend(game, step, child, group, work, work.values)
            _leave(schedule, tables, step.player, child, group, parts[part], work.slots)


@kernel
def _visit_river(
    game: Game, step: Pass, board: int, reach: np.ndarray, values: np.ndarray, work: Workspace
) -> None:
    schedule, tables, strategies = game
    slots = work.river_slots
    for group in range(schedule.groups[-2], schedule.groups[-1]):
        _enter(schedule, tables, step.player, board, group, reach, slots)
        spread_reach(schedule, tables, strategies, step, board, group, slots)
        evaluate_terminals(schedule, tables, board, group, step.player, slots, work.scratch)
        gather_values(schedule, tables, strategies, step, board, group, slots)
        _leave(schedule, tables, step.player, board, group, values, slots)


@inlined
def _enter(
    schedule: Schedule,
    tables: HandTables,
    player: int,
    board: int,
    group: int,
    reach: np.ndarray,
    slots: np.ndarray,
) -> None:
    """Fill the slots of the group's roots from the parent's columns of reach."""
    stride, first = tables.spare + 1, schedule.lists[group, ROOTS]
    up = tables.up[tables.deals[board], 1 - player]
    for entry in range(first, schedule.lists[group, ROOTS + 1], LANES):
        rows = starts(schedule.slot, entry, stride)
        block = (schedule.first_root[group] + entry - first) * stride
        for place in range(0, tables.held[board, 1 - player], LANES):
            transpose((slots, rows, place), (reach, starts(up, place, LANES), block))


@inlined
def _leave(
    schedule: Schedule,
    tables: HandTables,
    player: int,
    board: int,
    group: int,
    values: np.ndarray,
    slots: np.ndarray,
) -> None:
    """Add the roots' values to the parent's columns, once for each card that makes this board."""
    stride, first = tables.spare + 1, schedule.lists[group, ROOTS]
    for entry in range(first, schedule.lists[group, ROOTS + 1], LANES):
        rows = starts(schedule.slot, entry, stride)
        block = (schedule.first_root[group] + entry - first) * stride
        for deal in range(tables.deals[board], tables.deals[board + 1]):
            up = tables.up[deal, player]
            for place in range(0, tables.held[board, player], LANES):
                add_transpose((values, starts(up, place, LANES), block), (slots, rows, place))


@inlined
def _clear(columns: np.ndarray) -> None:
    for at in range(0, len(columns), LANES):
        store(columns, at, splat(0))
