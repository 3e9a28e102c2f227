"""Cards as numbers and as text. A card is `4 * rank + suit`, from 0 for 2c to 51 for As."""

import re
from collections.abc import Iterable

from playout.errors import PlayoutError

RANKS, SUITS = "23456789TJQKA", "cdhs"
SYMBOLS = str.maketrans("♣♧♦♢♥♡♠♤", "ccddhhss", "\N{VARIATION SELECTOR-16}")
_CARD = re.compile(r"(10|[^\s,])[\s,]*([^\s,]?)\ufe0f?")


def parse_cards(text: str) -> list[int]:
    """The cards in text such as `AsKd`, `as kd`, `10h, 9h` or `A♠ K♦`."""
    if not isinstance(text, str):
        raise PlayoutError(f'Give cards as text, such as "AsKd", not {text!r}.')
    cards: list[int] = []
    for match in _CARD.finditer(text):
        name = (match[1].replace("10", "T") + match[2].translate(SYMBOLS)).capitalize()
        place = f"at character {match.start() + 1}"
        if len(name) != 2 or name[0] not in RANKS or name[1] not in SUITS:
            raise PlayoutError(
                f"{name!r} in {text!r} is not a card ({place}). "
                f"Give a rank of {RANKS} and a suit of {SUITS}."
            )
        if (card := 4 * RANKS.index(name[0]) + SUITS.index(name[1])) in cards:
            raise PlayoutError(
                f"{name} appears twice in {text!r} (again {place}), and the deck has only one."
            )
        cards.append(card)
    return cards


def parse_hand(text: str) -> list[int]:
    if len(cards := parse_cards(text)) != 2:
        raise PlayoutError(f'A hand has two cards, as in "AsKd", and {text!r} has {len(cards)}.')
    return cards


def parse_board(text: str) -> list[int]:
    if len(cards := parse_cards(text)) not in (0, 3, 4, 5):
        raise PlayoutError(f"A board has 0, 3, 4 or 5 cards, and {text!r} has {len(cards)}.")
    return cards


def check_distinct(cards: list[int]) -> None:
    for card in cards:
        if cards.count(card) > 1:
            raise PlayoutError(f"{spell([card])} appears twice, and the deck has only one.")


def spell(cards: Iterable[int], between: str = "") -> str:
    """Cards as text, such as `AsKd`."""
    return between.join(RANKS[card // 4] + SUITS[card % 4] for card in cards)
