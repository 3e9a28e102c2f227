"""A policy and a state value, with an optional memory, for PPO."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from playout.nets.actor_critic import OutputMLP
from playout.nets.layers import Linear
from playout.nets.mlp import MLP

_READER = (64, 32)  # The layers that read one agent's part of a central state.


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


class StateLayout(NamedTuple):
    """A central critic's row: `flat` numbers, and then for each group a block for each agent."""

    flat: int = 0
    groups: Sequence[Sequence[int]] = ()  # Of each: its agents, and the numbers in a block.

    @property
    def width(self) -> int:
        return self.flat + sum(agents * numbers for agents, numbers in self.groups)


class PooledState(eqx.Module):
    """Features of a central state. What it learns of one agent holds for the rest of its group.

    One network reads each block of a group, and the largest and the mean of its outputs are kept,
    after the permutation invariant critic of Liu et al. (2019). It also reads the block's place,
    since agents of one group may have different roles or be on different teams.
    """

    readers: list[MLP]
    flat: int = eqx.field(static=True)
    blocks: tuple[tuple[int, ...], ...] = eqx.field(static=True)
    width: int = eqx.field(static=True)

    def __init__(self, layout: StateLayout, smooth: bool, rng: np.random.Generator) -> None:
        self.flat, self.blocks = layout.flat, tuple(map(tuple, layout.groups))
        self.readers = [MLP([0] * n + [k], _READER, False, rng, smooth) for k, n in self.blocks]
        self.width = self.flat + 2 * _READER[-1] * len(self.readers)

    def __call__(self, state: jax.Array) -> jax.Array:
        parts, start = [state[:, : self.flat]], self.flat
        for reader, (agents, numbers) in zip(self.readers, self.blocks, strict=True):
            blocks = state[:, start : start + agents * numbers].reshape(-1, numbers)
            places = jnp.arange(len(blocks))[:, None] % agents
            each = reader(jnp.hstack([blocks, places])).reshape(len(state), agents, -1)
            parts += [each.max(axis=1), each.mean(axis=1)]
            start += agents * numbers
        return jnp.concatenate(parts, axis=1)


class PolicyValueNetwork(eqx.Module):
    """The actor and the critic both read the features of `encoder`, and the carry of `memory`.

    The actor gives a logit for each of the `options`, and then a mean for each Box dimension. It
    starts at 0 whatever it is shown. A central critic also reads a state, through `central`.
    """

    encoder: Callable[[jax.Array], jax.Array] | None
    memory: GRU | None
    actor: OutputMLP
    critic: OutputMLP
    central: PooledState | None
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
        smooth: bool = False,
        state: StateLayout | None = None,
    ) -> None:
        self.encoder = encoder
        self.memory = GRU(categories, memory, rng) if memory else None
        inputs = [*[0] * memory, *categories]
        actor = OutputMLP(MLP(inputs, hidden, layer_norm, rng, smooth), options + dimensions, rng)
        self.actor = eqx.tree_at(lambda a: a.head, actor, jax.tree.map(np.zeros_like, actor.head))
        self.central = None if state is None else PooledState(state, smooth, rng)
        inputs += [0] * (0 if self.central is None else self.central.width)
        self.critic = OutputMLP(MLP(inputs, hidden, layer_norm, rng, smooth), 1, rng)
        spread = np.full(dimensions, math.log(deviation), np.float32)
        self.log_deviation = spread if dimensions else None

    def features(self, rows: jax.Array) -> jax.Array:
        return rows.astype(jnp.float32) if self.encoder is None else self.encoder(rows)

    def value(self, features: jax.Array, state: jax.Array | None) -> jax.Array:
        if state is None or self.central is None:
            return self.critic(features)
        return self.critic(jnp.concatenate([features, self.central(state)], axis=1))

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
