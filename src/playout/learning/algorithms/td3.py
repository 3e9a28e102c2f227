"""Twin delayed deep deterministic policy gradient (Fujimoto, van Hoof and Meger, 2018)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from playout.learning import schedules
from playout.learning.algorithms.actor_critic import (
    ActorCriticAlgorithm,
    ActorCriticConfig,
    Metrics,
)
from playout.learning.algorithms.lazy import jax, jnp
from playout.runs.settings import setting

if TYPE_CHECKING:
    from playout.nets.actor_critic import ActorCriticNetwork, Value

_SATURATION = 2.5  # Where tanh is within 1.5% of its bound.
_SATURATION_COST = 0.01


@dataclass(frozen=True, kw_only=True)
class TD3Config(ActorCriticConfig):
    """Action noise."""

    noise_start: float = setting(0.5, "deviation of exploration at the start", low=0, high=10)
    noise_end: float = setting(0.1, "that deviation once it has fallen", low=0, high=10)
    noise_fraction: float = setting(0.5, "share of the budget in which it falls", low=0, high=1)
    smoothing: float = setting(0.2, "deviation of the noise on target actions", low=0, high=10)
    smoothing_clip: float = setting(0.5, "the limit of that noise", low=0, high=10)


class TD3:
    """A `Rule`: the policy is deterministic, and targets are smoothed over nearby actions."""

    deterministic = True

    def __init__(self, config: TD3Config) -> None:
        self._config = config

    def scale(self, fraction: float) -> float:
        config = self._config
        return schedules.linear(
            config.noise_start, config.noise_end, fraction, config.noise_fraction
        )

    def explore(self, outputs: jax.Array, noise: jax.Array, scale: jax.Array) -> jax.Array:
        return jnp.clip(jnp.tanh(outputs) + scale * noise, -1, 1)

    def next_action(
        self, network: ActorCriticNetwork, features: jax.Array, noise: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        limit = self._config.smoothing_clip
        shift = jnp.clip(self._config.smoothing * noise, -limit, limit)
        return jnp.clip(jnp.tanh(network.actor(features)) + shift, -1, 1), jnp.zeros(len(noise))

    def actor_loss(
        self, network: ActorCriticNetwork, features: jax.Array, value: Value, _noise: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        outputs = network.actor(features)
        # Deep in tanh's flat part there is no gradient, and an early mistake would stay for good.
        excess = jnp.square(jnp.maximum(jnp.abs(outputs) - _SATURATION, 0)).sum(axis=1)
        return (_SATURATION_COST * excess - value(jnp.tanh(outputs))[0]).mean(), {}


class TD3Algorithm(ActorCriticAlgorithm[TD3Config]):
    settings, rule = TD3Config, TD3
