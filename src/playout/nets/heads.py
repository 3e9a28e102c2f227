"""From features to action values: plain, dueling, noisy and quantile, in any combination."""

from collections.abc import Callable

import equinox as eqx
import jax
import numpy as np

from playout.nets.layers import Linear, NoisyLinear


class QHead(eqx.Module):
    """`[B, width]` to values `[B, actions]`, or `[B, actions, quantiles]` if there are quantiles.

    Dueling (Wang et al., 2016) adds a state value to advantages of mean zero. With `noise`, the
    head is a noisy layer of that initial σ.
    """

    layer: Linear | NoisyLinear
    dueling: bool = eqx.field(static=True)
    quantiles: int | None = eqx.field(static=True)

    def __init__(
        self,
        width: int,
        actions: int,
        rng: np.random.Generator,
        *,
        dueling: bool = False,
        noise: float | None = None,
        quantiles: int | None = None,
    ) -> None:
        outputs = (actions + dueling) * (quantiles or 1)
        self.layer = (
            Linear(width, outputs, rng)
            if noise is None
            else NoisyLinear(width, outputs, rng, noise)
        )
        self.dueling, self.quantiles = dueling, quantiles

    def __call__(self, features: jax.Array, key: jax.Array | None = None) -> jax.Array:
        values = self.layer(features, key)
        if self.quantiles is not None:
            values = values.reshape(len(values), -1, self.quantiles)
        if self.dueling:
            state, advantages = values[:, :1], values[:, 1:]
            values = state + advantages - advantages.mean(axis=1, keepdims=True)
        return values


class QNetwork(eqx.Module):
    """A torso and a head. The key drives noisy layers, and None turns them off.

    For an action of several dimensions, the head gives the `options` of each in turn.
    """

    torso: Callable[[jax.Array], jax.Array]
    head: QHead
    options: tuple[int, ...] | None = eqx.field(static=True, default=None, kw_only=True)

    def __call__(self, observations: jax.Array, key: jax.Array | None = None) -> jax.Array:
        return self.head(self.torso(observations), key)
