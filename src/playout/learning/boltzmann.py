"""A Q-network that acts by a softmax of its values: the policy of mean-field Q-learning."""

import equinox as eqx
import jax
import numpy as np

from playout.learning.losses import expected
from playout.learning.qfunction import QFunction
from playout.nets.devices import Acting
from playout.nets.encoders import multiplications
from playout.nets.weights import Weights


def boltzmann(values: jax.Array, mask: jax.Array | None, temperature: jax.Array) -> jax.Array:
    """π ∝ exp(Q / T) over the legal actions, `[B, A]`. It is all 0 where none is legal."""
    return jax.nn.softmax(expected(values) / temperature, axis=1, where=mask)


class BoltzmannFunction(QFunction):
    """`temperature` is the one that a stored policy draws at, in units of the network's values."""

    def __init__(self, network: eqx.Module, temperature: float) -> None:
        super().__init__(network)
        self.temperature = temperature
        self._chances = Acting(self.chances, multiplications(network))

    def chances(
        self,
        weights: Weights,
        observations: jax.Array,
        mask: jax.Array | None,
        temperature: jax.Array,
        key: jax.Array | None,
    ) -> jax.Array:
        return boltzmann(self(weights, observations, key)[0], mask, temperature)

    def noise(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """What `draw` needs for that many rows."""
        return rng.random((count, 1))

    def draw(
        self,
        weights: Weights,
        observations: np.ndarray,
        mask: np.ndarray | None,
        noise: np.ndarray,
        temperature: float | None = None,
        key: np.ndarray | None = None,
    ) -> np.ndarray:
        """An action for each row from π. Without a key, noisy layers are silent."""
        heat = np.float32(temperature or self.temperature)
        chances = np.asarray(self._chances(weights, observations, mask, heat, key))
        ends = chances.cumsum(axis=1, dtype=np.float64)
        return (ends > noise * ends[:, -1:]).argmax(axis=1).astype(np.int32)
