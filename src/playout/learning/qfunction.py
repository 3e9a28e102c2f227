"""A Q-network with its scaling: the part of a DQN that acts, and all that a saved policy needs."""

from typing import Any

import jax
import numpy as np

from playout.learning.losses import best_action, expected
from playout.learning.scaling import observation_scaling, reward_unit, scale_observations
from playout.nets.direct import MAX_MULTIPLICATIONS, NumbaForward
from playout.nets.runtime import cache_compilations
from playout.nets.weights import Skeleton, Weights


class QFunction:
    """Wraps an Equinox module that is called on a batch, as `network(observations, key)`.

    It gives values `[B, A]`, quantiles `[B, A, N]`, or a pair of either and an extra output.
    """

    def __init__(self, network: Any) -> None:
        cache_compilations()
        self.skeleton = Skeleton(network)
        self._greedy = jax.jit(self.best)
        self._values = jax.jit(self.best_and_values)
        self._direct = NumbaForward(network) if NumbaForward.fits(network) else None
        self._packed: tuple[Weights | None, np.ndarray] = (None, np.empty(0))

    def __call__(
        self, weights: Weights, observations: jax.Array, key: jax.Array | None = None
    ) -> tuple[jax.Array, Any]:
        """Values in units of the typical reward, and the network's extra output or None."""
        output = self.skeleton.fill(weights)(scale_observations(weights, observations), key)
        return output if isinstance(output, tuple) else (output, None)

    def greedy(
        self,
        weights: Weights,
        observations: np.ndarray,
        mask: np.ndarray | None = None,
        key: np.ndarray | None = None,
    ) -> np.ndarray:
        """The best legal action for each row. New weights must come in a new dict."""
        direct = self._direct
        if (
            direct is None
            or key is not None
            or len(observations) * direct.multiplications > MAX_MULTIPLICATIONS
        ):
            return np.asarray(self._greedy(weights, observations, mask, key))
        if self._packed[0] is not weights:
            self._packed = (weights, direct.pack(weights, observation_scaling(weights)))
        return direct.greedy(self._packed[1], observations, mask)

    def values(self, weights: Weights, observations: np.ndarray) -> np.ndarray:
        """Expected values `[B, A]`, in the environment's own rewards."""
        return np.asarray(self._values(weights, observations)[1])

    def best(
        self, weights: Weights, observations: jax.Array, mask: Any = None, key: Any = None
    ) -> jax.Array:
        """What `greedy` computes, as a pure function."""
        return best_action(self(weights, observations, key)[0], mask)

    def best_and_values(self, weights: Weights, observations: Any) -> tuple[jax.Array, jax.Array]:
        """What `greedy` and `values` compute, in one pass."""
        values = self(weights, observations)[0]
        return best_action(values, None), expected(values) * reward_unit(weights)
