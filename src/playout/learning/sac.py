"""Soft actor-critic with a learned temperature (Haarnoja et al., 2018)."""

import math

import jax
import jax.numpy as jnp

from playout.learning.config import ActorCriticConfig
from playout.nets.actor_critic import ActorCriticNetwork, Value

_LOG_DEVIATIONS = (-5.0, 1.0)


def squashed_gaussian(outputs: jax.Array, noise: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Actions `[B, D]` and their log densities `[B]`, from standard normal `noise`.

    `outputs` `[B, 2D]` are the means, and then what sets the deviations.
    """
    mean, spread = jnp.split(outputs, 2, axis=1)
    low, high = _LOG_DEVIATIONS
    log_deviation = low + (high - low) * jax.nn.sigmoid(spread + 1.0)  # It starts near 0.5.
    free = mean + jnp.exp(log_deviation) * noise
    log_slope = 2 * (math.log(2) - free - jax.nn.softplus(-2 * free))  # log(1 − tanh²), stably
    log_density = -0.5 * (noise**2 + math.log(2 * math.pi)) - log_deviation - log_slope
    return jnp.tanh(free), log_density.sum(axis=1)


class SAC:
    """A `Rule`: the policy is random, and is paid for its entropy."""

    deterministic = False

    def __init__(self, config: ActorCriticConfig) -> None:
        self._config = config

    def explore(self, outputs: jax.Array, noise: jax.Array, _scale: jax.Array) -> jax.Array:
        return squashed_gaussian(outputs, noise)[0]

    def next_value(
        self, network: ActorCriticNetwork, features: jax.Array, value: Value, noise: jax.Array
    ) -> jax.Array:
        action, log_density = squashed_gaussian(network.actor(features), noise)
        return jnp.minimum(*value(action)) - jnp.exp(network.log_temperature) * log_density

    def actor_loss(
        self, network: ActorCriticNetwork, features: jax.Array, value: Value, noise: jax.Array
    ) -> tuple[jax.Array, dict[str, jax.Array]]:
        action, log_density = squashed_gaussian(network.actor(features), noise)
        temperature = jax.lax.stop_gradient(jnp.exp(network.log_temperature))
        loss = (temperature * log_density - jnp.minimum(*value(action))).mean()
        entropy = -jax.lax.stop_gradient(log_density.mean())
        if self._config.tune_temperature:
            wanted = self._config.target_entropy * action.shape[1]
            loss += network.log_temperature * (entropy - wanted)
        return loss, {"entropy": entropy, "temperature": temperature}
