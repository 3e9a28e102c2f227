"""Heads-up no-limit hold'em, with stacks of 200 and blinds of 1 and 2."""

import functools
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from playout.problems.poker import betting, evaluator
from playout.problems.poker.betting import BETS, BOARD, CALL, FOLD, HOLES, LOSER, MOVES, PLAYER
from playout.problems.poker.cards import check_distinct, parse_board, parse_hand, spell
from playout.problems.poker.hands import ALL_HANDS
from playout.solving.game import CHANCE, OVER, States

SHOWN = (0, 3, 4, 5)  # How many board cards are visible on each street.
_STREETS = ("Preflop", "Flop", "Turn", "River")
_PREFLOP_SAMPLES = 20_000


class Holdem:
    """A `PokerGame`. One chance event deals all nine cards, and works out the equities."""

    actions = betting.ACTIONS
    open_moves = True
    no_tree = "its tree has far too many nodes"
    MOVES = ("fold", "call", "half", "pot", "double")
    SYNONYMS: ClassVar = {"check": CALL}

    legal = staticmethod(betting.legal)
    step = staticmethod(betting.step)

    def initial(self, count: int) -> States:
        states = np.zeros((count, betting.COLUMNS), np.int16)
        states[:, PLAYER] = CHANCE
        states[:, BETS : BETS + 2] = betting.SMALL_BLIND, betting.BIG_BLIND
        return states

    def player(self, states: States) -> np.ndarray:
        return states[:, PLAYER]

    def sample(self, states: States, seeds: np.ndarray) -> States:
        return self.with_cards(evaluator.deal(seeds))

    def features(self, states: States) -> np.ndarray:
        return betting.features(states).astype(np.float16)

    def returns(self, states: States) -> np.ndarray:
        stake, loser = states[:, BETS : BETS + 2].min(axis=1), states[:, LOSER]
        won = np.where(loser < 0, 0, np.where(loser == 1, stake, -stake))
        return np.stack([won, -won], axis=1)

    def keys(self, states: States) -> list[str]:
        return [
            f"{spell(sorted(hole(state, state[PLAYER]), reverse=True))}|{spell(board(state))}|"
            + " ".join(self.MOVES[move - 1] for move in state[MOVES : MOVES + 16] if move)
            for state in states
        ]

    def with_cards(self, cards: np.ndarray, strengths: bool = True) -> States:
        """First states from `[B, 9]` cards: seat 0's two, seat 1's two, and the board.

        The strengths take most of the time, and only `features` needs them.
        """
        hands, boards = cards[:, :4].reshape(-1, 2, 2), cards[:, 4:]
        known = _strengths(boards, hands) if strengths else np.zeros(1)
        states = self._states(hands, boards, known)
        sevens = [np.hstack([hands[:, seat], boards]).astype(np.uint8) for seat in (0, 1)]
        one, other = (evaluator.seven_card_values(evaluator.table(), seven) for seven in sevens)
        states[:, LOSER] = np.where(one == other, -1, one > other)
        return states

    def with_hands(self, hands: np.ndarray, shown: Sequence[int]) -> States:
        """First states in which whoever is to move holds one of `hands`, on this board."""
        boards = np.array([shown], np.int64)
        strengths = _strengths(boards, hands[None])[0]
        return self._states(hands[:, None], boards, strengths[:, None])

    def hands(self, board: str) -> list[str]:
        free = ~np.isin(ALL_HANDS, parse_board(board)).any(axis=1)
        return [spell(hand) for hand in ALL_HANDS[free].tolist()]

    def dealt(self, hands: Sequence[str], board: str) -> States:
        shown, held = parse_board(board), [parse_hand(hand) for hand in hands]
        for hand in held:
            check_distinct(hand + shown)
        return self.with_hands(np.array(held), shown)

    def board_fits(self, state: np.ndarray, board: str) -> bool:
        return len(parse_board(board)) == SHOWN[state[betting.STREET]]

    def move_name(self, state: np.ndarray, action: int) -> str:
        bets = state[BETS : BETS + 2]
        owed = int(bets.max() - bets.min())
        if action == FOLD:
            return "fold"
        if action == CALL:
            return f"call {owed}" if owed else "check"
        chips = betting.raise_by(state, action)
        all_in = ", all in" * int(bets.max() + chips == betting.STACK)
        return f"{self.MOVES[action]} ({'raise' if owed else 'bet'} {chips}{all_in})"

    def view(self, state: np.ndarray, seat: int) -> str:
        shows = state[PLAYER] == OVER and FOLD + 1 not in state[MOVES : MOVES + 16]
        cards = state[BOARD : BOARD + 5].tolist() if shows else board(state)
        parts = [f"{'Showdown' if shows else _STREETS[state[betting.STREET]]}."]
        parts.append(f"Your hand: {spell(hole(state, seat), ' ')}")
        if cards:
            parts.append(f"Board: {spell(cards, ' ')}")
        parts.append(f"Pot: {state[BETS] + state[BETS + 1]}")
        if not shows:
            return "   ".join([*parts, f"Your stack: {betting.STACK - state[BETS + seat]}"])
        values = (evaluator.any_value(np.array(hole(state, s) + cards)) for s in (seat, 1 - seat))
        mine, theirs = (evaluator.CATEGORIES[v >> evaluator.CATEGORY_SHIFT] for v in values)
        shown = spell(hole(state, 1 - seat), " ")
        return "   ".join(parts) + f"\nThe bot shows {shown}: {theirs}, against your {mine}."

    def _states(self, hands: np.ndarray, boards: np.ndarray, strengths: np.ndarray) -> States:
        """First states. `hands` and `strengths` broadcast over seats, `boards` over the batch."""
        states, count = self.initial(len(hands)), len(hands)
        strengths = np.broadcast_to(strengths, (count, 2, 4, 2)).reshape(count, 8, 2)
        states[:, PLAYER] = 0
        states[:, HOLES : HOLES + 4] = np.broadcast_to(hands, (count, 2, 2)).reshape(count, 4)
        states[:, BOARD : BOARD + boards.shape[1]] = boards
        states[:, betting.EQUITY : betting.CATEGORY] = np.rint(
            strengths[..., 0] * betting.EQUITY_SCALE
        )
        states[:, betting.CATEGORY : MOVES] = strengths[..., 1]
        return states


def after(states: States, action: int) -> States:
    """The states after the same action in each."""
    return betting.step(states, np.full(len(states), action))


def hole(state: np.ndarray, seat: int) -> list[int]:
    """The seat's two hole cards."""
    return state[HOLES + 2 * seat : HOLES + 2 * seat + 2].tolist()


def board(state: np.ndarray) -> list[int]:
    """The cards that the players can see."""
    return state[BOARD : BOARD + SHOWN[state[betting.STREET]]].tolist()


def _strengths(boards: np.ndarray, hands: np.ndarray) -> np.ndarray:
    """`[B, H, street, 2]`: the equity and the category, as far as the boards go."""
    hands = np.ascontiguousarray(hands)
    result = np.zeros((*hands.shape[:2], 4, 2))
    high, low = hands.max(axis=2) // 4, hands.min(axis=2) // 4
    suited = hands[..., 0] % 4 == hands[..., 1] % 4
    result[:, :, 0, 0] = np.where(suited, _preflop()[high, low], _preflop()[low, high])
    result[:, :, 0, 1] = high == low
    for street in range(1, boards.shape[1] - 1):
        shown = np.ascontiguousarray(boards[:, : SHOWN[street]])
        result[:, :, street] = evaluator.strengths(evaluator.table(), shown, hands)
    return result


@functools.cache
def _preflop() -> np.ndarray:
    return evaluator.preflop_equities(evaluator.table(), _PREFLOP_SAMPLES)
