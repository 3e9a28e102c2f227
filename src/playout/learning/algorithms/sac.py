"""Soft actor-critic with a learned temperature (Haarnoja et al., 2018)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from playout.learning.algorithms.actor_critic import (
    BOX,
    FEW_NUMBERS,
    ActorCriticAlgorithm,
    ActorCriticConfig,
    Metrics,
    needed_for_atoms,
)
from playout.learning.algorithms.base import Traits
from playout.learning.algorithms.lazy import jax, jnp, networks
from playout.runs.settings import Values, setting

if TYPE_CHECKING:
    from playout.envs.spaces import Spec
    from playout.nets.actor_critic import ActorCriticNetwork, Value

_BODY_NUMBERS = 12  # In an observation and an action: from here up, `_BODY` applies.
_BODY: Values = {
    "hidden": (128, 128, 128),
    "batch_norm": True,
    "atoms": 48,
    "tau": 0.1,
    "recency": 1.5,
    "average_over": 1600,
    "target_entropy": -0.75,
    "envs": 2,  # A body that falls over stays down until its episode ends, in every copy at once.
    "warmup": 8000,
    "eval_episodes": 4,
}
_MANY_NUMBERS = 64
_MANY: Values = {"updates": 64}
_LARGE: Values = {"temperature": 1.0}
_FEWEST_ROWS = 32  # A smaller batch's moments are too noisy to normalise by.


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

    def next_action(
        self, network: ActorCriticNetwork, features: jax.Array, noise: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        action, log_density = networks.squashed_gaussian(network.actor(features), noise)
        return action, -jnp.exp(network.log_temperature) * log_density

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
        f"For sac with {_BODY_NUMBERS} numbers or more, the first table and these": _BODY,
        f"With {_MANY_NUMBERS} numbers or more, also": _MANY,
        f"In place of those, with images, --her or --data and over {FEW_NUMBERS} numbers": _LARGE,
    }

    def own_defaults(self, traits: Traits, given: Values) -> Values:
        if traits.numbers < _BODY_NUMBERS or traits.images or traits.data or given.get("her"):
            large = _LARGE if traits.numbers > FEW_NUMBERS else {}
            return super().own_defaults(traits, given) | large
        steps = given.get("steps") or traits.steps
        defaults = BOX | _BODY | {"warmup": min(_BODY["warmup"], steps // 4)}
        defaults |= _MANY if traits.numbers >= _MANY_NUMBERS else {}
        # A setting that these critics would ignore, or could not work with, takes them away.
        if needed_for_atoms(given):
            defaults["atoms"] = 0
        if not given.get("layer_norm", True) or (BOX | given)["batch_size"] < _FEWEST_ROWS:
            defaults["batch_norm"] = False
        return defaults

    def describe_network(self, config: SACConfig) -> Spec:
        return super().describe_network(config) | {"temperature": config.temperature}
