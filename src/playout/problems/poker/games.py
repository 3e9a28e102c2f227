"""The poker games as `solve` knows them: each with its policy class and its opponents."""

from collections.abc import Callable
from functools import partial

import numpy as np

from playout.problems.poker.baselines import Baseline
from playout.problems.poker.holdem import Holdem
from playout.problems.poker.local_best_response import local_best_response
from playout.problems.poker.policy import PokerPolicy
from playout.problems.poker.small import Kuhn, Leduc
from playout.solving.players import Player
from playout.solving.sources import BuiltInGame

_LBR_FROM = 2  # The turn. Before it, the responder calls, to keep the bot in the hand.


def _poker(game: type[Kuhn | Leduc | Holdem]) -> BuiltInGame:
    baseline = partial(Baseline, moves=game.MOVES)
    baselines = {"call": partial(baseline, raises=False), "raise": partial(baseline, raises=True)}
    return BuiltInGame(game, PokerPolicy, baselines)


def _respond(bot: Player, deals: int, seed: int, tick: Callable[[int], None]) -> np.ndarray:
    return local_best_response(bot, deals, seed, _LBR_FROM, tick)


KUHN = _poker(Kuhn)
LEDUC = _poker(Leduc)
HOLDEM = _poker(Holdem)._replace(local_best_response=_respond)
