"""An actor-critic network with its scaling: all that a saved policy for Box actions needs."""

import jax
import jax.numpy as jnp
import numpy as np

from playout.learning.scaling import observation_scaling, reward_unit, scale_observations
from playout.nets.actor_critic import ActorCriticNetwork, squashed_gaussian
from playout.nets.devices import Acting
from playout.nets.direct import NumbaForward
from playout.nets.encoders import multiplications
from playout.nets.runtime import cache_compilations
from playout.nets.weights import Skeleton, Weights


class ActorFunction:
    """The counterpart of `QFunction`. Actions run from −1 to 1."""

    def __init__(self, network: ActorCriticNetwork) -> None:
        cache_compilations()
        self.skeleton = Skeleton(network)
        self._greedy = Acting(self.best, multiplications(network))
        self._direct, self._dimensions = (
            NumbaForward.of(network, observation_scaling),
            network.dimensions,
        )
        self._random, self._sample = (
            network.log_temperature is not None,
            Acting(self._drawn, multiplications(network)),
        )
        self._values = Acting(self._in_rewards, multiplications(network))

    def __call__(
        self, weights: Weights, observations: jax.Array
    ) -> tuple[ActorCriticNetwork, jax.Array]:
        """The network with these weights, and its features of the observations."""
        network = self.skeleton.fill(weights)
        return network, network.features(scale_observations(weights, observations))

    def best(self, weights: Weights, observations: jax.Array, mask: object = None) -> jax.Array:
        network, features = self(weights, observations)
        return network.greedy(features)

    def greedy(self, weights: Weights, observations: np.ndarray, mask: object = None) -> np.ndarray:
        if self._direct is None or not self._direct.suits(observations):
            return np.asarray(self._greedy(weights, observations))
        return np.tanh(self._direct.outputs(weights, observations)[:, : self._dimensions])

    def sample(
        self, weights: Weights, observations: np.ndarray, mask: object, rng: np.random.Generator
    ) -> np.ndarray:
        """Draws from SAC's distribution. TD3's actor has none."""
        if not self._random:
            return self.greedy(weights, observations)
        noise = rng.standard_normal((len(observations), self._dimensions), np.float32)
        return np.asarray(self._sample(weights, observations, noise))

    def values(self, weights: Weights, observation: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The critics' mean value of each action at one observation, in the environment's units."""
        return np.asarray(self._values(weights, observation, actions))

    def _drawn(self, weights: Weights, observations: jax.Array, noise: jax.Array) -> jax.Array:
        network, features = self(weights, observations)
        return squashed_gaussian(network.actor(features), noise)[0]

    def _in_rewards(
        self, weights: Weights, observation: jax.Array, actions: jax.Array
    ) -> jax.Array:
        network, features = self(weights, observation)
        first, second = network.values(jnp.repeat(features, len(actions), axis=0), actions)
        return (first + second) / 2 * reward_unit(weights)
