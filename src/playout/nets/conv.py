"""Convolutions, as matrix products over patches.

On a CPU, the gradient of `lax.conv` is 15 times slower inside `lax.scan`, where updates run.
"""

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
        kernel = len(weight)
        height, width = ((side - kernel) // stride + 1 for side in x.shape[1:3])
        taps = [
            x[:, i : i + stride * height : stride, j : j + stride * width : stride][
                :, :height, :width
            ]
            for i in range(kernel)
            for j in range(kernel)
        ]
        patches = jnp.concatenate(taps, axis=-1).reshape(len(x) * height * width, -1)
        y = patches @ weight.reshape(patches.shape[1], -1) + self.bias
        return y.reshape(len(x), height, width, -1)
