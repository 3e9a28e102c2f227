"""Convolutions: `lax.conv` on an accelerator, and matrix products over patches on a CPU.

On a CPU, the gradient of `lax.conv` is 15 times slower inside `lax.scan`, where updates run.
"""

import functools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from playout.nets import devices
from playout.nets.layers import Linear

_Residuals = tuple[jax.Array, jax.Array | None, jax.Array]  # The input, its patches, the weight.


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
        if devices.accelerated():
            axes = "NHWC", "HWIO", "NHWC"
            y = jax.lax.conv_general_dilated(x, weight, (stride, stride), "VALID", None, None, axes)
            return y + self.bias
        kernel, outputs = len(weight), weight.shape[-1]
        height, width = ((side - kernel) // stride + 1 for side in x.shape[1:3])
        if stride > 1 and kernel % stride == 0:
            # Squares of stride × stride pixels become channels, and the stride becomes 1.
            kernel //= stride
            x = _space_to_depth(
                x[:, : (height + kernel - 1) * stride, : (width + kernel - 1) * stride], stride
            )
            weight = weight.reshape(kernel, stride, kernel, -1, outputs).swapaxes(1, 2)
            weight, stride = weight.reshape(kernel, kernel, -1, outputs), 1
        return _convolve(x, weight, stride) + self.bias


def _space_to_depth(x: jax.Array, side: int) -> jax.Array:
    count, height, width, _ = x.shape
    x = x.reshape(count, height // side, side, width // side, -1).swapaxes(2, 3)
    return x.reshape(count, height // side, width // side, -1)


def _patches(x: jax.Array, kernel: int, stride: int) -> jax.Array:
    """`[B, h, w, kernel² · channels]`."""
    height, width = ((side - kernel) // stride for side in x.shape[1:3])
    taps = [
        x[:, i : i + stride * height + 1 : stride, j : j + stride * width + 1 : stride]
        for i, j in np.ndindex(kernel, kernel)
    ]
    return jnp.concatenate(taps, axis=-1)


def _product(patches: jax.Array, weight: jax.Array) -> jax.Array:
    size = patches.shape[-1]
    return (patches.reshape(-1, size) @ weight.reshape(size, -1)).reshape(*patches.shape[:3], -1)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _convolve(x: jax.Array, weight: jax.Array, stride: int) -> jax.Array:
    return _forward(x, weight, stride)[0]


def _forward(x: jax.Array, weight: jax.Array, stride: int) -> tuple[jax.Array, _Residuals]:
    kernel, _, inputs, outputs = weight.shape
    if stride > 1 or outputs >= inputs:
        patches = _patches(x, kernel, stride)
        return _product(patches, weight), (x, patches, weight)
    # The outputs are the narrower side, so they are the ones to shift, and not the inputs.
    spread = _product(x, weight.transpose(2, 0, 1, 3)).reshape(*x.shape[:3], kernel, kernel, -1)
    height, width = x.shape[1] - kernel + 1, x.shape[2] - kernel + 1
    taps = [spread[:, i : i + height, j : j + width, i, j] for i, j in np.ndindex(kernel, kernel)]
    return sum(taps[1:], taps[0]), (x, None, weight)


def _transposed_product(narrow: jax.Array, wide: jax.Array) -> jax.Array:
    """`narrow.T @ wide`. Only the first has to be transposed, and the barrier keeps it so."""
    product = narrow.reshape(-1, narrow.shape[-1]).T @ wide.reshape(-1, wide.shape[-1])
    return jax.lax.optimization_barrier(product)


def _backward(stride: int, residuals: _Residuals, dy: jax.Array) -> tuple[jax.Array, jax.Array]:
    """JAX's own gradient adds a padded copy of the picture for each tap, which is far slower."""
    x, patches, weight = residuals
    kernel, _, inputs, outputs = weight.shape
    # Each square of stride × stride inputs affects `reach` × `reach` outputs, so their
    # gradient is a convolution too, with the kernel flipped.
    reach = -(-kernel // stride)
    spare = (0, reach * stride - kernel)
    flipped = jnp.pad(weight, [spare, spare, (0, 0), (0, 0)])
    flipped = flipped.reshape(reach, stride, reach, stride, inputs, outputs)[::-1, :, ::-1]
    margin = (reach - 1, reach - 1)
    dy_patches = _patches(jnp.pad(dy, [(0, 0), margin, margin, (0, 0)]), reach, 1)
    if patches is None:
        dweight = _transposed_product(x, dy_patches).reshape(inputs, kernel, kernel, outputs)
        dweight = dweight.transpose(1, 2, 0, 3)[::-1, ::-1]
    else:
        dweight = _transposed_product(dy, patches).T.reshape(weight.shape)
    dx = _product(dy_patches, flipped.transpose(0, 2, 5, 1, 3, 4))
    count, height, width, _ = dx.shape
    dx = dx.reshape(count, height, width, stride, -1).swapaxes(2, 3)
    dx = dx.reshape(count, height * stride, width * stride, inputs)
    padding = [(0, want - have, 0) for want, have in zip(x.shape, dx.shape, strict=True)]
    return jax.lax.pad(dx, jnp.zeros((), dx.dtype), padding), dweight


_convolve.defvjp(_forward, _backward)
