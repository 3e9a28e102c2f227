"""A Q-network with its scaling: the part of a DQN that acts, and all that a saved policy needs."""

import equinox as eqx
import jax
import numpy as np

from playout.learning.losses import Options, best_action, expected, option_values
from playout.learning.scaling import observation_scaling, reward_unit, scale_observations
from playout.nets.devices import Acting
from playout.nets.direct import NumbaForward
from playout.nets.encoders import multiplications, shift_images
from playout.nets.runtime import cache_compilations
from playout.nets.weights import Skeleton, Weights


class QFunction:
    """Wraps an Equinox module that is called on a batch, as `network(observations, key)`.

    It gives values `[B, A]`, quantiles `[B, A, N]`, or a pair of either and an extra output.
    """

    def __init__(self, network: eqx.Module) -> None:
        cache_compilations()
        self.skeleton = Skeleton(network)
        self.options: Options = getattr(network, "options", None)
        self._greedy = Acting(self.best, multiplications(network))
        self._values = Acting(self.best_and_values, multiplications(network))
        self._direct = NumbaForward.of(network, observation_scaling)

    def __call__(
        self,
        weights: Weights,
        observations: jax.Array,
        key: jax.Array | None = None,
        shift: jax.Array | None = None,
    ) -> tuple[jax.Array, jax.Array]:
        """Values in units of the typical reward, and the network's extra output or None.

        `shift` moves the images after scaling, so that a still background stays at zero.
        """
        network, rows = self.skeleton.fill(weights), scale_observations(weights, observations)
        output = network(rows if shift is None else shift_images(network, rows, shift), key)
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
        if direct is None or key is not None or not direct.suits(observations):
            return np.asarray(self._greedy(weights, observations, mask, key))
        return direct.greedy(weights, observations, mask)

    def values(self, weights: Weights, observations: np.ndarray) -> np.ndarray:
        """Expected values `[B, A]`, in the environment's own rewards."""
        return np.asarray(self._values(weights, observations)[1])

    def best(
        self,
        weights: Weights,
        observations: jax.Array,
        mask: jax.Array | None = None,
        key: jax.Array | None = None,
    ) -> jax.Array:
        """What `greedy` computes, as a pure function."""
        return best_action(self(weights, observations, key)[0], mask, self.options)

    def best_and_values(
        self, weights: Weights, observations: jax.Array, mask: jax.Array | None = None
    ) -> tuple[jax.Array, jax.Array]:
        """What `greedy` and `values` compute, in one pass."""
        values = self(weights, observations)[0]
        q = option_values(expected(values), self.options) if self.options else expected(values)
        return best_action(values, mask, self.options), q * reward_unit(weights)
