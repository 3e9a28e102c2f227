"""Regret matching at the decision nodes of one board, vectorised over hands."""

from typing import NamedTuple

import numpy as np

from playout.problems.poker.postflop.runouts import HandTables
from playout.problems.poker.postflop.schedule import DECISIONS, Schedule
from playout.problems.poker.postflop.simd import (
    LANES,
    Vector,
    if_greater,
    inlined,
    kernel,
    load,
    maximum,
    prefetch,
    splat,
    store,
    store_float24,
)

# What a pass does: update regrets; value the average strategy; or value a best response to it.
UPDATE, AVERAGE, BEST = range(3)

# A hand counts this much towards the average even where it never goes, so it has a strategy there.
_LEAST_REACH = 1e-7
_TINY = 1e-30
_AHEAD = 4  # Rows. They are too short for the processor to prefetch them on its own.


class Strategies(NamedTuple):
    """On each board each player has a row for each action, with a float for each hand."""

    regrets: np.ndarray
    sums: np.ndarray  # Of the strategies so far, weighted by iteration and reach, as `FLOAT24`.
    start: np.ndarray  # [board, player]: where the rows start.
    locked: np.ndarray  # Sorted: where the rows of each locked node start.
    free: np.ndarray  # [locked node, place]: 1 for a hand that is not locked, and otherwise 0.


class Pass(NamedTuple):
    player: int
    mode: int
    positive: float = 1.0  # The discount of positive regrets.
    negative: float = 1.0
    weight: float = 0.0  # Of the opponent's strategy in its average.
    dither: int = 0  # How the sums are rounded: see `store_float24`.


@kernel
def spread_reach(
    schedule: Schedule,
    tables: HandTables,
    strategies: Strategies,
    step: Pass,
    board: int,
    group: int,
    slots: np.ndarray,
) -> None:
    """From the opponent's reach at the group's roots, work out its reach at every node."""
    other, stride = 1 - step.player, tables.spare + 1
    width, start = _width(tables, board, other), strategies.start[board, other]
    for entry in range(schedule.lists[group, DECISIONS], schedule.lists[group, DECISIONS + 1]):
        if schedule.player[entry] != other:
            continue
        at, actions = start + schedule.row[entry] * width, schedule.actions[entry]
        reach = slots[schedule.reach[step.player, entry] * stride :]
        children, sums = slots[schedule.child[entry] * stride :], strategies.sums[at:]
        regrets = strategies.regrets[at:]
        # With a constant number of actions, the compiler unrolls the loops over them.
        if step.mode != UPDATE:
            _spread(sums, sums, reach, children, actions, width, stride, step, False)
        elif actions == 2:
            _spread(regrets, sums, reach, children, 2, width, stride, step, True)
        elif actions == 3:
            _spread(regrets, sums, reach, children, 3, width, stride, step, True)
        else:
            _spread(regrets, sums, reach, children, actions, width, stride, step, True)


@kernel
def gather_values(
    schedule: Schedule,
    tables: HandTables,
    strategies: Strategies,
    step: Pass,
    board: int,
    group: int,
    slots: np.ndarray,
) -> None:
    """From the player's values at the group's leaves, work out its values at every node."""
    player, stride = step.player, tables.spare + 1
    width, start = _width(tables, board, player), strategies.start[board, player]
    first, stop = schedule.lists[group, DECISIONS], schedule.lists[group, DECISIONS + 1]
    for entry in range(stop - 1, first - 1, -1):
        at, actions = start + schedule.row[entry] * width, schedule.actions[entry]
        values = slots[schedule.slot[entry] * stride :]
        children, regrets = slots[schedule.child[entry] * stride :], strategies.regrets[at:]
        if schedule.player[entry] != player:
            if actions == 2:
                _add_up(values, children, 2, width, stride)
            else:
                _add_up(values, children, actions, width, stride)
        elif step.mode != UPDATE:
            _evaluate(strategies, at, step.mode, values, children, actions, width, stride)
        else:
            if actions == 2:
                _update(regrets, step, values, children, 2, width, stride)
            elif actions == 3:
                _update(regrets, step, values, children, 3, width, stride)
            else:
                _update(regrets, step, values, children, actions, width, stride)
            if board < len(tables.twin):
                # Rounding must not part hands that are equal by suits: their runouts are shared.
                twin = tables.twin[board, player]
                for action in range(actions):
                    row = action * width
                    for place in range(tables.held[board, player]):
                        regrets[row + place] = regrets[row + twin[place]]


@inlined
def _width(tables: HandTables, board: int, player: int) -> int:
    return (tables.held[board, player] + LANES - 1) // LANES * LANES


@inlined
def _matching(rows: np.ndarray, place: int, actions: int, width: int) -> tuple[Vector, Vector]:
    """An action's probability is the positive part of its row times `scale`, plus `even`."""
    zero, tiny = splat(0), splat(_TINY)
    total = maximum(load(rows, place), zero)
    for action in range(1, actions):
        total += maximum(load(rows, action * width + place), zero)
    scale = if_greater(total, tiny, splat(1) / total, zero)
    return scale, if_greater(total, tiny, zero, splat(1 / actions))


@inlined
def _spread(
    rows: np.ndarray,
    sums: np.ndarray,
    reach: np.ndarray,
    children: np.ndarray,
    actions: int,
    width: int,
    stride: int,
    step: Pass,
    accumulate: bool,
) -> None:
    for place in range(0, width, LANES):
        scale, even = _matching(rows, place, actions, width)
        here = load(reach, place)
        counted = here * splat(step.weight) + splat(_LEAST_REACH * step.weight)
        for action in range(actions):
            at = action * width + place
            probability = maximum(load(rows, at), splat(0)) * scale + even
            store(children, action * stride + place, here * probability)
            prefetch(rows, at + _AHEAD * width)
            if accumulate:
                prefetch(sums, at + _AHEAD * width)
                store_float24(sums, at, load(sums, at) + counted * probability, step.dither)


@inlined
def _add_up(
    values: np.ndarray, children: np.ndarray, actions: int, width: int, stride: int
) -> None:
    for place in range(0, width, LANES):
        total = load(children, place)
        for action in range(1, actions):
            total += load(children, action * stride + place)
        store(values, place, total)


@inlined
def _expected(
    rows: np.ndarray, children: np.ndarray, place: int, actions: int, width: int, stride: int
) -> Vector:
    scale, even = _matching(rows, place, actions, width)
    value = splat(0)
    for action in range(actions):
        prefetch(rows, (action - _AHEAD) * width + place)
        probability = maximum(load(rows, action * width + place), splat(0)) * scale + even
        value += probability * load(children, action * stride + place)
    return value


@inlined
def _update(
    regrets: np.ndarray,
    step: Pass,
    values: np.ndarray,
    children: np.ndarray,
    actions: int,
    width: int,
    stride: int,
) -> None:
    positive, negative = splat(step.positive), splat(step.negative)
    for place in range(0, width, LANES):
        value = _expected(regrets, children, place, actions, width, stride)
        store(values, place, value)
        for action in range(actions):
            regret = load(regrets, action * width + place)
            gain = load(children, action * stride + place) - value
            discount = if_greater(regret, splat(0), positive, negative)
            store(regrets, action * width + place, regret * discount + gain)


@inlined
def _evaluate(
    strategies: Strategies,
    at: int,
    mode: int,
    values: np.ndarray,
    children: np.ndarray,
    actions: int,
    width: int,
    stride: int,
) -> None:
    """The values of the average strategy, or of the best action for hands that are not locked."""
    lock, sums = np.searchsorted(strategies.locked, at), strategies.sums[at:]
    locked = lock < len(strategies.locked) and strategies.locked[lock] == at
    for place in range(0, width, LANES):
        if mode == AVERAGE:
            value = _expected(sums, children, place, actions, width, stride)
        else:
            value = load(children, place)
            for action in range(1, actions):
                value = maximum(value, load(children, action * stride + place))
            if locked:
                kept = _expected(sums, children, place, actions, width, stride)
                value = if_greater(load(strategies.free[lock], place), splat(0), value, kept)
        store(values, place, value)
