"""The values of folds and showdowns, in time proportional to the number of hands.

A hand meets all of the opponent's range but the hands that hold one of its cards, so a running sum
for each card takes out the blockers. Those sums cannot be vectorised over hands. They are
vectorised over terminal nodes: `WIDE` nodes' slots are transposed, so that each lane is a node.
"""

import numpy as np

from playout.problems.poker.postflop.runouts import HandTables
from playout.problems.poker.postflop.schedule import FOLDS, SHOWDOWNS, Schedule
from playout.problems.poker.postflop.simd import (
    LANES,
    WIDE,
    Vector,
    evenly,
    inlined,
    kernel,
    load_wide,
    splat_wide,
    starts,
    store,
    transpose,
)

_DECK = 52 * WIDE
_ONE, _TWO = np.uint64(1), np.uint64(2)


def scratch_size(stride: int) -> int:
    """How many floats `evaluate_terminals` needs, for slots of `stride` floats."""
    return _DECK + 2 * WIDE * stride


@kernel
def evaluate_terminals(
    schedule: Schedule,
    tables: HandTables,
    board: int,
    group: int,
    player: int,
    slots: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Fill the slots of the group's folds and showdowns with the player's counterfactual values."""
    stride, other = tables.spare + 1, 1 - player
    by_card, reach = scratch[:_DECK], scratch[_DECK : _DECK + WIDE * stride]
    values = scratch[_DECK + WIDE * stride :]
    count, cards = tables.held[board, player], tables.cards[board, player]
    opponents, their_cards = tables.held[board, other], tables.cards[board, other]
    same, strength = tables.same[board, player], tables.strength[board, player]
    their_strength, zero = tables.strength[board, other], splat_wide(0)
    for place in range(count, count + LANES):
        store(values, WIDE * place, zero)
    lists = schedule.lists[group]
    for entry in range(lists[FOLDS], lists[SHOWDOWNS + 1], WIDE):
        for lane in range(0, WIDE, LANES):
            rows = starts(schedule.reach[player], entry + lane, stride)
            for place in range(0, opponents, LANES):
                transpose((reach, evenly(WIDE), WIDE * place + lane), (slots, rows, place))
        for card in range(52):
            store(by_card, WIDE * card, zero)
        payoff = load_wide(schedule.payoff[player], entry)
        if entry < lists[SHOWDOWNS]:
            total = zero
            for place in range(np.uint64(opponents)):
                total += _add(by_card, their_cards, reach, place)
            for place in range(np.uint64(count)):
                # The opponent's hand of the same two cards has been taken out twice.
                met = _unblocked(total, by_card, cards, place) + load_wide(
                    reach, WIDE * same[place]
                )
                store(values, WIDE * place, payoff * met)
        else:
            total = _sweep(
                by_card, values, count, cards, strength, reach, their_cards, their_strength
            )
            for place in range(np.uint64(count)):
                # Wins - losses = wins + (wins + ties) - all. The same hand cancels.
                net = load_wide(values, WIDE * place) - _unblocked(total, by_card, cards, place)
                store(values, WIDE * place, payoff * net)
        for lane in range(0, WIDE, LANES):
            rows = starts(schedule.slot, entry + lane, stride)
            for place in range(0, count, LANES):
                transpose((slots, rows, place), (values, evenly(WIDE), WIDE * place + lane))


@inlined
def _sweep(
    by_card: np.ndarray,
    values: np.ndarray,
    count: int,
    cards: np.ndarray,
    strength: np.ndarray,
    reach: np.ndarray,
    their_cards: np.ndarray,
    their_strength: np.ndarray,
) -> Vector:
    """Give each hand the reach that it beats, plus the reach that it beats or ties.

    Both ranges are sorted, and end with a strength that no hand has. Gives the total reach.
    """
    total, own, their = splat_wide(0), np.uint64(0), np.uint64(0)
    while True:
        level, first = strength[own], own
        while their_strength[their] < level:
            total += _add(by_card, their_cards, reach, their)
            their += _ONE
        if own == np.uint64(count):
            return total
        while strength[own] == level:
            store(values, WIDE * own, _unblocked(total, by_card, cards, own))
            own += _ONE
        while their_strength[their] == level:
            total += _add(by_card, their_cards, reach, their)
            their += _ONE
        for place in range(first, own):
            beaten = load_wide(values, WIDE * place)
            store(values, WIDE * place, beaten + _unblocked(total, by_card, cards, place))


@inlined
def _add(by_card: np.ndarray, cards: np.ndarray, reach: np.ndarray, place: np.uint64) -> Vector:
    """Add a hand's reach to the sums of its two cards, and give it."""
    weight = load_wide(reach, WIDE * place)
    one, other = WIDE * cards[_TWO * place], WIDE * cards[_TWO * place + _ONE]
    store(by_card, one, load_wide(by_card, one) + weight)
    store(by_card, other, load_wide(by_card, other) + weight)
    return weight


@inlined
def _unblocked(total: Vector, by_card: np.ndarray, cards: np.ndarray, place: np.uint64) -> Vector:
    one, other = WIDE * cards[_TWO * place], WIDE * cards[_TWO * place + _ONE]
    return total - load_wide(by_card, one) - load_wide(by_card, other)
