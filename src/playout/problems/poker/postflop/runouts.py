"""The boards that can follow a spot's, with the hands that each player can hold on each.

Cards that a swap of suits makes equal lead to one board. A board lists only the hands that it does
not block, and a river lists them from the weakest to the strongest.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from playout.problems.poker import evaluator
from playout.problems.poker.hands import ALL_HANDS, HAND_INDEX
from playout.problems.poker.postflop.simd import LANES

# `[24, 52]` and `[24, 1326]`: what each permutation of the suits makes of each card and hand.
CARD_SWAPS = np.array(
    [
        [card - card % 4 + suits[card % 4] for card in range(52)]
        for suits in itertools.permutations(range(4))
    ]
)
HAND_SWAPS = HAND_INDEX[CARD_SWAPS[:, ALL_HANDS[:, 0]], CARD_SWAPS[:, ALL_HANDS[:, 1]]]
_UNBEATEN = np.iinfo(np.uint16).max


def symmetries(board: Sequence[int], weights: Sequence[np.ndarray]) -> list[int]:
    """The suit permutations that change neither the board nor any of `weights` `[..., 1326]`."""
    return [
        swap
        for swap, (cards, hands) in enumerate(zip(CARD_SWAPS, HAND_SWAPS, strict=True))
        if set(cards[list(board)]) == set(board)
        and all(np.array_equal(each[..., hands], each, equal_nan=True) for each in weights)
    ]


class Deal(NamedTuple):
    """A card that is dealt. `swap` turns the board `child` into the one that this card makes."""

    parent: int
    card: int
    child: int
    swap: int


class Runouts:
    """Board 0 is the spot's own. The children of a board are adjacent, and so are its deals."""

    def __init__(self, board: Sequence[int], swaps: Sequence[int]) -> None:
        self.cards, self.swaps = [list(board)], [list(swaps)]
        self.deals: list[Deal] = []
        table = CARD_SWAPS.tolist()
        for parent, (cards, allowed) in enumerate(zip(self.cards, self.swaps, strict=True)):
            if len(cards) == 5:
                break
            dealt = set(cards)
            for card in range(52):
                if card in dealt:
                    continue
                images = {table[swap][card]: swap for swap in reversed(allowed)}
                dealt.update(images)
                self.deals += [Deal(parent, c, len(self.cards), s) for c, s in images.items()]
                self.cards.append([*cards, card])
                self.swaps.append([swap for swap in allowed if table[swap][card] == card])
        self.deal = {(deal.parent, deal.card): deal for deal in self.deals}
        self.depth = np.array([len(cards) - len(board) for cards in self.cards])


class HandTables(NamedTuple):
    """By board and player. The last axis has a hand's place on the board, and is padded.

    The place `spare`, which is the last, stands for no hand, and holds zeros in the solver.
    """

    held: np.ndarray  # [board, player]: how many hands.
    hands: np.ndarray  # [board, player, place]: the index in `ALL_HANDS`.
    cards: np.ndarray  # [board, player, 2 * place + card]
    strength: np.ndarray  # [board, player, place]: on the river, a rank among both ranges.
    same: np.ndarray  # [board, player, place]: the other player's place for the same two cards.
    twin: np.ndarray  # [board before the river, player, place]: the first equal hand, by suits.
    up: np.ndarray  # [deal, player, place on the child]: the place on the parent.
    children: np.ndarray  # [board + 1]: its first child.
    deals: np.ndarray  # [board + 1]: the first deal that leads to it.
    spare: int


def hand_tables(runouts: Runouts, ranges: np.ndarray) -> HandTables:
    """The tables for the hands that have weight in `ranges` `[2, 1326]`."""
    held = [np.flatnonzero(weights) for weights in ranges]
    boards, width = len(runouts.cards), padded(max(map(len, held))) + LANES
    spare, none = width - 1, len(ALL_HANDS)
    shown = np.zeros((boards, 52), bool)
    for board, cards in enumerate(runouts.cards):
        shown[board, cards] = True
    rivers = np.array([cards for cards in runouts.cards if len(cards) == 5], np.uint8)
    early = boards - len(rivers)
    either = np.union1d(*held)
    ranks = np.zeros((boards, len(either)), np.uint16)
    ranks[early:] = evaluator.hand_ranks(evaluator.table(), rivers, ALL_HANDS[either])
    ranks[shown[:, ALL_HANDS[either, 0]] | shown[:, ALL_HANDS[either, 1]]] = _UNBEATEN

    hands = np.full((boards, 2, width), none, np.uint16)
    strength = np.full((boards, 2, width), _UNBEATEN, np.uint16)
    for player, own in enumerate(held):
        keys = ranks[:, np.searchsorted(either, own)]
        order = np.argsort(keys, axis=1, kind="stable")
        strength[:, player, : len(own)] = np.take_along_axis(keys, order, axis=1)
        hands[:, player, : len(own)] = own.astype(np.uint16)[order]
    hands[strength == _UNBEATEN] = none

    places = np.empty((2, none + 1), np.uint16)
    swapped = np.column_stack([HAND_SWAPS, np.full(len(HAND_SWAPS), none)])
    parents, _, children, swaps = np.array(runouts.deals, np.int64).reshape(-1, 4).T
    same, twin = np.empty_like(hands), np.empty_like(hands[:early])
    up, both = np.empty((len(parents), 2, width), np.uint16), np.arange(2)[:, None]
    for board in range(boards):
        places[:] = spare
        places[both, hands[board]] = np.arange(width)
        places[:, none] = spare
        same[board] = places[1 - both, hands[board]]
        if board < early:
            twin[board] = places[both, swapped[runouts.swaps[board]][:, hands[board]]].min(axis=0)
            own = np.flatnonzero(parents == board)
            up[own] = places[both, swapped[swaps[own, None, None], hands[children[own]]]]
    deals = np.searchsorted(children, np.arange(boards + 1))
    return HandTables(
        held=(hands != none).sum(axis=2),
        hands=hands,
        cards=np.vstack([ALL_HANDS, [0, 0]]).astype(np.uint8)[hands].reshape(boards, 2, -1),
        strength=strength,
        same=same,
        twin=twin,
        up=up,
        children=1 + np.searchsorted(parents[deals[1:-1]], np.arange(boards + 1)),
        deals=deals,
        spare=spare,
    )


def padded(count: int, multiple: int = LANES) -> int:
    """`count`, rounded up to whole vectors."""
    return -(-count // multiple) * multiple
