"""Lines of play as text, such as `check, bet 75, call, Jh, check`."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from playout.errors import PlayoutError
from playout.problems.poker.cards import check_distinct, parse_cards, spell
from playout.problems.poker.postflop.tree import DEAL, FOLD, Street

Line = str | Sequence[str]

_STEP = re.compile(r"[^\s,;/]+(?:\s+(?:to\s+)?(?:\d+|in)(?![^\s,;/]))?")
_ACTION = re.compile(r"([a-z]+?)(?:to)?(\d*)")
_SHORT = {"x": "check", "c": "call", "f": "fold", "b": "bet", "r": "raise", "a": "allin"}
_CARDS = re.compile(r"(?:(?:10|[2-9tjqka])(?:[cdhs]|[^\x00-\x7f]+))+")


class Place(NamedTuple):
    """A node of the betting, on a board."""

    streets: Sequence[Street]
    board: list[int]
    depth: int = 0  # Cards dealt since the start of the spot.
    node: int = 0
    steps: tuple[str, ...] = ()

    @property
    def street(self) -> Street:
        return self.streets[self.depth]

    @property
    def kind(self) -> int:
        """The player to act, or `FOLD`, `SHOWDOWN` or `DEAL`."""
        return int(self.street.nodes["kind"][self.node])

    @property
    def chips(self) -> list[int]:
        """What each player has put in since the start of the spot."""
        return self.street.nodes["chips"][self.node].tolist()

    @property
    def line(self) -> str:
        return ", ".join(self.steps)

    def actions(self) -> list[str]:
        return [self.street.action_name(child) for child in self.street.children(self.node)]

    def after_action(self, action: int) -> Self:
        child = self.street.children(self.node)[action]
        return self._replace(node=child, steps=(*self.steps, self.street.action_name(child)))

    def after_card(self, card: int) -> Self:
        root = int(np.searchsorted(self.street.deals, self.node))
        steps = (*self.steps, spell([card]))
        return self._replace(
            board=[*self.board, card], depth=self.depth + 1, node=root, steps=steps
        )

    def action(self, text: str) -> int:
        """The action that the text names. `bet` or `raise` alone will do if it has one size."""
        names = self.actions()
        if match := _ACTION.fullmatch(re.sub(r"[\s-]", "", str(text).lower())):
            verb = _SHORT.get(match[1], match[1])
            if verb == "allin":
                last = self.street.children(self.node)[-1]
                if self.street.nodes["chips"][last, self.kind] == self.street.stack:
                    return len(names) - 1
            meant = [name for name in names if name.split()[0] == verb]
            meant = [name for name in meant if match[2] in ("", name.partition(" ")[2])]
            if len(meant) == 1:
                return names.index(meant[0])
        raise PlayoutError(f"{text!r} is not one of the actions {self.where}: {', '.join(names)}.")

    @property
    def where(self) -> str:
        return f"after {self.line!r}" if self.steps else "at the start"


def follow(start: Place, line: Line) -> list[Place]:
    """Every place along the line, from `start` itself."""
    if not isinstance(line, str | list | tuple):
        raise PlayoutError(f'Give a line as text, such as "check, bet 75, call, Jh", not {line!r}.')
    places = [start]
    for word in _STEP.findall(line if isinstance(line, str) else ",".join(map(str, line))):
        for step in parse_cards(word) if _CARDS.fullmatch(word.lower()) else [word]:
            place = places[-1]
            if place.kind < FOLD:
                places.append(place.after_action(place.action(word)))
            elif place.kind != DEAL:
                raise PlayoutError(f"The hand is over {place.where}, so {word!r} cannot follow.")
            elif isinstance(step, int):
                check_distinct([*place.board, step])
                places.append(place.after_card(step))
            else:
                raise PlayoutError(f"A card such as Jh comes {place.where}, and not {word!r}.")
    return places
