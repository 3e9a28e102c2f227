"""A hold'em bot that plays a trained policy to the turn, and solves each street from there.

The policy gives both ranges on the turn, and the turn's solution gives them on the river. A
solution depends on the board and the betting, and never on the cards that either player holds.
"""

import functools
from collections.abc import Iterator

import numpy as np

from playout.problems.poker import betting
from playout.problems.poker.betting import BETS, MOVES, PER_STREET, PLAYER, STREET
from playout.problems.poker.hands import ALL_HANDS, HAND_INDEX
from playout.problems.poker.holdem import Holdem, after, board
from playout.problems.poker.postflop.ranges import beside
from playout.problems.poker.postflop.runouts import Runouts
from playout.problems.poker.postflop.sizes import parse_sizes
from playout.problems.poker.postflop.solver import Solver
from playout.problems.poker.postflop.tree import Betting
from playout.solving.game import States
from playout.solving.players import Past, Player

TURN = 2
ITERATIONS = {4: 50, 5: 100}  # By the cards on the board.

# The opponent need not play the trained policy, so this share of their range is any two cards.
DOUBT = 0.2
_LEAST_WEIGHT = 1e-6  # Of the bot's likeliest hand, for each of its others.

_SIZES = (parse_sizes("50%,100%,200%", "the sizes", False),) * 2
_POT = (parse_sizes("100%", "the sizes", False),) * 2
_NONE = ((), ())

Moves = tuple[int, ...]
Strategies = dict[Moves, tuple[np.ndarray, np.ndarray]]
"""By the moves of a street so far: the legal actions, and their chances `[action, 1326]`."""


class Resolver(Player):
    """The turn's solution assumes that the river has one bet of the pot at most."""

    batch = 16  # The games of a batch must find their solutions in the cache.

    def __init__(self, trained: Player) -> None:
        self._trained = trained
        self._solved = functools.lru_cache(4 * self.batch)(self._solve)

    def probabilities(self, seat: int, states: States, past: Past = ()) -> np.ndarray:
        early, policy = states[:, STREET] < TURN, self._late(seat, states)
        if early.any():
            before = [(earlier[early], action) for earlier, action in past]
            policy[early] = self._trained.probabilities(seat, states[early], before)
        return policy

    def sampling_policy(self, seat: int, states: States, draws: np.ndarray) -> np.ndarray:
        early, policy = states[:, STREET] < TURN, self._late(seat, states)
        if early.any():
            policy[early] = self._trained.sampling_policy(seat, states[early], draws[early])
        return policy

    def _late(self, seat: int, states: States) -> np.ndarray:
        """The policy in the states of the turn and the river, and zeros in the others."""
        policy, left = np.zeros((len(states), betting.ACTIONS)), states[:, STREET] >= TURN
        public = states[:, np.r_[betting.BOARD : betting.BOARD + 5, MOVES : betting.RAISES]]
        holes = states[:, betting.HOLES + 2 * seat :]
        while left.any():
            state = states[first := left.argmax()]
            rows = np.flatnonzero((public == public[first]).all(axis=1))
            now = MOVES + PER_STREET * state[STREET]
            strategies, _ = self._solved(seat, tuple(board(state)), _moves(state[MOVES:now]))
            actions, chances = strategies[_moves(state[now : now + PER_STREET])]
            hands = HAND_INDEX[holes[rows, 0], holes[rows, 1]]
            policy[np.ix_(rows, actions)], left[rows] = chances[:, hands].T, False
        return policy

    def _solve(self, seat: int, cards: Moves, moves: Moves) -> tuple[Strategies, np.ndarray]:
        """The strategies of the street that follows `moves`, and the seats' ranges before it."""
        states = functools.reduce(after, moves, Holdem().with_hands(ALL_HANDS[:1], []))
        if len(cards) == 4:
            ranges = self._trained_ranges(cards, moves)
        else:
            played = _moves(states[0, MOVES + PER_STREET * TURN : betting.RAISES])
            turn, ranges = self._solved(seat, cards[:4], moves[: -len(played)])
            ranges = ranges.copy()
            for count, action in enumerate(played):
                actions, chances = turn[played[:count]]
                ranges[1 - count % 2] *= chances[np.searchsorted(actions, action)]
        possible = beside(cards)
        ranges = ranges * possible
        ranges /= ranges.sum(axis=1, keepdims=True).clip(1e-300)
        ranges[1 - seat] = (1 - DOUBT) * ranges[1 - seat] + DOUBT * possible / possible.sum()
        ranges[seat] = possible * ranges[seat].clip(_LEAST_WEIGHT * (ranges[seat].max() or 1))
        river = len(cards) == 5
        rules = Betting(
            street=len(cards) - 3,
            pot=2 * int(states[0, BETS]),
            stack=betting.STACK - int(states[0, BETS]),
            bets=(_NONE, _SIZES, _SIZES if river else _POT),
            raises=(_NONE, _SIZES, _SIZES if river else _NONE),
            max_moves=PER_STREET,
        )
        solver = Solver(rules, Runouts(cards, [0]), ranges[::-1])  # Seat 1 acts first.
        for _ in range(ITERATIONS[len(cards)]):
            solver.iterate()
        return dict(_strategies(solver, 0, states, ())), ranges

    def _trained_ranges(self, cards: Moves, moves: Moves) -> np.ndarray:
        """`[seat, 1326]`: the chance that the trained policy makes these moves with each hand."""
        ranges, possible = np.ones((2, len(ALL_HANDS))), beside(cards)
        states = Holdem().with_hands(ALL_HANDS[possible], cards[:3])
        pasts: tuple[list[tuple[States, int]], ...] = [], []
        for action in moves:
            seat = int(states[0, PLAYER])
            ranges[seat, possible] *= self._trained.probabilities(seat, states, pasts[seat])[
                :, action
            ]
            pasts[seat].append((states, action))
            states = after(states, action)
        return ranges


def _strategies(
    solver: Solver, node: int, states: States, moves: Moves
) -> Iterator[tuple[Moves, tuple[np.ndarray, np.ndarray]]]:
    """The solver's first street, beside the game's. Both list their actions in the same order."""
    if children := solver.streets[0].children(node):
        actions = np.flatnonzero(betting.legal(states)[0])
        yield moves, (actions, solver.strategy(0, node).astype(np.float32))
        for action, child in zip(actions.tolist(), children, strict=True):
            yield from _strategies(solver, child, after(states, action), (*moves, action))


def _moves(columns: np.ndarray) -> Moves:
    return tuple(move - 1 for move in columns.tolist() if move)
