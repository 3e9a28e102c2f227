"""An MLP with batch normalisation, as the critics of CrossQ (Bhatt et al., 2024) have."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from playout.nets.layers import Linear
from playout.nets.mlp import MLP

_EPSILON = 1e-5


class Moments(NamedTuple):
    """Of each unit of a layer, over rows."""

    mean: jax.Array
    variance: jax.Array


class BatchNormLayer(eqx.Module):
    """A product, batch normalisation (Ioffe and Szegedy, 2015) and a ReLU.

    `moments` are running averages, which no gradient moves.
    """

    weight: ArrayLike
    gain: ArrayLike
    bias: ArrayLike
    moments: Moments

    def __init__(self, inputs: int, outputs: int, rng: np.random.Generator) -> None:
        weight = rng.standard_normal((inputs, outputs), np.float32)
        self.weight = weight / np.linalg.norm(weight, axis=0)
        self.gain, self.bias = np.ones(outputs, np.float32), np.zeros(outputs, np.float32)
        self.moments = jax.tree.map(np.copy, Moments._make([self.bias, self.gain]))

    def __call__(self, x: jax.Array) -> jax.Array:
        factor = self.gain * jax.lax.rsqrt(self.moments.variance + _EPSILON)
        return _relu(jnp.dot(x, self.weight) * factor + (self.bias - self.moments.mean * factor))

    def measured(self, x: jax.Array) -> tuple[jax.Array, Self]:
        """The outputs under the batch's own moments, and the layer with those as its `moments`."""
        y, moments = _standardised(_product(x, self.weight), self.gain, self.bias)
        return _relu(y), eqx.tree_at(lambda layer: layer.moments, self, moments)

    def with_unit_weights(self) -> Self:
        """The same function, in which each unit's weights have length 1."""
        squares = jnp.square(self.weight).sum(axis=0)
        factor = jax.lax.rsqrt(squares)
        moments = Moments(self.moments.mean * factor, self.moments.variance / squares)
        return eqx.tree_at(
            lambda old: (old.weight, old.moments), self, (self.weight * factor, moments)
        )


class BatchNormMLP(eqx.Module):
    """`[B, columns]` to `[B, outputs]`, which start close to 0. `categories` are as for `MLP`."""

    inputs: MLP  # With no layers, it only makes indices one-hot.
    layers: list[BatchNormLayer]
    head: Linear

    def __init__(
        self,
        categories: Sequence[int],
        hidden: Sequence[int],
        outputs: int,
        rng: np.random.Generator,
    ) -> None:
        self.inputs = MLP(categories, (), False, rng)
        widths = [self.inputs.width, *hidden]
        self.layers = [BatchNormLayer(a, b, rng) for a, b in itertools.pairwise(widths)]
        self.head = jax.tree.map(lambda array: array / 10, Linear(widths[-1], outputs, rng))

    def __call__(self, rows: jax.Array) -> jax.Array:
        x = self.inputs(rows)
        for layer in self.layers:
            x = layer(x)
        return self.head(x)

    def measured(self, rows: jax.Array) -> tuple[jax.Array, Self]:
        """The outputs under the batch's own moments, and the network with those in its layers."""
        x, layers = self.inputs(rows), list(self.layers)
        for depth, layer in enumerate(self.layers):
            x, layers[depth] = layer.measured(x)
        outputs = _product(x, self.head.weight) + self.head.bias
        return outputs, eqx.tree_at(lambda old: old.layers, self, layers) if layers else self


def _relu(x: jax.Array) -> jax.Array:
    return jnp.where(x > 0, x, 0.0)


@jax.custom_vjp
def _product(x: jax.Array, weight: ArrayLike) -> jax.Array:
    """`x @ weight`. On a CPU, a transposition folded into the gradient would halve its speed."""
    return jnp.dot(x, weight)


def _product_backward(
    saved: tuple[jax.Array, jax.Array], gradient: jax.Array
) -> tuple[jax.Array, jax.Array]:
    x, weight = saved
    return gradient @ weight.T, jax.lax.optimization_barrier(x.T) @ gradient


_product.defvjp(lambda x, weight: (jnp.dot(x, weight), (x, weight)), _product_backward)


def _standardised_forward(
    x: jax.Array, gain: ArrayLike, bias: ArrayLike
) -> tuple[tuple[jax.Array, Moments], tuple[jax.Array, ...]]:
    mean = x.mean(axis=0)
    centred = x - mean
    variance = (centred * centred).mean(axis=0)
    scale = jax.lax.rsqrt(variance + _EPSILON)
    factor = scale * gain
    return (centred * factor + bias, Moments(mean, variance)), (centred, scale, factor)


@jax.custom_vjp
def _standardised(x: jax.Array, gain: ArrayLike, bias: ArrayLike) -> tuple[jax.Array, Moments]:
    """Its gradient is written out, and takes two sums over the batch. The moments pass none on."""
    return _standardised_forward(x, gain, bias)[0]


def _standardised_backward(
    saved: tuple[jax.Array, ...], gradients: tuple[jax.Array, Moments]
) -> tuple[jax.Array, jax.Array, jax.Array]:
    (centred, scale, factor), gradient, rows = saved, gradients[0], len(gradients[0])
    of_bias, of_gain = gradient.sum(axis=0), (gradient * centred).sum(axis=0) * scale
    of_x = (gradient - of_bias / rows - centred * (of_gain * scale / rows)) * factor
    return of_x, of_gain, of_bias


_standardised.defvjp(_standardised_forward, _standardised_backward)
