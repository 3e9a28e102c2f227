"""The Game contract for states that are Python objects, with the methods of OpenSpiel's."""

from collections.abc import Callable, Iterable

import numpy as np

from playout.solving.game import CHANCE, OVER, State, States


class ObjectGame:
    """Loops over an array of objects, and never changes one. `outcomes` counts chance's ids."""

    def __init__(self, start: Callable[[], State], actions: int, outcomes: int) -> None:
        self._start, self._outcomes = start, outcomes
        self.actions = actions

    def initial(self, count: int) -> States:
        return objects([self._start()] * count)

    def player(self, states: States) -> np.ndarray:
        player = np.array([state.current_player() for state in states])
        return np.where(player < CHANCE, OVER, player)

    def legal(self, states: States) -> np.ndarray:
        lists = [state.legal_actions() for state in states]
        legal = np.zeros((len(states), self.actions), bool)
        rows = np.repeat(np.arange(len(states)), list(map(len, lists)))
        legal[rows, [action for actions in lists for action in actions]] = True
        return legal

    def chances(self, states: States) -> np.ndarray:
        chances = np.zeros((len(states), self._outcomes))
        for row, state in zip(chances, states, strict=True):
            for outcome, chance in state.chance_outcomes():
                row[outcome] += chance
        return chances

    def step(self, states: States, actions: np.ndarray) -> States:
        return objects(s.child(a) for s, a in zip(states, actions.tolist(), strict=True))

    def keys(self, states: States) -> list[str]:
        return [state.information_state_string() for state in states]

    def returns(self, states: States) -> np.ndarray:
        return np.array([state.returns() for state in states], np.float64)


def objects(items: Iterable[State]) -> States:
    return np.fromiter(items, object)
