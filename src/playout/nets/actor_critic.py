"""An actor and twin critics, for Box actions."""

import math
from collections.abc import Callable, Sequence
from typing import Self, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from playout.nets.batch_norm import BatchNormMLP
from playout.nets.categorical import Support
from playout.nets.layers import Linear
from playout.nets.mlp import MLP

Value = Callable[[jax.Array], list[jax.Array]]
"""From actions `[B, D]` to each critic's values `[B]`."""


_LOG_DEVIATIONS = (-5.0, 1.0)
_ACTION_GAIN = 4.0  # Without it, a few actions count for little beside many observed numbers.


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


class OutputMLP(eqx.Module):
    """An MLP with a linear output, which starts close to 0."""

    torso: MLP
    head: Linear

    def __init__(self, torso: MLP, outputs: int, rng: np.random.Generator) -> None:
        self.torso = torso
        self.head = jax.tree.map(lambda array: array / 10, Linear(torso.width, outputs, rng))

    def __call__(self, features: jax.Array) -> jax.Array:
        return self.head(self.torso(features))


class ActorCriticNetwork(eqx.Module):
    """All three read the features of one `encoder`, or the rows themselves if it is None.

    `categories` describes those features, as for `MLP`. With a `temperature` the actor gives a
    mean and a deviation parameter for each dimension, and otherwise just the mean. With a
    `support` a critic gives the logits of its atoms, and otherwise one value. `batch_norm` is for
    the critics, in place of `layer_norm`.
    """

    encoder: Callable[[jax.Array], jax.Array] | None
    actor: OutputMLP
    critics: list[OutputMLP | BatchNormMLP]
    log_temperature: ArrayLike  # None without a `temperature`.
    dimensions: int = eqx.field(static=True)
    support: Support | None = eqx.field(static=True)

    def __init__(
        self,
        encoder: Callable[[jax.Array], jax.Array] | None,
        categories: Sequence[int],
        dimensions: int,
        hidden: Sequence[int],
        layer_norm: bool,
        temperature: float | None,
        rng: np.random.Generator,
        *,
        batch_norm: bool = False,
        support: Support | None = None,
    ) -> None:
        outputs = dimensions * (1 if temperature is None else 2)
        with_action = [*categories, *[0] * dimensions]
        self.encoder, self.dimensions, self.support = encoder, dimensions, support
        self.actor = OutputMLP(MLP(categories, hidden, layer_norm, rng), outputs, rng)
        atoms = 1 if support is None else support.count
        self.critics = [
            BatchNormMLP(with_action, hidden, atoms, rng)
            if batch_norm
            else OutputMLP(MLP(with_action, hidden, layer_norm, rng), atoms, rng)
            for _ in range(2)
        ]
        initial = temperature and np.array(math.log(temperature), np.float32)
        self.log_temperature = cast(ArrayLike, initial)

    def features(self, rows: jax.Array) -> jax.Array:
        return rows.astype(jnp.float32) if self.encoder is None else self.encoder(rows)

    def greedy(self, features: jax.Array) -> jax.Array:
        return jnp.tanh(self.actor(features)[:, : self.dimensions])

    def values(self, features: jax.Array, actions: jax.Array) -> list[jax.Array]:
        return [self.value_of(outputs) for outputs in self.outputs(features, actions)]

    def outputs(self, features: jax.Array, actions: jax.Array) -> list[jax.Array]:
        """Each critic's `[B, atoms]`, or `[B, 1]` without a support."""
        inputs = self._inputs(features, actions)
        return [critic(inputs) for critic in self.critics]

    def measured(self, features: jax.Array, actions: jax.Array) -> tuple[list[jax.Array], Self]:
        """`outputs` under the batch's own moments, and the network with those in its critics."""
        inputs = self._inputs(features, actions)
        pairs = [
            critic.measured(inputs)
            if isinstance(critic, BatchNormMLP)
            else (critic(inputs), critic)
            for critic in self.critics
        ]
        outputs, critics = map(list, zip(*pairs, strict=True))
        return outputs, eqx.tree_at(lambda old: old.critics, self, critics)

    def value_of(self, outputs: jax.Array) -> jax.Array:
        return outputs[:, 0] if self.support is None else self.support.mean(outputs)

    def _inputs(self, features: jax.Array, actions: jax.Array) -> jax.Array:
        if isinstance(self.critics[0], BatchNormMLP):
            actions = _ACTION_GAIN * actions
        return jnp.concatenate([features, actions], axis=1)
