"""Bet and raise sizes, and their text: `33%,75%,a` and `2.5x,60%`."""

import re
from fractions import Fraction
from typing import NamedTuple

from playout.errors import PlayoutError

_SIZE = re.compile(r"(\d{1,6}(?:\.\d{0,4})?|\.\d{1,4})([%x])")
_ALL_IN = ("a", "allin", "all-in")
_MOST = 12


class Size(NamedTuple):
    """`amount` of the pot after calling (`%`), times the bet faced (`x`), or all-in (`a`)."""

    unit: str
    amount: Fraction = Fraction(0)

    def __str__(self) -> str:
        if self.unit == "a":
            return "a"
        return f"{float(self.amount * (100 if self.unit == '%' else 1)):g}{self.unit}"


def parse_sizes(text: str, name: str, raises: bool) -> tuple[Size, ...]:
    """The distinct sizes in the text of the setting `name`. Empty text, or `none`, has none."""
    sizes: dict[Size, None] = {}
    for match in re.finditer(r"[^\s,;\ufeff]+(?:\s+[%xX](?!\w))?", text):
        word = "".join(match[0].lower().split())
        place = f"{match[0]!r} at character {match.start() + 1} of {name}"
        if word in _ALL_IN:
            sizes[Size("a")] = None
        elif word != "none":
            sizes[_parse_size(word, place, raises)] = None
    if len(sizes) > _MOST:
        raise PlayoutError(f"{name} has {len(sizes)} sizes. Give at most {_MOST}.")
    return tuple(sizes)


def _parse_size(word: str, place: str, raises: bool) -> Size:
    if not (match := _SIZE.fullmatch(word)):
        multiple = ", a multiple of the bet faced such as 2.5x" * raises
        raise PlayoutError(
            f"{place} is not a size. Give a share of the pot such as 75%{multiple}, "
            "or a for all-in."
        )
    amount, unit = Fraction(match[1]), match[2]
    if unit == "x" and not raises:
        raise PlayoutError(
            f"{place} is a multiple of the bet faced, and a first bet faces none. "
            "Give a share of the pot such as 75%."
        )
    if amount <= (unit == "x"):
        raise PlayoutError(
            f"{place} adds no chips. Give more than {'1x' if unit == 'x' else '0%'}."
        )
    return Size(unit, amount / 100 if unit == "%" else amount)
