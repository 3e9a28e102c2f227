"""A poker policy that is queried by hand or by range, with cards and moves as text."""

import re
from collections.abc import Mapping, Sequence
from typing import Protocol, TypeVar, cast

from playout.errors import PlayoutError
from playout.solving.game import Game, States
from playout.solving.policy import GamePolicy

State = TypeVar("State", contravariant=True)


class PokerGame(Game, Protocol[State]):
    """What Kuhn poker, Leduc poker and hold'em offer beyond `Game`."""

    MOVES: Sequence[str]
    SYNONYMS: Mapping[str, int]

    def hands(self, board: str) -> list[str]:
        """Every hand that a player can hold beside this board."""

    def dealt(self, hands: Sequence[str], board: str) -> States:
        """First states in which whoever is to move holds each hand, with this board to come."""

    def board_fits(self, state: State, board: str) -> bool:
        """Whether the board has as many cards as can be seen by now."""


class PokerPolicy(GamePolicy):
    """`moves` is the betting from the start of the hand, over all streets: `"pot call check"`."""

    def hand(self, hand: str, board: str = "", moves: str | Sequence[str] = ()) -> dict[str, float]:
        """The chance of each legal move, for the player to move, who holds `hand`."""
        return self.range(board, moves, [hand])[hand]

    def range(
        self, board: str = "", moves: str | Sequence[str] = (), hands: Sequence[str] | None = None
    ) -> dict[str, dict[str, float]]:
        """The same for each of `hands`, or for every hand that is possible beside the board."""
        game = cast(PokerGame, self._rules().game)
        if isinstance(hands, str):
            hands = _words(hands)
        hands = game.hands(board) if hands is None else list(hands)
        if not hands:
            return {}
        words = _words(moves) if isinstance(moves, str) else list(moves)
        states, past = self._follow(
            game.dealt(hands, board), [_action_id(game, w) for w in words], words
        )
        if not game.board_fits(states[0], board):
            raise PlayoutError(
                f"The board {board!r} does not fit the street that the moves {' '.join(words)!r} "
                "lead to. Give the whole betting from the start, and the cards seen by then."
            )
        return {
            hand: {game.MOVES[action]: chance for action, chance in answer.items()}
            for hand, answer in zip(hands, self._answers(states, past), strict=True)
        }


def _words(text: str) -> list[str]:
    return re.findall(r"[^\s,/]+", text)


def _action_id(game: PokerGame, word: str) -> int:
    known = {name: action for action, name in enumerate(game.MOVES)} | dict(game.SYNONYMS)
    if str(word).lower() not in known:
        raise PlayoutError(f"{word!r} is not a move. The moves are {', '.join(known)}.")
    return known[word.lower()]
