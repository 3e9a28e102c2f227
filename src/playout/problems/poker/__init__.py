"""Kuhn poker, Leduc poker and heads-up no-limit hold'em. docs/games.md lists what is public."""

from playout.problems.poker.hands import equity, hand_category, hand_value
from playout.problems.poker.policy import PokerPolicy

__all__ = ["PokerPolicy", "equity", "hand_category", "hand_value"]
