"""Local best response (Lisý and Bowling, 2017): a lower bound on a hold'em bot's exploitability.

The responder never sees the bot's cards. It follows the bot's range by Bayes' rule, and takes the
action that is best if the hand is then checked down.
"""

from collections.abc import Callable

import numpy as np

from playout.problems.poker import betting, evaluator
from playout.problems.poker.betting import BETS, BOARD, CALL, FOLD, HALF, LOSER, PLAYER, STREET
from playout.problems.poker.hands import ALL_HANDS, runouts
from playout.problems.poker.holdem import Holdem, after, board, hole
from playout.solving.game import OVER, States
from playout.solving.players import Player
from playout.solving.rules import pick

_RUNOUTS = 100


def local_best_response(
    bot: Player,
    deals: int,
    seed: int,
    tick: Callable[[int], None],
    from_street: int = 2,
    seats: tuple[int, ...] = (0, 1),
) -> np.ndarray:
    """The responder's mean return over the seats of each deal.

    Before `from_street`, by default the turn, it calls, to keep the bot in the hand.
    """
    game, rng = Holdem(), np.random.default_rng([seed, 7])
    returns = np.zeros(deals)
    for deal in range(deals):
        state = game.sample(game.initial(1), rng.bit_generator.random_raw(1))
        range_states = game.with_hands(ALL_HANDS, state[0, BOARD : BOARD + 5].tolist())
        for seat in seats:
            responder = _Responder(bot, state, range_states, seat, rng)
            returns[deal] += responder.play(from_street) / len(seats)
        tick(deal + 1)
    return returns


class _Responder:
    """Plays one hand in `seat`. `range_states` has a state for each hand that the bot may hold."""

    def __init__(
        self, bot: Player, state: States, range_states: States, seat: int, rng: np.random.Generator
    ) -> None:
        self._bot, self._seat, self._rng = bot, seat, rng
        self._state, self._range_states, self._hands = state, range_states, ALL_HANDS
        self._own_hand = hole(state[0], seat)
        self._bot_hand = sorted(hole(state[0], 1 - seat), reverse=True)
        self._range = np.ones(len(range_states))
        self._past: list[tuple[States, int]] = []

    def play(self, from_street: int) -> float:
        while (player := self._state[0, PLAYER]) != OVER:
            self._remove_blocked(board(self._state[0]))
            if player != self._seat:
                action = self._bot_action()
            else:
                action = self._best_action() if self._state[0, STREET] >= from_street else CALL
            self._state = after(self._state, action)
            self._range_states = after(self._range_states, action)
        stake = float(self._state[0, BETS : BETS + 2].min())
        if action == FOLD:
            return -stake if self._state[0, LOSER] == self._seat else stake
        # The range is the exact posterior, so its mean result has no bias and less noise.
        full = self._state[0, BOARD : BOARD + 5].tolist()
        self._remove_blocked(full)
        return stake * (2 * np.average(self._equities(full), weights=self._range) - 1)

    def _remove_blocked(self, cards: list[int]) -> None:
        """Drop the hands that hold one of `cards` or of the responder's, and normalise."""
        seen = np.zeros(52, bool)
        seen[self._own_hand + cards] = True
        keep = (self._range > 0) & ~seen[self._hands].any(axis=1)
        self._hands, self._range_states = self._hands[keep], self._range_states[keep]
        self._range = self._range[keep] / self._range[keep].sum()
        self._past = [(states[keep], action) for states, action in self._past]

    def _bot_action(self) -> int:
        """Draw the bot's action, and update its range by Bayes' rule."""
        policy = self._bot.probabilities(1 - self._seat, self._range_states, self._past)
        actual = (self._hands == self._bot_hand).all(axis=1)
        action = int(pick(policy[actual], self._rng.random(1))[0])
        self._range = self._range * policy[:, action]
        self._past.append((self._range_states, action))
        return action

    def _best_action(self) -> int:
        """The action with the highest value if the hand is checked down after it."""
        state = self._state[0]
        mine, theirs = int(state[BETS + self._seat]), int(state[BETS + 1 - self._seat])
        edge = 2 * self._equities(board(state)) - 1
        values = {CALL: theirs * (self._range @ edge)}
        for action in np.flatnonzero(betting.legal(self._state)[0]).tolist():
            if action == FOLD:
                values[action] = -mine
            elif action >= HALF:
                facing = after(self._range_states, action)
                folds = self._bot.probabilities(1 - self._seat, facing, self._past)[:, FOLD]
                stake = theirs + betting.raise_by(state, action)
                values[action] = self._range @ (folds * theirs + (1 - folds) * stake * edge)
        return max(values, key=values.__getitem__)

    def _equities(self, shown: list[int]) -> np.ndarray:
        """The responder's share of a showdown against each hand of the range."""
        boards = runouts(self._own_hand, shown, _RUNOUTS, self._rng)
        hand = np.array(self._own_hand)
        won, played = evaluator.showdowns(evaluator.table(), hand, boards, self._hands)
        return won / np.maximum(played, 1)
