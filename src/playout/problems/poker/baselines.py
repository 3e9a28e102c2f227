"""Poker's fixed opponents: always call, and always raise."""

from collections.abc import Sequence

import numpy as np

from playout.solving.game import States
from playout.solving.players import Past, Player
from playout.solving.rules import Rules


class Baseline(Player):
    """It checks or calls. If it `raises`, that is the pot, or as near to the pot as is legal."""

    def __init__(self, rules: Rules, moves: Sequence[str], raises: bool) -> None:
        self._rules, self._moves, self._raises = rules, moves, raises

    def probabilities(self, seat: int, states: States, past: Past = ()) -> np.ndarray:
        rules = self._rules
        if "bet" in self._moves:  # In Kuhn poker, one action both bets and calls.
            actions = np.array([self._raises or "b" in key for key in rules.keys(states)], int)
        else:
            liking = {"call": 1} | ({"half": 2, "pot": 3, "raise": 3} if self._raises else {})
            actions = (rules.legal(states) * [liking.get(m, 0) for m in self._moves]).argmax(axis=1)
        return np.eye(rules.actions)[actions]
