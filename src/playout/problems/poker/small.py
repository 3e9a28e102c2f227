"""Kuhn poker (Kuhn, 1950) and Leduc poker (Southey et al., 2005).

Their action ids and keys are OpenSpiel's, so policies and figures carry over.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from playout.errors import PlayoutError
from playout.solving.game import CHANCE, OVER, States
from playout.solving.object_game import ObjectGame, objects

_FOLD, _CALL, _RAISE = range(3)


def _deal(deck: int, gone: Sequence[int]) -> list[tuple[int, float]]:
    return [(card, 1 / (deck - len(gone))) for card in range(deck) if card not in gone]


@dataclass(frozen=True, slots=True)
class _KuhnState:
    cards: tuple[int, ...] = ()
    moves: str = ""

    def current_player(self) -> int:
        if len(self.cards) < 2:
            return CHANCE
        return len(self.moves) % 2 if self.moves in ("", "p", "b", "pb") else OVER

    def legal_actions(self) -> list[int]:
        return [0, 1]

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return _deal(3, self.cards)

    def child(self, action: int) -> "_KuhnState":
        if len(self.cards) < 2:
            return _KuhnState((*self.cards, action))
        return _KuhnState(self.cards, self.moves + "pb"[action])

    def information_state_string(self) -> str:
        return f"{self.cards[self.current_player()]}{self.moves}"

    def inputs(self) -> list[int]:
        seat = self.current_player()
        moves = [5 + 2 * turn + (move == "b") for turn, move in enumerate(self.moves)]
        return [seat, 2 + self.cards[seat], *moves]

    def returns(self) -> tuple[int, int]:
        if self.moves.endswith("bp"):
            won = 1 if self.moves == "bp" else -1
        else:
            won = (2 if "b" in self.moves else 1) * (1 if self.cards[0] > self.cards[1] else -1)
        return won, -won


@dataclass(frozen=True, slots=True)
class _LeducState:
    cards: tuple[int, ...] = ()  # Seat 0's, seat 1's, and the public one.
    rounds: tuple[tuple[int, ...], ...] = ((),)
    bets: tuple[int, int] = (1, 1)
    over: bool = False

    def current_player(self) -> int:
        if self.over:
            return OVER
        return CHANCE if len(self.cards) <= len(self.rounds) else len(self.rounds[-1]) % 2

    def legal_actions(self) -> list[int]:
        raises = self.rounds[-1].count(_RAISE)
        return [_FOLD] * (raises > 0) + [_CALL] + [_RAISE] * (raises < 2)

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return _deal(6, self.cards)

    def child(self, action: int) -> "_LeducState":
        seat = self.current_player()
        if seat == CHANCE:
            return replace(self, cards=(*self.cards, action))
        rounds = (*self.rounds[:-1], (*self.rounds[-1], action))
        if action == _FOLD:
            return replace(self, rounds=rounds, over=True)
        high = max(self.bets)
        mine = high + 2 * len(rounds) * (action == _RAISE)
        closed = action == _CALL and len(rounds[-1]) > 1
        over = closed and len(rounds) == 2
        bets = (high, mine) if seat else (mine, high)
        return _LeducState(self.cards, (*rounds, ()) if closed and not over else rounds, bets, over)

    def information_state_string(self) -> str:
        seat, bets = self.current_player(), self.bets
        first, second = (" ".join(map(str, moves)) for moves in (*self.rounds, ())[:2])
        public = f"[Public: {self.cards[2]}]" if len(self.rounds) == 2 else ""
        return (
            f"[Observer: {seat}][Private: {self.cards[seat]}][Round {len(self.rounds)}]"
            f"[Player: {seat}][Pot: {sum(bets)}][Money: {100 - bets[0]} {100 - bets[1]}]{public}"
            f"[Round1: {first}][Round2: {second}]"
        )

    def inputs(self) -> list[int]:
        seat = self.current_player()
        rank, public = self.cards[seat] // 2, []  # No hand is better for its suit.
        if len(self.rounds) == 2:
            public = [5 + self.cards[2] // 2] + [8] * (self.cards[2] // 2 == rank)
        moves = [
            9 + 8 * number + 2 * turn + (move == _RAISE)
            for number, played in enumerate(self.rounds)
            for turn, move in enumerate(played)
        ]
        return [seat, 2 + rank, *public, *moves]

    def returns(self) -> tuple[int, int]:
        if self.rounds[-1][-1] == _FOLD:
            sign = -1 if len(self.rounds[-1]) % 2 else 1
        else:
            one, other, public = (card // 2 for card in self.cards)
            mine, theirs = (one == public, one), (other == public, other)
            sign = (mine > theirs) - (mine < theirs)
        return sign * min(self.bets), -sign * min(self.bets)


class _SmallPoker(ObjectGame):
    """The base of Kuhn and Leduc poker. See `PokerGame` for the methods beyond `Game`."""

    DECK: ClassVar[tuple[str, ...]]
    WIDTH: ClassVar[int]
    open_moves = True

    def features(self, states: States) -> np.ndarray:
        features = np.zeros((len(states), self.WIDTH), np.uint8)
        for row, state in zip(features, states, strict=True):
            row[state.inputs()] = 1
        return features

    def hands(self, board: str) -> list[str]:
        taken = [self._card(board)] if board else []
        return [name for card, name in enumerate(self.DECK) if card not in taken]

    def _card(self, name: str) -> int:
        if not isinstance(name, str) or name.strip().capitalize() not in self.DECK:
            raise PlayoutError(f"{name!r} is not a card. The cards are {', '.join(self.DECK)}.")
        return self.DECK.index(name.strip().capitalize())


class Kuhn(_SmallPoker):
    """Three cards, an ante of 1, and one bet of 1."""

    DECK = ("J", "Q", "K")
    WIDTH = 11
    MOVES = ("pass", "bet")
    SYNONYMS: ClassVar = {"check": 0, "fold": 0, "call": 1}

    def __init__(self) -> None:
        super().__init__(_KuhnState, 2, 3)

    def dealt(self, hands: Sequence[str], board: str) -> States:
        if board:
            raise PlayoutError("Kuhn poker has no board.")
        return objects(_KuhnState((self._card(hand),) * 2) for hand in hands)

    def board_fits(self, state: _KuhnState, board: str) -> bool:
        return True

    def move_name(self, state: _KuhnState, action: int) -> str:
        return (("fold", "call") if "b" in state.moves else ("check", "bet"))[action]

    def view(self, state: _KuhnState, seat: int) -> str:
        text = f"Your card: {self.DECK[state.cards[seat]]}   Pot: {2 + state.moves.count('b')}"
        if state.moves.endswith(("pp", "bb")):
            text += f"\nThe bot shows {self.DECK[state.cards[1 - seat]]}."
        return text


class Leduc(_SmallPoker):
    """Six cards, an ante of 1, and two rounds of up to two raises: of 2, and then of 4."""

    DECK = ("Js", "Jh", "Qs", "Qh", "Ks", "Kh")
    WIDTH = 25
    MOVES = ("fold", "call", "raise")
    SYNONYMS: ClassVar = {"check": _CALL, "bet": _RAISE}

    def __init__(self) -> None:
        super().__init__(_LeducState, 3, 6)

    def dealt(self, hands: Sequence[str], board: str) -> States:
        public = self._card(board) if board else -1
        cards = [self._card(hand) for hand in hands]
        if public in cards:
            raise PlayoutError(f"{board} is both in the hand and on the board.")
        return objects(_LeducState((card, card, public)) for card in cards)

    def board_fits(self, state: _LeducState, board: str) -> bool:
        return bool(board) == (len(state.rounds) == 2)

    def move_name(self, state: _LeducState, action: int) -> str:
        return (self.MOVES if _RAISE in state.rounds[-1] else ("fold", "check", "bet"))[action]

    def view(self, state: _LeducState, seat: int) -> str:
        board = f"   Board: {self.DECK[state.cards[2]]}" if len(state.rounds) == 2 else ""
        text = f"Your card: {self.DECK[state.cards[seat]]}{board}   Pot: {sum(state.bets)}"
        if state.over and state.rounds[-1][-1] != _FOLD:
            return f"{text}\nThe bot shows {self.DECK[state.cards[1 - seat]]}."
        owed = 0 if state.over else max(state.bets) - state.bets[seat]
        return f"{text}   To call: {owed}" if owed else text
