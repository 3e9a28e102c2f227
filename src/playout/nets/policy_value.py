"""A policy and a state value, with an optional memory, for PPO."""

import math
from collections.abc import Callable, Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from playout.nets.actor_critic import OutputMLP
from playout.nets.layers import Linear
from playout.nets.mlp import MLP


class GRU(eqx.Module):
    """A gated recurrent unit (Cho et al., 2014). `categories` are as for `MLP`."""

    one_hot: MLP
    of_input: Linear
    of_carry: ArrayLike

    def __init__(self, categories: Sequence[int], width: int, rng: np.random.Generator) -> None:
        self.one_hot = MLP(categories, (), False, rng)
        self.of_input = Linear(self.one_hot.width, 3 * width, rng)
        self.of_carry = Linear(width, 3 * width, rng).weight

    def drive(self, features: jax.Array) -> jax.Array:
        """The input's share of the gates, which can be computed for many steps at once."""
        return self.of_input(self.one_hot(features))

    def __call__(self, drive: jax.Array, carry: jax.Array) -> jax.Array:
        """The next carry `[B, width]`."""
        width, own = carry.shape[1], jnp.dot(carry, self.of_carry)
        gates = jax.nn.sigmoid(drive[:, width:] + own[:, width:])
        new = jnp.tanh(drive[:, :width] + gates[:, :width] * own[:, :width])
        return new + gates[:, width:] * (carry - new)


class PolicyValueNetwork(eqx.Module):
    """The actor and the critic both read the features of `encoder`, and the carry of `memory`.

    The actor gives a logit for each of the `options`, and then a mean for each Box dimension. It
    starts at 0 whatever it is shown. A central critic also reads `state` more numbers.
    """

    encoder: Callable[[jax.Array], jax.Array] | None
    memory: GRU | None
    actor: OutputMLP
    critic: OutputMLP
    log_deviation: ArrayLike | None  # Of each Box dimension.

    def __init__(
        self,
        encoder: Callable[[jax.Array], jax.Array] | None,
        categories: Sequence[int],
        hidden: Sequence[int],
        layer_norm: bool,
        rng: np.random.Generator,
        *,
        options: int,
        dimensions: int,
        deviation: float,
        memory: int,
        state: int = 0,
    ) -> None:
        self.encoder = encoder
        self.memory = GRU(categories, memory, rng) if memory else None
        inputs = [*[0] * memory, *categories]
        actor = OutputMLP(MLP(inputs, hidden, layer_norm, rng), options + dimensions, rng)
        self.actor = eqx.tree_at(lambda a: a.head, actor, jax.tree.map(np.zeros_like, actor.head))
        self.critic = OutputMLP(MLP([*inputs, *[0] * state], hidden, layer_norm, rng), 1, rng)
        spread = np.full(dimensions, math.log(deviation), np.float32)
        self.log_deviation = spread if dimensions else None

    def features(self, rows: jax.Array) -> jax.Array:
        return rows.astype(jnp.float32) if self.encoder is None else self.encoder(rows)

    def value(self, features: jax.Array, state: jax.Array | None) -> jax.Array:
        inputs = features if state is None else jnp.concatenate([features, state], axis=1)
        return self.critic(inputs)

    def step(self, rows: jax.Array, carry: jax.Array | None) -> tuple[jax.Array, jax.Array | None]:
        """What the actor and the critic read after one more observation, and the new carry."""
        features = self.features(rows)
        if self.memory is None or carry is None:
            return features, None
        carry = self.memory(self.memory.drive(features), carry)
        return jnp.concatenate([carry, features], axis=1), carry

    def unroll(
        self, rows: jax.Array, carry: jax.Array | None, ended: jax.Array
    ) -> tuple[jax.Array, jax.Array | None]:
        """`step` over sequences, from the `carry` `[B, width]` before their first observations.

        `rows` and both results are `[L × B, ...]`, step after step. The carry starts again from 0
        after each step that is marked in `ended` `[L, B]`.
        """
        features, memory = self.features(rows), self.memory
        if memory is None or carry is None:
            return features, None

        def one(carry: jax.Array, step: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            carry = memory(step[0], carry)
            return jnp.where(step[1][:, None], 0.0, carry), carry

        drive = memory.drive(features).reshape(*ended.shape, -1)
        carries = jax.lax.scan(one, carry, (drive, ended))[1].reshape(len(rows), -1)
        return jnp.concatenate([carries, features], axis=1), carries
