"""Cards as numbers and as text. A card is `4 * rank + suit`, from 0 for 2c to 51 for As."""

import re
from collections.abc import Iterable

from playout.errors import PlayoutError

RANKS, SUITS = "23456789TJQKA", "cdhs"
_SPELLINGS = str.maketrans("♣♧♦♢♥♡♠♤", "ccddhhss", "\N{VARIATION SELECTOR-16}")


def parse_cards(text: str) -> list[int]:
    """The cards in text such as `AsKd`, `as kd`, `10h, 9h` or `A♠ K♦`."""
    if not isinstance(text, str):
        raise PlayoutError(f'Give cards as text, such as "AsKd", not {text!r}.')
    plain = re.sub(r"[\s,]", "", text.translate(_SPELLINGS)).replace("10", "T")
    names = [plain[at : at + 2].capitalize() for at in range(0, len(plain), 2)]
    for name in names:
        if len(name) != 2 or name[0] not in RANKS or name[1] not in SUITS:
            raise PlayoutError(
                f"{name!r} in {text!r} is not a card. Give a rank of {RANKS} and a suit of {SUITS}."
            )
    cards = [4 * RANKS.index(rank) + SUITS.index(suit) for rank, suit in map(tuple, names)]
    check_distinct(cards)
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
