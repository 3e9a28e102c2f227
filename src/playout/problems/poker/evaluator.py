"""The compiled hand evaluator, and the kernels that call it in their inner loops.

Each card has a key, and a hand's key is their sum. It holds the counts of the seven low ranks and
of the six high ranks as two numbers in base 5, and a count for each suit. Two small tables turn
the first two into a place among the 49,205 multisets of seven ranks, which has the hand's value.
"""

import functools

import numpy as np

from playout.kernels import kernel

CATEGORIES = (
    "high card", "pair", "two pair", "trips", "straight", "flush", "full house", "quads",
    "straight flush",
)  # fmt: skip
CATEGORY_SHIFT = 20  # A value is its category, and then five ranks of 4 bits that break ties.

# Where each part of the one table begins.
_HIGH = 5**7
_FLUSHES = _HIGH + 5**6
_VALUES = _FLUSHES + 2**13
_SIZE = _VALUES + 49_205

_RANK, _SUIT = np.divmod(np.arange(52), 4)
_KEYS = np.where(_RANK < 7, 5**_RANK, 5 ** (_RANK % 7) << 17) + (1 << 32 + 4 * _SUIT)
_BITS = 1 << 13 * _SUIT + _RANK

# By the number of cards on the board: ways to finish it, and opponents for each of those.
_RUNOUTS = np.array([0, 0, 0, 98, 48, 1])
_OPPONENTS = np.array([0, 0, 0, 8, 16, 1081])


@functools.cache
def table() -> np.ndarray:
    """The lookup table, which is the first argument of the kernels here."""
    return _build()


@kernel()
def _top_ranks(ranks: int, count: int, place: int) -> int:
    """The `count` highest of a set of ranks, as digits from `place` down."""
    digits = 0
    for rank in range(12, -1, -1):
        if count and ranks >> rank & 1:
            digits |= rank << 4 * place
            count, place = count - 1, place - 1
    return digits


@kernel()
def _straight(ranks: int) -> int:
    """The top rank of the best straight, or 0."""
    wide = ranks << 1 | ranks >> 12  # The ace is low as well.
    runs = wide & wide >> 1 & wide >> 2 & wide >> 3 & wide >> 4
    return _top_ranks(runs, 1, 0) + 3 if runs else 0


@kernel()
def _flush_value(ranks: int) -> int:
    top = _straight(ranks)
    return 8 << CATEGORY_SHIFT | top << 16 if top else 5 << CATEGORY_SHIFT | _top_ranks(ranks, 5, 4)


@kernel()
def _value_without_flush(once: int, twice: int, thrice: int, four: int) -> int:
    """The value without flushes, from the sets of ranks that are held at least so often."""
    best = _top_ranks(four or thrice or twice, 1, 0)
    others = ~(1 << best)
    if four:
        category, digits = 7, best << 16 | _top_ranks(once & others, 1, 3)
    elif thrice and twice & others:
        category, digits = 6, best << 16 | _top_ranks(twice & others, 1, 3)
    elif _straight(once):
        category, digits = 4, _straight(once) << 16
    elif thrice:
        category, digits = 3, best << 16 | _top_ranks(once & others, 2, 3)
    elif twice & others:
        second = _top_ranks(twice & others, 1, 0)
        kicker = _top_ranks(once & others & ~(1 << second), 1, 2)
        category, digits = 2, best << 16 | second << 12 | kicker
    elif twice:
        category, digits = 1, best << 16 | _top_ranks(once & others, 3, 3)
    else:
        category, digits = 0, _top_ranks(once, 5, 4)
    return category << CATEGORY_SHIFT | digits


@kernel()
def _build() -> np.ndarray:
    lookup = np.zeros(_SIZE, np.int32)
    sets = np.zeros((_HIGH, 5), np.int64)  # A number's digit sum, and its digits above 0 to 3.
    for number in range(1, _HIGH):
        sets[number, 0] = sets[number // 5, 0] + number % 5
        for least in range(1, 5):
            sets[number, least] = sets[number // 5, least] << 1 | (number % 5 >= least)
    highs, sizes = np.zeros((8, 1000), np.int64), np.zeros(8, np.int64)
    for high in range(5**6):
        cards = sets[high, 0]
        if cards <= 7:
            lookup[_HIGH + high], highs[cards, sizes[cards]] = sizes[cards], high
            sizes[cards] += 1
    at = _VALUES
    for low in range(_HIGH):
        missing = 7 - sets[low, 0]
        if missing >= 0:
            lookup[low] = at
            for index in range(sizes[missing]):
                a, b = sets[low], sets[highs[missing, index]]
                lookup[at] = _value_without_flush(
                    a[1] | b[1] << 7, a[2] | b[2] << 7, a[3] | b[3] << 7, a[4] | b[4] << 7
                )
                at += 1
    for ranks in range(2**13):
        lookup[_FLUSHES + ranks] = _flush_value(ranks)
    return lookup


@kernel()
def _value(lookup: np.ndarray, key: int, bits: int) -> int:
    """The value of seven distinct cards. Seven cards that hold a flush hold no better hand."""
    flush = (key >> 32) + 0x3333 & 0x8888
    if flush:
        suit = (flush > 0x8) + (flush > 0x80) + (flush > 0x800)
        return lookup[np.uint64(_FLUSHES + (bits >> 13 * suit & 0x1FFF))]
    low, high = np.uint64(key & 0x1FFFF), np.uint64(_HIGH + (key >> 17 & 0x3FFF))
    return lookup[np.uint64(lookup[low] + lookup[high])]


@kernel()
def _key_and_bits(cards: np.ndarray) -> tuple[int, int]:
    """The sum of the cards' keys, and the set of their bits."""
    key = bits = 0
    for card in cards:
        key, bits = key + _KEYS[card], bits | _BITS[card]
    return key, bits


@kernel()
def seven_card_values(lookup: np.ndarray, hands: np.ndarray) -> np.ndarray:
    """The values `[N]` of uint8 `[N, 7]` cards. A row that has a card twice gets -1."""
    values = np.empty(len(hands), np.int32)
    for row in range(len(hands)):
        key = bits = total = 0
        for column in range(7):
            card = hands[row, column]
            key, bits, total = key + _KEYS[card], bits | _BITS[card], total + _BITS[card]
        values[row] = _value(lookup, key, bits) if bits == total else -1
    return values


@kernel()
def any_value(cards: np.ndarray) -> int:
    """The value of up to seven cards, computed without the lookup table."""
    _, bits = _key_and_bits(cards)
    c, d, h, s = bits & 0x1FFF, bits >> 13 & 0x1FFF, bits >> 26 & 0x1FFF, bits >> 39
    for suit in (c, d, h, s):
        rest = suit
        for _ in range(4):
            rest &= rest - 1
        if rest:
            return _flush_value(suit)
    twice = c & d | h & s | (c | d) & (h | s)
    return _value_without_flush(
        c | d | h | s, twice, c & d & (h | s) | h & s & (c | d), c & d & h & s
    )


@kernel()
def showdowns(
    lookup: np.ndarray, hand: np.ndarray, boards: np.ndarray, others: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `others`: the pots that `hand` takes on these full boards, and of how many.

    A board that shares a card with the other hand does not count. None shares one with `hand`.
    """
    won, played = np.zeros(len(others)), np.zeros(len(others))
    my_key, my_bits = _key_and_bits(hand)
    for board in boards:
        key, bits = _key_and_bits(board)
        mine = _value(lookup, key + my_key, bits | my_bits)
        for index in range(len(others)):
            a, b = others[index, 0], others[index, 1]
            held = _BITS[a] | _BITS[b]
            if not held & (bits | my_bits):
                theirs = _value(lookup, key + _KEYS[a] + _KEYS[b], bits | held)
                won[index] += 0.5 * ((mine > theirs) + (mine >= theirs))
                played[index] += 1
    return won, played


@kernel()
def hand_ranks(lookup: np.ndarray, boards: np.ndarray, hands: np.ndarray) -> np.ndarray:
    """`[board, hand]`: on each full board, a rank from 1 that is higher for a better hand.

    A hand that shares a card with the board gets 0.
    """
    result, values = np.zeros((len(boards), len(hands)), np.uint16), np.empty(len(hands), np.int32)
    for row in range(len(boards)):
        key, bits = _key_and_bits(boards[row])
        for index in range(len(hands)):
            a, b = hands[index, 0], hands[index, 1]
            held = _BITS[a] | _BITS[b]
            free = not held & bits
            values[index] = _value(lookup, key + _KEYS[a] + _KEYS[b], bits | held) if free else -1
        rank, last = 0, -1
        for index in np.argsort(values):
            rank, last = rank + (values[index] > last), values[index]
            result[row, index] = rank
    return result


@kernel()
def _random_below(state: np.ndarray, limit: int) -> int:
    """A random integer below `limit`, by SplitMix64.

    Stored networks' features depend on these draws, so no library's generator is used.
    """
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = (state[0] ^ state[0] >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((z >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32)))


@kernel()
def _shuffle(deck: np.ndarray, count: int, state: np.ndarray) -> None:
    """Put a uniform draw of `count` cards first."""
    for place in range(count):
        other = place + _random_below(state, len(deck) - place)
        deck[place], deck[other] = deck[other], deck[place]


@kernel()
def _deck_without(bits: int) -> np.ndarray:
    deck, size = np.empty(52, np.int64), 0
    for card in range(52):
        deck[size] = card
        size += not bits & _BITS[card]
    return deck[:size]


@kernel()
def deal(seeds: np.ndarray) -> np.ndarray:
    """Nine cards for each seed."""
    cards, state = np.empty((len(seeds), 9), np.int64), np.zeros(1, np.uint64)
    for row in range(len(seeds)):
        deck, state[0] = _deck_without(0), seeds[row]
        _shuffle(deck, 9, state)
        for place in range(9):
            cards[row, place] = deck[place]
    return cards


@kernel()
def preflop_equities(lookup: np.ndarray, samples: int) -> np.ndarray:
    """`[13, 13]` equities against a random hand, by ranks. Suited hands have the higher first."""
    equities, state = np.zeros((13, 13)), np.zeros(1, np.uint64)
    for first in range(13):
        for second in range(13):
            a, b = 4 * first, 4 * second + (first <= second)
            held = _BITS[a] | _BITS[b]
            deck = _deck_without(held)
            for _ in range(samples):
                _shuffle(deck, 7, state)
                key, bits = _key_and_bits(deck[:5])
                other_key, other_bits = _key_and_bits(deck[5:7])
                mine = _value(lookup, key + _KEYS[a] + _KEYS[b], bits | held)
                theirs = _value(lookup, key + other_key, bits | other_bits)
                equities[first, second] += ((mine > theirs) + (mine >= theirs)) / (2 * samples)
    return equities


@kernel()
def strengths(lookup: np.ndarray, boards: np.ndarray, hands: np.ndarray) -> np.ndarray:
    """For boards `[B, 3 to 5]` and hands `[B, H, 2]`: `[B, H, 2]`, the equity and the category.

    The equity against a random hand is exact on the river. Before it, it comes from a sample that
    the board alone decides, so a hand gets the same number alone, in a deal, or in a range. A hand
    that shares a card with its board gets zeros.
    """
    shown, result = boards.shape[1], np.zeros(hands.shape)
    state, cards = np.zeros(1, np.uint64), np.empty(shown + 2, np.int64)
    values, holdings = np.empty(1081, np.int64), np.empty(1081, np.int64)
    counts = np.empty((hands.shape[1], 2), np.int64)
    for row in range(len(boards)):
        board_key, board_bits = _key_and_bits(boards[row])
        deck, state[0], counts[:] = _deck_without(board_bits), board_bits, 0
        size = len(deck)
        _shuffle(deck, size, state)
        for runout in range(_RUNOUTS[shown]):
            key, bits = board_key, board_bits
            # Each card is dealt equally often, which lowers the variance of the mean.
            for extra in range(5 - shown):
                card = deck[(runout + extra * (1 + runout // size)) % size]
                key, bits = key + _KEYS[card], bits | _BITS[card]
            found, i, j = 0, 0, 0
            while found < _OPPONENTS[shown]:
                if shown < 5:
                    i, j = _random_below(state, size), _random_below(state, size)
                else:
                    i, j = (i, j + 1) if j + 1 < i else (i + 1, 0)
                held = _BITS[deck[i]] | _BITS[deck[j]]
                if i != j and not held & bits:
                    holdings[found] = held
                    values[found] = _value(
                        lookup, key + _KEYS[deck[i]] + _KEYS[deck[j]], bits | held
                    )
                    found += 1
            for index in range(hands.shape[1]):
                a, b = hands[row, index, 0], hands[row, index, 1]
                held = _BITS[a] | _BITS[b]
                if not held & bits:
                    mine = _value(lookup, key + _KEYS[a] + _KEYS[b], bits | held)
                    halves = played = 0
                    for other in range(found):
                        free = (holdings[other] & held) == 0
                        halves += free * ((mine > values[other]) + (mine >= values[other]))
                        played += free
                    counts[index, 0] += halves
                    counts[index, 1] += played
        for place in range(shown):
            cards[place] = boards[row, place]
        for index in range(hands.shape[1]):
            if counts[index, 1]:
                cards[shown], cards[shown + 1] = hands[row, index, 0], hands[row, index, 1]
                result[row, index, 0] = counts[index, 0] / (2 * counts[index, 1])
                result[row, index, 1] = any_value(cards) >> CATEGORY_SHIFT
    return result
