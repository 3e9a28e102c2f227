"""A distribution over Discrete actions, fitted to the path that the swarm descends from."""

import numpy as np

from playout.planning.swarm import Swarm, Walkers
from playout.planning.tree import Tree

_SETTLED = 5  # Moves after which selection has acted on an action.
_RATE = 1 / 160
_UNIFORM = 0.25


class LineagePrior:
    """Actions whose walkers have descendants are drawn more often."""

    def __init__(self, swarm: Swarm, tree: Tree) -> None:
        self._actions, self._rng, self._tree = swarm.actions, swarm.rng, tree
        self.shares = np.full(swarm.actions.count, 1 / swarm.actions.count)

    def draw(self, size: int) -> np.ndarray:
        """Stratified, so that few walkers repeat one another's action."""
        chances = np.cumsum((1 - _UNIFORM) * self.shares + _UNIFORM / len(self.shares))
        points = (self._rng.permutation(size) + self._rng.random(size)) / size
        drawn = np.searchsorted(chances[:-1], points, "right") + self._actions.low
        return drawn.astype(self._actions.dtype)

    def learn(self, walkers: Walkers) -> None:
        """From a swarm that has just cloned."""
        nodes = self._tree.ancestors(int(walkers.origin[-1]), _SETTLED)
        if len(nodes) == _SETTLED:
            self.shares *= 1 - _RATE
            self.shares[self._tree.columns()["actions"][nodes[-1]] - self._actions.low] += _RATE
