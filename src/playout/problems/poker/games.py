"""The poker games as `solve` knows them: each with its policy class and its opponents."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from playout.problems.poker.holdem import Holdem
from playout.problems.poker.local_best_response import local_best_response
from playout.problems.poker.policy import PokerPolicy
from playout.problems.poker.small import Kuhn, Leduc
from playout.solving.game import States
from playout.solving.players import Past, Player
from playout.solving.rules import Rules
from playout.solving.sources import BuiltInGame, LocalBestResponse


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


def _poker(game: type[Kuhn | Leduc | Holdem]) -> BuiltInGame:
    baseline = partial(Baseline, moves=game.MOVES)
    baselines = {"call": partial(baseline, raises=False), "raise": partial(baseline, raises=True)}
    return BuiltInGame(game, PokerPolicy, baselines)


def _resolving(trained: Player) -> tuple[Player, LocalBestResponse]:
    from playout.problems.poker.range_response import range_response
    from playout.problems.poker.resolving import Resolver

    return Resolver(trained), range_response


KUHN = _poker(Kuhn)
LEDUC = _poker(Leduc)
HOLDEM = _poker(Holdem)._replace(local_best_response=local_best_response, resolving=_resolving)
