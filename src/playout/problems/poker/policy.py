"""A poker policy that is queried by hand or by range, with cards and moves as text."""

import re
from collections.abc import Sequence
from typing import cast

from playout.errors import PlayoutError
from playout.problems.poker.holdem import Holdem
from playout.problems.poker.small import Kuhn, Leduc
from playout.solving.policy import GamePolicy

PokerGame = Kuhn | Leduc | Holdem
"""Beyond `Game`, each has its `MOVES` and their `SYNONYMS`, and these methods.

- `hands(board)`: every hand that a player can hold beside this board.
- `dealt(hands, board)`: first states in which whoever is to move holds each hand.
- `board_fits(state, board)`: whether the board has as many cards as can be seen by now.
"""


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
        actions = [_action_id(game, word) for word in words]
        states, past = self._follow(game.dealt(hands, board), actions, words)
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
