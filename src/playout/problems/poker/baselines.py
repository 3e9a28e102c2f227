"""Poker's fixed opponents: always call, and always raise."""

from collections.abc import Sequence

import numpy as np

from playout.solving.game import States
from playout.solving.players import Past, Player
from playout.solving.rules import Rules


class Baseline(Player):
    """Always checks or calls; with `raises`, makes the legal raise that is nearest to the pot."""

    def __init__(self, rules: Rules, moves: Sequence[str], raises: bool) -> None:
        self._rules, self._moves, self._raises = rules, moves, raises

    def probabilities(self, seat: int, states: States, past: Past = ()) -> np.ndarray:
        rules = self._rules
        if "bet" in self._moves:  # In Kuhn poker, one action both bets and calls.
            actions = np.array([self._raises or "b" in key for key in rules.keys(states)], int)
        else:
            priority = {"call": 1}
            if self._raises:
                priority |= {"half": 2, "pot": 3, "raise": 3}
            scores = [priority.get(move, 0) for move in self._moves]
            actions = (rules.legal(states) * scores).argmax(axis=1)
        return np.eye(rules.actions)[actions]
