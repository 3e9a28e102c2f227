"""Hand values and equities of cards given as text."""

import itertools
import math
from collections.abc import Sequence
from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from playout.errors import PlayoutError
from playout.problems.poker import evaluator
from playout.problems.poker.cards import check_distinct, parse_board, parse_cards, parse_hand

ALL_HANDS = np.array([(high, low) for high in range(51, 0, -1) for low in range(high - 1, -1, -1)])
HAND_INDEX = np.zeros((52, 52), np.int64)  # Two cards' row in `ALL_HANDS`, in either order.
HAND_INDEX[*ALL_HANDS.T] = HAND_INDEX[*ALL_HANDS.T[::-1]] = np.arange(len(ALL_HANDS))
_HOLDS = (ALL_HANDS[:, :, None] == np.arange(52)).any(axis=1).astype(np.float64)
_PREFLOP_BOARDS = 40_000


@overload
def hand_value(cards: str) -> int: ...
@overload
def hand_value(cards: np.ndarray | Sequence[int] | Sequence[Sequence[int]]) -> np.ndarray: ...
def hand_value(cards: ArrayLike) -> int | np.ndarray:
    """A number that is higher for a better hand, and equal for a split pot.

    `cards` is text with five to seven cards, or an integer array `[..., 7]` for many hands.
    """
    if isinstance(cards, str):
        if not 5 <= len(parsed := parse_cards(cards)) <= 7:
            raise PlayoutError(f"A hand has five to seven cards, and {cards!r} has {len(parsed)}.")
        return int(evaluator.any_value(np.array(parsed)))
    array = np.asarray(cards)
    if array.dtype.kind not in "iu" or array.shape[-1:] != (7,):
        raise PlayoutError(f"Give text, or integers [..., 7], not {array.dtype} {array.shape}.")
    if array.size and (array.max() > 51 or (array.dtype.kind == "i" and array.min() < 0)):
        raise PlayoutError("A card is 4 * rank + suit, from 0 to 51.")
    rows = np.ascontiguousarray(array, np.uint8).reshape(-1, 7)
    values = evaluator.seven_card_values(evaluator.table(), rows)
    if values.min(initial=0) < 0:
        raise PlayoutError(f"Hand {values.argmin()} has a card twice.")
    return values.reshape(array.shape[:-1])


def hand_category(cards: str) -> str:
    """The name of the best hand in five to seven cards, from `high card` to `straight flush`."""
    return evaluator.CATEGORIES[hand_value(cards) >> evaluator.CATEGORY_SHIFT]


def equity(hand: str, board: str = "", against: str | Sequence[str] | None = None) -> float:
    """The hand's share of the pot at a showdown, against one hand, a range, or a random hand.

    It is exact, except before the flop against several hands, where it is within about 0.003.
    """
    mine, shown = parse_hand(hand), parse_board(board)
    check_distinct(mine + shown)
    others = ALL_HANDS
    if against is not None:
        texts = [against] if isinstance(against, str) else against
        hands = [parse_hand(text) for text in texts]
        others = np.array(hands, np.int64).reshape(-1, 2)
        if len(hands) == 1:
            check_distinct(mine + shown + hands[0])
    most = _PREFLOP_BOARDS if len(others) > 1 else math.comb(52, 5)
    boards = runouts(mine, shown, most, np.random.default_rng(0))
    won, played = evaluator.showdowns(evaluator.table(), np.array(mine), boards, others)
    if not played.any():
        raise PlayoutError("No hand of that range is possible beside these cards.")
    return float(won.sum() / played.sum())


def runouts(hand: list[int], board: list[int], most: int, rng: np.random.Generator) -> np.ndarray:
    """Every full board `[K, 5]` that can follow, or a sample if there are more than `most`."""
    deck, missing = np.setdiff1d(np.arange(52), hand + board), 5 - len(board)
    if (count := math.comb(len(deck), missing)) > most:
        rest = deck[rng.random((most, len(deck))).argpartition(missing, axis=1)[:, :missing]]
    else:
        every = itertools.chain.from_iterable(itertools.combinations(deck.tolist(), missing))
        rest = np.fromiter(every, np.int64).reshape(count, missing)
    return np.hstack([np.tile(np.array(board, np.int64), (len(rest), 1)), rest])


def unblocked(weights: np.ndarray) -> np.ndarray:
    """For each hand, the total of `weights` `[..., 1326]` over the hands that share no card."""
    by_card = weights @ _HOLDS
    blocked = by_card[..., ALL_HANDS[:, 0]] + by_card[..., ALL_HANDS[:, 1]] - weights
    total = weights.sum(axis=-1, keepdims=True)
    return np.where(total - blocked > 1e-13 * total, total - blocked, 0)  # Less is rounding.
