"""The two halves of the autoencoder. Each layer halves or doubles a picture's sides."""

import itertools
from collections.abc import Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from playout.nets.conv import Conv


def _conv(inputs: int, outputs: int, kernel: int, stride: int, rng: np.random.Generator) -> Conv:
    """He initialisation and zero bias, so that activations keep their scale across layers."""
    conv = Conv(inputs, outputs, kernel, stride, rng)
    start = np.float32(6**0.5) * conv.weight, np.zeros(outputs, np.float32)
    return eqx.tree_at(lambda layer: (layer.weight, layer.bias), conv, start)


def _leaky(x: jax.Array) -> jax.Array:
    """Leaky ReLU. With so few channels, one dead ReLU would lose much of the picture."""
    return jnp.maximum(x, 0.1 * x)


class Encoder(eqx.Module):
    """`[B, side, side, planes]` to a code `[B, s, s, channels[-1]]` from −1 to 1."""

    layers: list[Conv]

    def __init__(self, planes: int, channels: Sequence[int], rng: np.random.Generator) -> None:
        self.layers = [_conv(a, b, 3, 2, rng) for a, b in itertools.pairwise([planes, *channels])]

    def __call__(self, x: jax.Array) -> jax.Array:
        for depth, layer in enumerate(self.layers):
            x = layer(jnp.pad(_leaky(x) if depth else x, ((0, 0), (0, 1), (0, 1), (0, 0))))
        return jnp.tanh(x / 2)


class Decoder(eqx.Module):
    """From the code back to the picture. Each layer turns a pixel into 2×2 (depth to space)."""

    layers: list[Conv]

    def __init__(self, planes: int, channels: Sequence[int], rng: np.random.Generator) -> None:
        widths = itertools.pairwise([*reversed(channels), planes])
        self.layers = [_conv(a, 4 * b, 2, 1, rng) for a, b in widths]

    def __call__(self, x: jax.Array) -> jax.Array:
        for depth, layer in enumerate(self.layers):
            count, side = x.shape[:2]
            x = layer(jnp.pad(_leaky(x) if depth else x, ((0, 0), (1, 0), (1, 0), (0, 0))))
            x = x.reshape(count, side, side, 2, 2, -1).transpose(0, 1, 3, 2, 4, 5)
            x = x.reshape(count, 2 * side, 2 * side, -1)
        return x
