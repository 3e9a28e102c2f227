"""What comes before the dense layers: convolutions over images, or the user's own network.

An encoder takes rows `[B, columns]`, or stacks of them `[B, frames, columns]`, and gives `[B, N]`.
"""

import math
from collections.abc import Callable, Sequence
from typing import Literal

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from playout.nets.conv import Conv
from playout.nets.mlp import MLP

Layers = Sequence[tuple[int, int, int]]
"""The kernel, stride and channels of each convolution."""


_STILL_GAIN = 0.25  # Of the latest frame, beside the differences between frames.


def convolutions(kind: Literal["small", "motion", "nature"], side: int) -> Layers:
    """The layers for a picture whose shorter side is `side`."""
    if kind == "nature":  # Mnih et al., 2015
        return [(8, 4, 32), (4, 2, 64), (3, 1, 64)]
    if kind == "motion":
        return [(4, 2, 8), (4, 2, 16), (3, 2, 32)]
    # Patches that do not overlap bring the picture to about 14 a side, in one cheap product.
    patch = max(1, round(side / 14))
    return [(patch, patch, 16), (4, 2, 32)]


class ConvEncoder(eqx.Module):
    """Convolutions with ReLUs, over the picture that lies in `columns` of each row.

    `shape` is (height, width, channels), and there may be several such pictures in a row. Those
    and the `frames` count as more channels. The picture is padded so that every pixel is read.

    With `differences`, the first layer reads the change from each frame to the next, and a faint
    copy of the latest frame. What moves then counts for more than scenery that seldom changes.
    """

    layers: list[Conv]
    columns: tuple[int, int] = eqx.field(static=True)
    shape: tuple[int, int, int] = eqx.field(static=True)
    channels_first: bool = eqx.field(static=True)
    padding: tuple[int, int] = eqx.field(static=True)
    gain: float = eqx.field(static=True)
    width: int = eqx.field(static=True)
    multiplications: int = eqx.field(static=True)
    differences: bool = eqx.field(static=True)

    def __init__(
        self,
        columns: tuple[int, int],
        shape: tuple[int, int, int],
        channels_first: bool,
        frames: int,
        layers: Layers,
        gain: float,
        rng: np.random.Generator,
        differences: bool = False,
    ) -> None:
        self.columns, self.shape, self.channels_first = columns, shape, channels_first
        self.differences = differences and frames > 1
        sides = np.array(shape[:2])
        for kernel, stride, _ in layers:
            sides = np.maximum(-((kernel - sides) // stride), 0) + 1
        self.width = int(sides.prod()) * layers[-1][2]
        depths = [frames * (columns[1] - columns[0]) // (shape[0] * shape[1])]
        depths += [channels for _, _, channels in layers]
        self.multiplications = 0
        for depth, (kernel, stride, channels) in reversed(list(enumerate(layers))):
            self.multiplications += int(sides.prod()) * kernel**2 * depths[depth] * channels
            sides = (sides - 1) * stride + kernel
        self.padding = int(sides[0] - shape[0]), int(sides[1] - shape[1])
        self.gain = gain
        self.layers = [
            Conv(inputs, channels, kernel, stride, rng)
            for inputs, (kernel, stride, channels) in zip(depths, layers, strict=False)
        ]

    def __call__(self, stacks: jax.Array) -> jax.Array:
        height, width, channels = self.shape
        x = stacks[:, :, slice(*self.columns)].astype(jnp.float32) * self.gain
        x = x.reshape(len(x), -1, height, width, 1 if self.channels_first else channels)
        if any(self.padding):
            x = jnp.pad(x, [(0, 0), (0, 0), (0, self.padding[0]), (0, self.padding[1]), (0, 0)])
        x = x.transpose(0, 2, 3, 1, 4).reshape(len(x), *x.shape[2:4], -1)
        first = self.layers[0]
        if self.differences:
            first = _on_differences(first, stacks.shape[1])
        for layer in (first, *self.layers[1:]):
            x = layer(x)
            x = jnp.where(x > 0, x, 0.0)
        return x.reshape(len(x), -1)

    def shifted(self, rows: jax.Array, shift: jax.Array) -> jax.Array:
        """The rows with this picture moved down and right by `shift`. Zeros fill the gap."""
        height, width, channels = self.shape
        depth, (start, stop) = 1 if self.channels_first else channels, self.columns
        y, x, _ = np.indices((height, width, depth)).reshape(3, -1)
        y, x = y - shift[0], x - shift[1]
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        moved = jnp.roll(rows[..., start:stop], (shift[0] * width + shift[1]) * depth, axis=-1)
        moved = jnp.where(jnp.tile(inside, (stop - start) // len(inside)), moved, 0)
        return jnp.concatenate([rows[..., :start], moved, rows[..., stop:]], axis=-1)


def _on_differences(layer: Conv, frames: int) -> Conv:
    """A layer that gives for plain frames what this one gives for their differences.

    Both steps are linear, and changing the weights costs far less than changing each picture.
    """
    mixing = np.eye(frames, k=1, dtype=np.float32) - np.eye(frames, dtype=np.float32)
    mixing[-1, -1] = _STILL_GAIN
    weight = jnp.asarray(layer.weight)
    mixed = mixing.T @ weight.reshape(len(weight) ** 2, frames, -1)
    return eqx.tree_at(lambda old: old.weight, layer, mixed.reshape(weight.shape))


class Encoder(eqx.Module):
    """The features of each image, and then every other column, of every frame.

    `dense` narrows the images' features, where several networks will read them.
    """

    eyes: list[ConvEncoder]  # One for each image. Stored weights carry this name.
    dense: MLP | None
    others: tuple[tuple[int, int], ...] = eqx.field(static=True)

    def __init__(self, eyes: list[ConvEncoder], columns: int, dense: MLP | None) -> None:
        edges = [0, *(edge for conv in eyes for edge in conv.columns), columns]
        gaps = zip(edges[::2], edges[1::2], strict=True)
        self.eyes, self.dense = eyes, dense
        self.others = tuple((start, stop) for start, stop in gaps if start < stop)

    def categories(self, of_row: Sequence[int], frames: int) -> list[int]:
        """The features' categories, as `MLP` takes them, from those of a row."""
        encoded = self.dense.width if self.dense else sum(conv.width for conv in self.eyes)
        return [0] * encoded + [
            n for start, stop in self.others for n in [*of_row[start:stop]] * frames
        ]

    def __call__(self, rows: jax.Array) -> jax.Array:
        stacks = rows.reshape(len(rows), -1, rows.shape[-1])
        parts = [conv(stacks) for conv in self.eyes]
        if self.dense is not None:
            parts = [self.dense(jnp.concatenate(parts, axis=1))]
        parts += [stacks[:, :, slice(*gap)].reshape(len(rows), -1) for gap in self.others]
        return jnp.concatenate([part.astype(jnp.float32) for part in parts], axis=1)


class CustomEncoder(eqx.Module):
    """The user's `module`, which takes one observation of `shape`, as Equinox's layers do.

    `inputs` is an MLP with no layers, which makes a row's indices one-hot.
    """

    module: Callable[[jax.Array], jax.Array]
    inputs: MLP
    shape: tuple[int, ...] = eqx.field(static=True)
    gain: float = eqx.field(static=True)

    def __call__(self, rows: jax.Array) -> jax.Array:
        x = self.inputs(rows.reshape(math.prod(rows.shape[:-1]), -1)) * self.gain
        features = jax.vmap(self.module)(x.reshape(len(rows), *self.shape))
        return features.reshape(len(rows), -1).astype(jnp.float32)


class EncodedMLP(eqx.Module):
    """An encoder, and dense layers on it."""

    encoder: Encoder | CustomEncoder
    dense: MLP

    def __call__(self, rows: jax.Array) -> jax.Array:
        return self.dense(self.encoder(rows))


def multiplications(network: eqx.Module) -> int:
    """About how many one observation takes on its way through."""
    return sum(
        part.multiplications if isinstance(part, ConvEncoder) else getattr(part, "size", 0)
        for part in _parts(network)
    )


def shift_images(network: eqx.Module, rows: jax.Array, shift: jax.Array) -> jax.Array:
    """The rows with every picture that the network's convolutions read moved by `shift`."""
    for part in _parts(network):
        if isinstance(part, ConvEncoder):
            rows = part.shifted(rows, shift)
    return rows


def _parts(network: eqx.Module) -> list[object]:
    return jax.tree.leaves(network, is_leaf=lambda part: isinstance(part, ConvEncoder))
