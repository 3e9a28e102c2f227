"""Local best response for a bot that is slow to ask: the same responder, with far less noise.

A deal draws only the board. The result is a mean over both players' hands and all the bot's moves.
A line that is rare is followed only by chance, and then counts for more, so there is no bias.
"""

from collections.abc import Callable

import numpy as np

from playout.problems.poker import betting, evaluator
from playout.problems.poker.betting import BETS, CALL, FOLD, HALF, PLAYER, STREET, TURN
from playout.problems.poker.hands import ALL_HANDS
from playout.problems.poker.holdem import Holdem, after
from playout.problems.poker.postflop.ranges import beside
from playout.solving.game import OVER, States
from playout.solving.players import Past, Player

# A line is always followed if its chance times its stake is this many chips: where the turn
# begins, where the river begins, and elsewhere. A re-solving bot solves at the first two.
_WORTH = {(2, 0): 10.0, (3, 0): 2.0}
_WORTH_ELSEWHERE = 0.05


def range_response(bot: Player, deals: int, seed: int, tick: Callable[[int], None]) -> np.ndarray:
    """The responder's mean return over the seats of each deal. It calls until the turn."""
    rng, returns = np.random.default_rng([seed, 8]), np.zeros(deals)
    for deal in range(deals):
        board = _Board(rng.permutation(52)[:5].tolist())
        for seat in (0, 1):
            everything = np.ones(len(board.states), np.float32)
            responder = _Responder(bot, board, seat, rng)
            returns[deal] += responder.value(board.states, everything, everything, [], 1.0) / 2
        tick(deal + 1)
    return returns


class _Board:
    """For the hands that the turn leaves. Each pair is indexed by whether the river is dealt."""

    def __init__(self, cards: list[int]) -> None:
        hands = ALL_HANDS[beside(cards[:4])]
        self.states = Holdem().with_hands(hands, cards)
        holds = (hands[:, :, None] == np.arange(52)).any(axis=1).astype(np.float32)
        meets = (holds @ holds.T == 0).astype(np.float32)
        left = 1 - holds[:, cards[4]]
        self.meets = meets, meets * np.outer(left, left)
        self.pairs = [float(each.sum()) for each in self.meets]
        rivers = [card for card in range(52) if card not in cards[:4]]
        boards = np.array([[*cards[:4], card] for card in rivers], np.uint8)
        ranks = evaluator.hand_ranks(evaluator.table(), boards, hands)
        # Each hand of a pair is blocked, and so beaten, on two rivers. Those cancel.
        wins = np.zeros(meets.shape, np.int8)
        for rank in ranks:
            wins += (rank[:, None] > rank).view(np.int8)
        last = ranks[rivers.index(cards[4])].astype(np.float32)
        self.edges = (wins - wins.T) * meets / 44, np.sign(last[:, None] - last) * self.meets[1]


class _Responder:
    """`own` is 1 for each of its hands that plays this line, and `reach` is the bot's chance."""

    def __init__(self, bot: Player, board: _Board, seat: int, rng: np.random.Generator) -> None:
        self._bot, self._board, self._seat, self._rng = bot, board, seat, rng

    def value(
        self, states: States, own: np.ndarray, reach: np.ndarray, past: Past, weight: float
    ) -> float:
        """What the lines from here add to the mean. `weight` is how much they count for."""
        state, board = states[0], self._board
        river, stake = int(state[STREET] == 3), int(state[BETS : BETS + 2].min())
        if not (own.any() and reach.any()):
            return 0.0
        chance = float(own @ board.meets[river] @ reach) / board.pairs[river]
        if state[PLAYER] == OVER and state[BETS] != state[BETS + 1]:
            return chance * (stake if state[BETS + self._seat] > stake else -stake)
        checked_down = stake * float(own @ board.edges[river] @ reach) / board.pairs[river]
        if state[PLAYER] == OVER:
            return checked_down
        worth = _WORTH.get((state[STREET], state[TURN]), _WORTH_ELSEWHERE)
        share = min(1.0, weight * chance * int(state[BETS : BETS + 2].max()) / worth)
        if self._rng.random() >= share:
            return checked_down
        total, weight = 0.0, weight / share
        if state[PLAYER] == self._seat:
            best = self._best_actions(states, reach, past)
            for action in np.unique(best).tolist():
                total += self.value(
                    after(states, action), own * (best == action), reach, past, weight
                )
        else:
            policy = self._policy(states, past)
            for action in np.flatnonzero(betting.legal(states[:1])[0]).tolist():
                later = [*past, (states, action)]
                total += self.value(
                    after(states, action), own, reach * policy[:, action], later, weight
                )
        return checked_down + (total - checked_down) / share

    def _policy(self, states: States, past: Past) -> np.ndarray:
        return self._bot.probabilities(1 - self._seat, states, past).astype(np.float32)

    def _best_actions(self, states: States, reach: np.ndarray, past: Past) -> np.ndarray:
        """For each hand, the action with the highest value if the hand is checked down after it."""
        state = states[0]
        if state[STREET] < 2:
            return np.full(len(states), CALL)
        river = int(state[STREET] == 3)
        meets, edges = self._board.meets[river], self._board.edges[river]
        mine, theirs = int(state[BETS + self._seat]), int(state[BETS + 1 - self._seat])
        values = {CALL: theirs * (edges @ reach)}
        for action in np.flatnonzero(betting.legal(states[:1])[0]).tolist():
            if action == FOLD:
                values[action] = -mine * (meets @ reach)
            elif action >= HALF:
                folds = reach * self._policy(after(states, action), past)[:, FOLD]
                stake = theirs + betting.raise_by(state, action)
                values[action] = theirs * (meets @ folds) + stake * (edges @ (reach - folds))
        return np.array(list(values))[np.argmax(list(values.values()), axis=0)]
