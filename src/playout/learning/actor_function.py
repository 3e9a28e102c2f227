"""An actor-critic network with its scaling: all that a saved policy for Box actions needs."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from playout.learning.scaling import reward_unit, scale_observations
from playout.nets.actor_critic import ActorCriticNetwork
from playout.nets.runtime import cache_compilations
from playout.nets.weights import Skeleton, Weights


class ActorFunction:
    """The counterpart of `QFunction`. Actions run from −1 to 1."""

    def __init__(self, network: ActorCriticNetwork) -> None:
        cache_compilations()
        self.skeleton = Skeleton(network)
        self._greedy = jax.jit(self.best)
        self._values = jax.jit(self._in_rewards)

    def __call__(
        self, weights: Weights, observations: jax.Array
    ) -> tuple[ActorCriticNetwork, jax.Array]:
        """The network with these weights, and its features of the observations."""
        network = self.skeleton.fill(weights)
        return network, network.features(scale_observations(weights, observations))

    def best(self, weights: Weights, observations: jax.Array, mask: Any = None) -> jax.Array:
        network, features = self(weights, observations)
        return network.greedy(features)

    def greedy(self, weights: Weights, observations: np.ndarray, mask: Any = None) -> np.ndarray:
        return np.asarray(self._greedy(weights, observations))

    def values(self, weights: Weights, observation: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The critics' mean value of each action at one observation, in the environment's units."""
        return np.asarray(self._values(weights, observation, actions))

    def _in_rewards(self, weights: Weights, observation: jax.Array, actions: Any) -> jax.Array:
        network, features = self(weights, observation)
        first, second = network.values(jnp.repeat(features, len(actions), axis=0), actions)
        return (first + second) / 2 * reward_unit(weights)
