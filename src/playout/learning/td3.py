"""Twin delayed deep deterministic policy gradient (Fujimoto, van Hoof and Meger, 2018)."""

import jax
import jax.numpy as jnp

from playout.learning.config import ActorCriticConfig
from playout.nets.actor_critic import ActorCriticNetwork, Value

_SATURATION = 2.5  # Where tanh is within 1.5% of its bound.
_SATURATION_COST = 0.01


class TD3:
    """A `Rule`: the policy is deterministic, and targets are smoothed over nearby actions."""

    deterministic = True

    def __init__(self, config: ActorCriticConfig) -> None:
        self._config = config

    def explore(self, outputs: jax.Array, noise: jax.Array, scale: jax.Array) -> jax.Array:
        return jnp.clip(jnp.tanh(outputs) + scale * noise, -1, 1)

    def next_value(
        self, network: ActorCriticNetwork, features: jax.Array, value: Value, noise: jax.Array
    ) -> jax.Array:
        limit = self._config.smoothing_clip
        shift = jnp.clip(self._config.smoothing * noise, -limit, limit)
        return jnp.minimum(*value(jnp.clip(jnp.tanh(network.actor(features)) + shift, -1, 1)))

    def actor_loss(
        self, network: ActorCriticNetwork, features: jax.Array, value: Value, _noise: jax.Array
    ) -> tuple[jax.Array, dict[str, jax.Array]]:
        outputs = network.actor(features)
        # Deep in tanh's flat part there is no gradient, and an early mistake would stay for good.
        excess = jnp.square(jnp.maximum(jnp.abs(outputs) - _SATURATION, 0)).sum(axis=1)
        return (_SATURATION_COST * excess - value(jnp.tanh(outputs))[0]).mean(), {}
