"""Soft actor-critic with a learned temperature (Haarnoja et al., 2018)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from playout.learning.algorithms.actor_critic import (
    FEW_NUMBERS,
    ActorCriticAlgorithm,
    ActorCriticConfig,
    Metrics,
)
from playout.learning.algorithms.base import Traits
from playout.learning.algorithms.lazy import jax, jnp, networks
from playout.runs.settings import Values, setting

if TYPE_CHECKING:
    from playout.envs.spaces import Spec
    from playout.nets.actor_critic import ActorCriticNetwork, Value

_LARGE: Values = {"temperature": 1.0}


@dataclass(frozen=True, kw_only=True)
class SACConfig(ActorCriticConfig):
    """Entropy."""

    temperature: float = setting(0.1, "weight of entropy at the start", above=0, high=10**6)
    tune_temperature: bool = setting(True, "move that weight to hold --target-entropy")
    target_entropy: float = setting(
        -1.0, "nats for each action dimension, on a scale of -1 to 1", low=-10, high=0.69
    )


class SAC:
    """A `Rule`: the policy is random, and its entropy is added to the reward."""

    deterministic = False

    def __init__(self, config: SACConfig) -> None:
        self._config = config

    def scale(self, fraction: float) -> float:
        return 0.0

    def explore(self, outputs: jax.Array, noise: jax.Array, _scale: jax.Array) -> jax.Array:
        return networks.squashed_gaussian(outputs, noise)[0]

    def next_value(
        self, network: ActorCriticNetwork, features: jax.Array, value: Value, noise: jax.Array
    ) -> jax.Array:
        action, log_density = networks.squashed_gaussian(network.actor(features), noise)
        return jnp.minimum(*value(action)) - jnp.exp(network.log_temperature) * log_density

    def actor_loss(
        self, network: ActorCriticNetwork, features: jax.Array, value: Value, noise: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        action, log_density = networks.squashed_gaussian(network.actor(features), noise)
        temperature = jax.lax.stop_gradient(jnp.exp(network.log_temperature))
        loss = (temperature * log_density - jnp.minimum(*value(action))).mean()
        entropy = -jax.lax.stop_gradient(log_density.mean())
        if self._config.tune_temperature:
            wanted = self._config.target_entropy * action.shape[1]
            loss += network.log_temperature * (entropy - wanted)
        return loss, {"entropy": entropy, "temperature": temperature}


class SACAlgorithm(ActorCriticAlgorithm[SACConfig]):
    settings, rule = SACConfig, SAC
    tables: ClassVar = ActorCriticAlgorithm.tables | {
        "With more numbers than that, for sac": _LARGE
    }

    def own_defaults(self, traits: Traits, given: Values) -> Values:
        return super().own_defaults(traits, given) | (
            _LARGE if traits.numbers > FEW_NUMBERS else {}
        )

    def describe_network(self, config: SACConfig) -> Spec:
        return {"temperature": config.temperature}
