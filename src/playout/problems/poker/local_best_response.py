"""Local best response (Lisý and Bowling, 2017): a lower bound on a hold'em bot's exploitability.

The responder never sees the bot's cards. It follows the bot's range by Bayes' rule, and takes the
action that is best if the hand is then checked down.
"""

from collections.abc import Callable

import numpy as np

from playout.problems.poker import betting, evaluator
from playout.problems.poker.betting import BETS, BOARD, CALL, FOLD, HALF, LOSER, PLAYER, STREET
from playout.problems.poker.hands import ALL_HANDS, runouts
from playout.problems.poker.holdem import Holdem, board, hole
from playout.solving.game import OVER, States
from playout.solving.players import Player
from playout.solving.rules import pick

_RUNOUTS = 100


def local_best_response(
    bot: Player,
    deals: int,
    seed: int,
    from_street: int,
    tick: Callable[[int], None],
    seats: tuple[int, ...] = (0, 1),
) -> np.ndarray:
    """The responder's mean return over the seats of each deal. It calls before `from_street`."""
    game, rng = Holdem(), np.random.default_rng([seed, 7])
    returns = np.zeros(deals)
    for deal in range(deals):
        state = game.sample(game.initial(1), rng.bit_generator.random_raw(1))
        every = game.holding(ALL_HANDS, state[0, BOARD : BOARD + 5].tolist())
        for seat in seats:
            returns[deal] += _Hand(bot, state, every, seat, rng).play(from_street) / len(seats)
        tick(deal + 1)
    return returns


class _Hand:
    """One hand, with the responder in `seat`. `every` has a state for each hand of the bot's."""

    def __init__(
        self, bot: Player, state: States, every: States, seat: int, rng: np.random.Generator
    ) -> None:
        self._bot, self._seat, self._rng = bot, seat, rng
        self._state, self._every, self._hands = state, every, ALL_HANDS
        self._mine, self._actual = hole(state[0], seat), sorted(hole(state[0], 1 - seat))[::-1]
        self._range = np.ones(len(every))
        self._past: list[tuple[States, int]] = []

    def play(self, from_street: int) -> float:
        while (player := self._state[0, PLAYER]) != OVER:
            self._rule_out(board(self._state[0]))
            if player != self._seat:
                action = self._watch()
            else:
                action = self._respond() if self._state[0, STREET] >= from_street else CALL
            self._state, self._every = _after(self._state, action), _after(self._every, action)
        stake = float(self._state[0, BETS : BETS + 2].min())
        if action == FOLD:
            return -stake if self._state[0, LOSER] == self._seat else stake
        # The range is the exact posterior, so its mean result has no bias and less noise.
        full = self._state[0, BOARD : BOARD + 5].tolist()
        self._rule_out(full)
        return stake * (2 * np.average(self._shares(full), weights=self._range) - 1)

    def _rule_out(self, cards: list[int]) -> None:
        seen = np.zeros(52, bool)
        seen[self._mine + cards] = True
        keep = (self._range > 0) & ~seen[self._hands].any(axis=1)
        self._hands, self._every = self._hands[keep], self._every[keep]
        self._range = self._range[keep] / self._range[keep].sum()
        self._past = [(states[keep], action) for states, action in self._past]

    def _watch(self) -> int:
        policy = self._bot.probabilities(1 - self._seat, self._every, self._past)
        actual = (self._hands == self._actual).all(axis=1)
        action = int(pick(policy[actual], self._rng.random(1))[0])
        self._range = self._range * policy[:, action]
        self._past.append((self._every, action))
        return action

    def _respond(self) -> int:
        state = self._state[0]
        mine, theirs = int(state[BETS + self._seat]), int(state[BETS + 1 - self._seat])
        edge = 2 * self._shares(board(state)) - 1
        values = {CALL: theirs * (self._range @ edge)}
        for action in np.flatnonzero(betting.legal(self._state)[0]).tolist():
            if action == FOLD:
                values[action] = -mine
            elif action >= HALF:
                facing = _after(self._every, action)
                folds = self._bot.probabilities(1 - self._seat, facing, self._past)[:, FOLD]
                stake = theirs + betting.raise_by(state, action)
                values[action] = self._range @ (folds * theirs + (1 - folds) * stake * edge)
        return max(values, key=values.__getitem__)

    def _shares(self, shown: list[int]) -> np.ndarray:
        """The responder's share of a showdown against each hand of the range."""
        boards = runouts(self._mine, shown, _RUNOUTS, self._rng)
        won, played = evaluator.showdowns(
            evaluator.table(), np.array(self._mine), boards, self._hands
        )
        return won / np.maximum(played, 1)


def _after(states: States, action: int) -> States:
    return betting.step(states, np.full(len(states), action))
