"""Layers that act on whole batches.

They draw their first weights from NumPy, so that making a network compiles nothing.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike


def _uniform(rng: np.random.Generator, bound: float, *shape: int) -> np.ndarray:
    return rng.uniform(-bound, bound, shape).astype(np.float32)


class Linear(eqx.Module):
    """`[B, inputs]` to `[B, outputs]`."""

    weight: ArrayLike
    bias: ArrayLike

    def __init__(self, inputs: int, outputs: int, rng: np.random.Generator) -> None:
        self.weight = _uniform(rng, inputs**-0.5, inputs, outputs)
        self.bias = _uniform(rng, inputs**-0.5, outputs)

    def __call__(self, x: jax.Array, key: jax.Array | None = None) -> jax.Array:
        return jnp.dot(x, self.weight) + self.bias


class NoisyLinear(eqx.Module):
    """A linear layer with learned, factorised Gaussian noise (Fortunato et al., 2018).

    Each row of the batch gets its own noise, so environments explore independently. With no key
    there is no noise.
    """

    mean: Linear
    weight_sigma: ArrayLike
    bias_sigma: ArrayLike

    def __init__(self, inputs: int, outputs: int, rng: np.random.Generator, sigma: float) -> None:
        self.mean = Linear(inputs, outputs, rng)
        self.weight_sigma = np.full((inputs, outputs), sigma * inputs**-0.5, np.float32)
        self.bias_sigma = np.full(outputs, sigma * inputs**-0.5, np.float32)

    def __call__(self, x: jax.Array, key: jax.Array | None = None) -> jax.Array:
        y = self.mean(x)
        if key is None:
            return y
        noise = jax.random.normal(key, (len(x), x.shape[1] + y.shape[1]))
        before, after = jnp.split(jnp.sign(noise) * jnp.sqrt(jnp.abs(noise)), [x.shape[1]], axis=1)
        return y + (jnp.dot(x * before, self.weight_sigma) + self.bias_sigma) * after


class LayerNorm(eqx.Module):
    """Layer normalisation over the last axis (Ba, Kiros and Hinton, 2016)."""

    gain: ArrayLike
    bias: ArrayLike

    def __init__(self, width: int) -> None:
        self.gain = np.ones(width, np.float32)
        self.bias = np.zeros(width, np.float32)

    def __call__(self, x: jax.Array) -> jax.Array:
        centred = x - x.mean(axis=-1, keepdims=True)
        variance = (centred * centred).mean(axis=-1, keepdims=True)
        return centred * jax.lax.rsqrt(variance + 1e-5) * self.gain + self.bias
