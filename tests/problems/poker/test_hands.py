"""The evaluator and equities, against published counts and a naive evaluator."""

import collections
import itertools

import numpy as np
import pytest

from playout import PlayoutError
from playout.problems.poker import equity, evaluator, hand_category, hand_value
from playout.problems.poker.cards import parse_cards, spell
from playout.problems.poker.hands import ALL_HANDS

COUNTS = [
    23_294_460, 58_627_800, 31_433_400, 6_461_620, 6_180_020, 4_047_644, 3_473_184, 224_848, 41_584
]  # fmt: skip
SHAPES = {(4, 1): 7, (3, 2): 6, (3, 1, 1): 3, (2, 2, 1): 2, (2, 1, 1, 1): 1, (1,) * 5: 0}


def naive(cards):
    """The best five cards, by the rule book."""

    def five(hand):
        counts = collections.Counter(card // 4 for card in hand)
        ranks = sorted(counts, key=lambda rank: (counts[rank], rank), reverse=True)
        ranks = [3, 2, 1, 0, -1] if ranks == [12, 3, 2, 1, 0] else ranks
        straight = len(ranks) == 5 and ranks[0] - ranks[4] == 4
        flush = len({card % 4 for card in hand}) == 1
        shape = SHAPES[tuple(sorted(counts.values(), reverse=True))]
        return 8 if straight and flush else max(shape, 5 * flush, 4 * straight), *ranks

    return max(map(five, itertools.combinations(cards, 5)))


def test_all_seven_card_hands_have_the_published_counts():
    # In this order, the fives of the lowest n cards come first.
    fives = np.array(list(itertools.combinations(range(49, -1, -1), 5)), np.uint8)[::-1]
    hands, counts = np.zeros((len(fives), 7), np.uint8), 0
    hands[:, :5] = fives
    for second in range(5, 51):
        some = hands[: np.searchsorted(fives[:, 0], second)]
        some[:, 5] = second
        for first in range(second + 1, 52):
            some[:, 6] = first
            values = hand_value(some)
            found = np.bincount(values >> 12, minlength=9 << 8).reshape(9, -1).sum(axis=1)
            counts += found
    assert counts.tolist() == COUNTS


def test_hands_are_ordered_as_the_rule_book_orders_them():
    rng = np.random.default_rng(0)
    decks = [np.arange(52), np.arange(20), np.r_[0:20:2, 44:52], np.r_[0:52:4, 1:12:4]]
    hands = np.array([rng.permutation(deck)[:7] for deck in decks for _ in range(400)])
    values, slow = hand_value(hands).tolist(), [naive(hand) for hand in hands.tolist()]
    assert {rank[0] for rank in slow} == set(range(9))
    order, naive_order = sorted(set(values)), sorted(set(slow))
    assert [order.index(value) for value in values] == [naive_order.index(rank) for rank in slow]
    assert values == [hand_value(spell(hand)) for hand in hands.tolist()]


def test_cards_are_read_as_people_type_them():
    assert parse_cards("AsTd") == parse_cards("as, 10D") == parse_cards("A♠ 10♦️") == [51, 33]
    assert hand_category("As 2d 3c 4h 5s") == "straight"
    assert hand_value("As2d3c4h5s") < hand_value("6s2d3c4h5s")


@pytest.mark.parametrize(
    "call",
    [
        lambda: hand_value("AsAs2c3c4c"),
        lambda: hand_value("AsKs"),
        lambda: hand_value("AxKs2c3c4c"),
        lambda: hand_value([[0, 1, 2, 3, 4, 5, 52]]),
        lambda: hand_value([[0, 1, 2, 3, 4, 5, -1]]),
        lambda: hand_value([[0, 4, 8, 12, 16, 20, 0]]),
        lambda: hand_value([[48] * 7]),
        lambda: hand_value(np.zeros((2, 7))),
        lambda: equity("AsKs", "As2c3c"),
        lambda: equity("AsKs", "2c3c"),
        lambda: equity("AsKs", against="AsQd"),
        lambda: equity("AsKs", against=[]),
    ],
)
def test_impossible_cards_are_refused(call):
    with pytest.raises(PlayoutError):
        call()


def test_equities():
    # Seven clean hearts of 44 cards: the 2 and the 3 give the set a full house.
    assert equity("AhKh", "Qh7h2c3s", "QsQd") == pytest.approx(7 / 44)
    assert equity("2c3d", "AsKsQsJsTs") == 0.5
    assert equity("AsAd", against="KhKc") == pytest.approx(0.8126, abs=1e-4)
    assert equity("AsAd") == pytest.approx(0.852, abs=0.003)
    assert equity("AhKh", "Qh7h2c3s", ["QsQd", "AhAd"]) == pytest.approx(7 / 44)


@pytest.mark.parametrize(("shown", "error"), [(3, 0.02), (4, 0.02), (5, 1e-12)])
def test_the_equity_feature_is_near_the_true_equity(shown, error):
    cards = evaluator.deal(np.arange(25, dtype=np.uint64))
    boards, hands = cards[:, 4 : 4 + shown].copy(), cards[:, None, :2].copy()
    quick = evaluator.strengths(evaluator.table(), boards, hands)[:, 0, 0]
    exact = [
        equity(spell(hand[0]), spell(board)) for hand, board in zip(hands, boards, strict=True)
    ]
    assert np.sqrt(np.mean((quick - exact) ** 2)) < error
    every = evaluator.strengths(evaluator.table(), boards[:1], ALL_HANDS[None].copy())[0, :, 0]
    assert every[ALL_HANDS.tolist().index(sorted(hands[0, 0])[::-1])] == quick[0]
