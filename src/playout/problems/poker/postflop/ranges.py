"""Ranges as text, such as `AA:0.5,TT+,ATs+,KQo,QQ-88,A9s-A6s,T9s-65s,AK,AsAh`.

In numbers, a range is a weight for each of `ALL_HANDS`.
"""

import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np

from playout.errors import PlayoutError
from playout.problems.poker.cards import RANKS, SUITS, SYMBOLS, spell
from playout.problems.poker.hands import ALL_HANDS, HAND_INDEX

_RANK, _SUIT = f"([{RANKS.lower()}])", f"([{SUITS}])"
_COMBINATION = re.compile(_RANK + _SUIT + _RANK + _SUIT)
_CLASS = re.compile(f"{_RANK}{_RANK}([so]?)")
_ITEM = re.compile(r"[^\s,;:+\-–\ufeff]*(?:\s*(?:\+|[:\-–]\s*-?)[^\s,;:+\-–]*)*")
_FORMS = "Write hands as in AA, AKs, AKo, AK, AsKh, TT+, ATs+, QQ-88, A9s-A6s or T9s-65s."

_Class = tuple[int, int, str]  # The higher rank, the lower, and "s", "o" or "".


class _BadItem(Exception):
    """What is wrong with one item, as the end of a sentence about it."""


def parse_range(text: str, name: str = "the range") -> np.ndarray:
    """The weights `[1326]`. Where items overlap, the narrower one holds, or else the later."""
    weights, items = np.zeros(len(ALL_HANDS)), []
    for match in _ITEM.finditer(text):
        if not match[0]:
            continue
        item = "".join(match[0].translate(SYMBOLS).lower().replace("–", "-").split())
        hands, colon, weight = item.partition(":")
        try:
            items.append((set(_hands(hands.replace("10", "t"))), _weight(weight) if colon else 1))
        except _BadItem as problem:
            raise PlayoutError(
                f"{match[0].strip()[:40]!r} at {_place(text, match.start())} of {name} {problem}"
            ) from None
    for members, share in sorted(items, key=lambda each: -len(each[0])):
        weights[list(members)] = share
    return weights


def beside(board: Sequence[int]) -> np.ndarray:
    """Bool `[1326]`: the hands that share no card with the board."""
    undealt = np.ones(52, bool)
    undealt[list(board)] = False
    return undealt[ALL_HANDS[:, 0]] & undealt[ALL_HANDS[:, 1]]


def _place(text: str, at: int) -> str:
    if "\n" not in text.strip():
        return f"character {at + 1}"
    line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
    return f"line {line}, character {column}"


def _weight(text: str) -> float:
    try:
        weight = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise _BadItem("has no number for a weight. Write one as in AA:0.5.") from None
    if not 0 <= weight <= 1:
        raise _BadItem("has a weight outside 0 to 1. Write half as in AA:0.5.")
    return weight


def _hands(text: str) -> Iterator[int]:
    if text in ("random", "any"):
        yield from range(len(ALL_HANDS))
    elif match := _COMBINATION.fullmatch(text):
        a, b = (4 * RANKS.index(match[n].upper()) + SUITS.index(match[n + 1]) for n in (1, 3))
        if a == b:
            raise _BadItem(f"has {spell([a])} twice, and the deck has only one.")
        yield HAND_INDEX[a, b]
    else:
        for high, low, suited in _classes(text):
            for one, other in itertools.product(range(4), repeat=2):
                if (high, one) != (low, other) and suited in ("", "s" if one == other else "o"):
                    yield HAND_INDEX[4 * high + one, 4 * low + other]


def _classes(text: str) -> list[_Class]:
    if text.endswith("+"):
        high, low, suited = _class(text[:-1])
        if high - low <= 1:  # Pairs and connectors rise together.
            return [(high + step, low + step, suited) for step in range(13 - high)]
        return [(high, kicker, suited) for kicker in range(low, high)]
    if "-" not in text:
        return [_class(text)]
    (high, low, suited), (top, kicker, also) = sorted(map(_class, text.split("-", 1)))
    if suited == also and high - low == top - kicker:
        return [(high + step, low + step, suited) for step in range(top - high + 1)]
    if suited == also and high == top != kicker:
        return [(high, rank, suited) for rank in range(low, kicker + 1)]
    raise _BadItem(
        "has ends that do not match. They must be two pairs (QQ-88), or have the same first card "
        "(A9s-A6s) or the same gap (T9s-65s), and the same s or o."
    )


def _class(text: str) -> _Class:
    if not (match := _CLASS.fullmatch(text)):
        raise _BadItem(f"is not a hand. Ranks are {RANKS} and suits are {SUITS}. {_FORMS}")
    low, high = sorted(RANKS.index(rank.upper()) for rank in match.group(1, 2))
    if high == low and match[3]:
        raise _BadItem("is a pair, which takes no s or o.")
    return high, low, match[3]
