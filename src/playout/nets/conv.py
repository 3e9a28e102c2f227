"""Convolutions, as matrix products over patches.

On a CPU, the gradient of `lax.conv` is 15 times slower inside `lax.scan`, where updates run.
"""

import functools
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from playout.nets.layers import Linear


class Conv(eqx.Module):
    """`[B, H, W, inputs]` to `[B, h, w, outputs]`, with no padding: h = (H − kernel) // stride + 1.

    `weight` is `[kernel, kernel, inputs, outputs]`.
    """

    weight: ArrayLike
    bias: ArrayLike
    stride: int = eqx.field(static=True)

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int, rng: np.random.Generator
    ) -> None:
        flat = Linear(kernel * kernel * inputs, outputs, rng)
        self.weight = np.reshape(flat.weight, (kernel, kernel, inputs, outputs))
        self.bias, self.stride = flat.bias, stride

    def __call__(self, x: jax.Array) -> jax.Array:
        weight, stride = jnp.asarray(self.weight), self.stride
        kernel, outputs = len(weight), weight.shape[-1]
        height, width = ((side - kernel) // stride + 1 for side in x.shape[1:3])
        if stride > 1 and kernel % stride == 0:
            # Squares of stride × stride pixels become channels, and the stride becomes 1.
            kernel //= stride
            x = _squares(
                x[:, : (height + kernel - 1) * stride, : (width + kernel - 1) * stride], stride
            )
            weight = weight.reshape(kernel, stride, kernel, -1, outputs).swapaxes(1, 2)
            weight, stride = weight.reshape(kernel, kernel, -1, outputs), 1
        return _convolve(x, weight, stride) + self.bias


def _squares(x: jax.Array, side: int) -> jax.Array:
    count, height, width, _ = x.shape
    x = x.reshape(count, height // side, side, width // side, -1).swapaxes(2, 3)
    return x.reshape(count, height // side, width // side, -1)


def _patches(x: jax.Array, rows: int, columns: int, stride: int) -> jax.Array:
    """`[B, h, w, rows · columns · channels]`."""
    height, width = (x.shape[1] - rows) // stride, (x.shape[2] - columns) // stride
    taps = [
        x[:, i : i + stride * height + 1 : stride, j : j + stride * width + 1 : stride]
        for i in range(rows)
        for j in range(columns)
    ]
    return jnp.concatenate(taps, axis=-1)


def _product(patches: jax.Array, weight: jax.Array) -> jax.Array:
    size = patches.shape[-1]
    return (patches.reshape(-1, size) @ weight.reshape(size, -1)).reshape(*patches.shape[:3], -1)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _convolve(x: jax.Array, weight: jax.Array, stride: int) -> jax.Array:
    return _forward(x, weight, stride)[0]


def _forward(x: jax.Array, weight: jax.Array, stride: int) -> tuple[jax.Array, Any]:
    patches = _patches(x, len(weight), len(weight), stride)
    return _product(patches, weight), (x, patches, weight)


def _backward(stride: int, kept: Any, dy: jax.Array) -> tuple[jax.Array, jax.Array]:
    """JAX's own would add up a padded copy of the picture for each tap, which is far slower."""
    x, patches, weight = kept
    kernel, _, inputs, outputs = weight.shape
    # This way round, only the small factor has to be transposed. The barrier keeps it so.
    flat = dy.reshape(-1, outputs).T @ patches.reshape(-1, patches.shape[-1])
    dweight = jax.lax.optimization_barrier(flat).T.reshape(weight.shape)

    # Each square of stride × stride inputs hears from `reach` × `reach` outputs, so their
    # gradient is a convolution too, with the kernel turned round.
    reach = -(-kernel // stride)
    spare = (0, reach * stride - kernel)
    turned = jnp.pad(weight, [spare, spare, (0, 0), (0, 0)])
    turned = turned.reshape(reach, stride, reach, stride, inputs, outputs)[::-1, :, ::-1]
    margin = (reach - 1, reach - 1)
    heard = _patches(jnp.pad(dy, [(0, 0), margin, margin, (0, 0)]), reach, reach, 1)
    dx = _product(heard, turned.transpose(0, 2, 5, 1, 3, 4))
    count, height, width, _ = dx.shape
    dx = dx.reshape(count, height, width, stride, -1).swapaxes(2, 3)
    dx = dx.reshape(count, height * stride, width * stride, inputs)
    unseen = [(0, want - have, 0) for want, have in zip(x.shape, dx.shape, strict=True)]
    return jax.lax.pad(dx, jnp.zeros((), dx.dtype), unseen), dweight


_convolve.defvjp(_forward, _backward)
