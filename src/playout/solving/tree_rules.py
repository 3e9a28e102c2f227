"""Playing a flattened game, in which a state is a node's number and a move is a look-up."""

import numpy as np

from playout.solving.game import CHANCE, States
from playout.solving.rules import NetworkFn, Rules, uniforms
from playout.solving.tree import GameTree


class TreeRules(Rules):
    """For a zero-sum tree. An observation is an information state's number within its seat."""

    def __init__(self, tree: GameTree, name: str) -> None:
        self.tree, self.name, self.actions = tree, name, tree.legal.shape[1]
        self._rank = (np.cumsum(tree.legal, axis=1, dtype=np.int32) - 1).ravel()
        self._own = (tree.state - tree.seats[np.maximum(tree.player, 0)]).astype(np.int32)
        parents = np.repeat(np.arange(len(tree.player)), np.diff(tree.children))
        self._outcomes = 1 + np.flatnonzero(tree.player[parents] == CHANCE)
        # Each chance node has an interval of one axis, divided among its outcomes by probability.
        self._ends = np.cumsum(tree.chance[self._outcomes])
        self._first = np.searchsorted(self._outcomes, tree.children)
        self._begins = np.concatenate([[0.0], self._ends])[self._first]

    def initial(self, count: int) -> States:
        return np.zeros(count, np.int64)

    def player(self, states: States) -> np.ndarray:
        return self.tree.player.take(states)

    def legal(self, states: States) -> np.ndarray:
        return self.tree.legal.take(self.tree.state.take(states), axis=0)

    def step(self, states: States, actions: np.ndarray) -> States:
        cells = self.tree.state.take(states) * self.actions + actions
        return self.tree.children.take(states) + self._rank.take(cells)

    def sample(self, states: States, seeds: np.ndarray) -> States:
        found = self._ends.searchsorted(self._begins.take(states) + uniforms(seeds), "right")
        return self._outcomes.take(np.minimum(found, self._first.take(states + 1) - 1))

    def keys(self, states: States) -> list[str]:
        return [self.tree.keys[index] for index in self.tree.state.take(states).tolist()]

    def payoffs(self, states: States) -> np.ndarray:
        return np.outer(self.returns(states), [1, -1])

    def returns(self, states: States) -> np.ndarray:
        return self.tree.returns.take(states)

    def observe(self, states: States) -> np.ndarray:
        return self._own.take(states)

    def features(self, seat: int, observations: np.ndarray) -> np.ndarray:
        return self.all_features(seat).take(observations, axis=0)

    def all_features(self, seat: int) -> np.ndarray:
        assert self.tree.features is not None
        return self.tree.features[self.tree.of(seat)]

    def apply(
        self, network: NetworkFn, seat: int, observations: np.ndarray, legal: np.ndarray
    ) -> np.ndarray:
        """The network sees each information state once, however many of these rows share it."""
        own, legal = observations, self.tree.legal[self.tree.of(seat)]
        met = np.zeros(len(legal), bool)
        met[own] = True
        distinct, place = np.flatnonzero(met), np.empty(len(legal), np.int64)
        place[distinct] = np.arange(len(distinct))
        return network(self.features(seat, distinct), legal[distinct]).take(place.take(own), axis=0)
