"""Walking a solved spot: both ranges, the strategy and the values at any place."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from playout.problems.poker.hands import ALL_HANDS, unblocked
from playout.problems.poker.postflop.lines import Line, Place, follow
from playout.problems.poker.postflop.ranges import beside
from playout.problems.poker.postflop.runouts import CARD_SWAPS, HAND_SWAPS
from playout.problems.poker.postflop.solver import Solver
from playout.problems.poker.postflop.tree import DEAL, FOLD


@dataclass(frozen=True)
class Position:
    """A place, and the solver's board that stands for its own.

    Arrays over the 1,326 hands are in the real suits. `cards` and `hands` give the real card or
    hand for each of the solver's.
    """

    solver: Solver
    place: Place
    reach: np.ndarray  # [2, 1326]: a hand's weight, times the chance that it plays this line.
    board: int
    cards: np.ndarray
    hands: np.ndarray
    root: tuple[int, np.ndarray]  # The node that began this street, and the reach there.

    @classmethod
    def start(cls, solver: Solver) -> Self:
        place, reach = Place(solver.streets, solver.runouts.cards[0]), solver.ranges
        return cls(solver, place, reach, 0, CARD_SWAPS[0], HAND_SWAPS[0], (0, reach))

    def along(self, line: Line) -> "Position":
        position = self
        for place in follow(self.place, line)[1:]:
            before = position.place
            if before.kind == DEAL:
                position = position.after_card(place.board[-1])
            else:
                position = position.after_action(place.node - before.street.first[before.node])
        return position

    def after_action(self, action: int) -> "Position":
        reach, place = self.reach.copy(), self.place.after_action(action)
        reach[self.place.kind] *= self.strategy[action]
        return Position(self.solver, place, reach, self.board, self.cards, self.hands, self.root)

    def after_card(self, card: int) -> "Position":
        deal = self.solver.runouts.deal[self.board, int(np.argmax(self.cards == card))]
        place, reach = self.place.after_card(card), self.reach * beside([card])
        cards, hands = self.cards[CARD_SWAPS[deal.swap]], self.hands[HAND_SWAPS[deal.swap]]
        return Position(self.solver, place, reach, deal.child, cards, hands, (place.node, reach))

    def decisions(self, depth: int, distinct: bool = False) -> Iterator["Position"]:
        """Those within `depth` steps of the start, depth first. `distinct` skips equal runouts."""
        place = self.place
        if place.kind < FOLD:
            yield self
        if len(place.steps) >= depth:
            return
        for action in range(place.street.actions[place.node]):
            yield from self.after_action(action).decisions(depth, distinct)
        if place.kind == DEAL and max(place.chips) < place.street.stack:
            for card in range(52):
                deal = self.solver.runouts.deal.get((self.board, card))
                if deal and not (distinct and deal.swap):
                    yield from self.after_card(int(self.cards[card])).decisions(depth, distinct)

    @functools.cached_property
    def strategy(self) -> np.ndarray:
        """`[actions, 1326]`, where a player acts."""
        strategy = np.empty((self.place.street.actions[self.place.node], len(ALL_HANDS)))
        strategy[:, self.hands] = self.solver.strategy(self.board, self.place.node)
        return strategy

    @functools.cached_property
    def opponents(self) -> np.ndarray:
        """`[2, 1326]`: for each player's hand, the other's reach that it does not block."""
        return unblocked(self.reach[::-1])

    def held(self, player: int) -> np.ndarray:
        """The player's hands that the board does not block, in the order of `ALL_HANDS`."""
        return np.sort(self.hands[self.solver.hands(self.board, player)])

    def frequencies(self) -> np.ndarray:
        """How often each action is taken, with blockers counted. NaN if the line never occurs."""
        weights = self.reach[self.place.kind] * self.opponents[self.place.kind]
        return self.strategy @ weights / (weights.sum() or np.nan)

    def chance(self) -> float:
        """The chance of the line's actions, among the deals that its cards allow."""
        first = self.solver.ranges * beside(self.place.board)
        deals = first[0] @ unblocked(first[1])
        return float(self.reach[0] @ self.opponents[0] / deals) if deals else 0.0

    def equities(self, player: int) -> np.ndarray:
        """`[1326]`: each hand's share of a showdown against the other's range here."""
        check_down = self.solver.check_down
        reach = self.reach[1 - player, self.hands]
        values = check_down.values(self.board, player, {0: reach})[0]
        return np.clip(0.5 + self._per_meeting(player, values), 0, 1)

    def values(self, player: int, slots: np.ndarray | None = None) -> np.ndarray:
        """`[1326]`: the chips that each hand expects, with those in the pot counted as spent."""
        slots = slot_values([self], player) if slots is None else slots
        values = slots[self.solver.placements[self.place.depth].slot[self.place.node]]
        spent = self.solver.betting.pot / 2 + self.place.chips[player]
        return spent + self._per_meeting(player, values)

    def _per_meeting(self, player: int, values: np.ndarray) -> np.ndarray:
        """Counterfactual values as means. NaN for a hand that is not held, or meets no other."""
        result = np.full(len(ALL_HANDS), np.nan)
        result[self.hands[self.solver.hands(self.board, player)]] = values
        # In float32, what is left of a range that a hand almost wholly blocks is mostly rounding.
        met = self.opponents[player] > max(1e-4 * self.reach[1 - player].sum(), 1e-30)
        return result / np.where(met, self.opponents[player], np.nan)


def slot_values(positions: Sequence[Position], player: int) -> np.ndarray:
    """What `Position.values` reads, in one pass for positions of the same board and group."""
    first = positions[0]
    reaches = {each.root[0]: each.root[1][1 - player, each.hands] for each in positions}
    return first.solver.values(first.board, player, reaches)
