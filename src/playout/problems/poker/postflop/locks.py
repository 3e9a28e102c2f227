"""Fixed strategies: `{line: {action: chance}}` or `{line: {range: {action: chance}}}`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from playout.errors import PlayoutError
from playout.problems.poker.hands import ALL_HANDS
from playout.problems.poker.postflop.lines import Place, follow
from playout.problems.poker.postflop.ranges import beside, parse_range
from playout.problems.poker.postflop.tree import FOLD, PLAYERS, Street
from playout.runs.settings import check_argument

_ROUNDING = 0.011  # Three chances of 0.33 will do.


class Lock(NamedTuple):
    board: list[int]
    node: int
    strategy: np.ndarray  # [actions, 1326], with NaN for a hand that stays free.


def parse_locks(
    locks: Mapping[str, object], streets: Sequence[Street], board: list[int], ranges: np.ndarray
) -> list[Lock]:
    found: dict[str, Lock] = {}
    for line, given in locks.items():
        try:
            place = follow(Place(streets, board), line)[-1]
            if place.kind >= FOLD:
                raise PlayoutError("No player acts there. Name a line that ends at a decision.")
            if place.line in found:
                raise PlayoutError("Another lock has the same line. Make one of the two.")
            found[place.line] = Lock(place.board, place.node, _strategy(place, given, ranges))
        except PlayoutError as error:
            raise PlayoutError(f"In the lock of {line!r}: {error}") from None
    return list(found.values())


def _strategy(place: Place, given: object, ranges: np.ndarray) -> np.ndarray:
    if not isinstance(given, dict) or not given:
        raise PlayoutError('Give chances such as {"check": 1}, or {"KK+": {"check": 1}} by hand.')
    by_range = given if all(isinstance(each, dict) for each in given.values()) else {"any": given}
    strategy = np.full((len(place.actions()), len(ALL_HANDS)), np.nan)
    held = (ranges[place.kind] > 0) & beside(place.board)
    parsed = {text: parse_range(text, f"the hands {text[:40]!r}") for text in by_range}
    # As in a range, the narrower of two that overlap holds.
    for text in sorted(parsed, key=lambda text: -np.count_nonzero(parsed[text])):
        hands, chances = parsed[text], by_range[text]
        if (hands % 1).any():
            raise PlayoutError(f"{text!r} has weights. Give plain hands, and chances by action.")
        row = np.zeros(len(strategy))
        for action, chance in chances.items():
            row[place.action(action)] += check_argument(action, chance, float, 0, 1)
        if abs(row.sum() - 1) > _ROUNDING:
            raise PlayoutError(f"The chances of {text!r} sum to {row.sum():g}. Make that 1.")
        strategy[:, held & (hands > 0)] = row[:, None] / row.sum()
    if np.isnan(strategy).all():
        raise PlayoutError(f"{PLAYERS[place.kind].upper()} acts there, and has none of the hands.")
    return strategy
