"""A residual network of convolutions that wrap round the torus.

Fitzek et al. (2020) run their network once for each qubit, on the syndrome shifted to centre it.
Shifts commute with this one, so a single pass gives every qubit those same values. No weight
depends on the distance, which lets a network that was trained at one start at another.
"""

import functools
import math

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from playout.problems.toric.beliefs import FEATURES, belief_features
from playout.problems.toric.lattice import lattice_of
from playout.problems.toric.stored import Architecture

_Array = jax.Array | np.ndarray  # NumPy when new, and JAX once trained.
_Pair = tuple[jax.Array, jax.Array]

_CORNERS = ((0, 0), (0, 1), (1, 0), (1, 1))
_VALUE_SCALE = 10.0  # A state's value spans about ten times the gaps between its actions.


class ToricNetwork(eqx.Module):
    """From syndromes `[B, checks]` to action values `[B, 3·qubits]` and logits `[B, qubits, 4]`.

    The logits are of each qubit's true error: I, X, Y or Z. A site holds a vertex, a plaquette and
    two qubits. A block is a gated 2×2 convolution, and their directions alternate.
    """

    architecture: Architecture = eqx.field(static=True)
    embed: _Array
    embed_bias: _Array
    convolve: _Array  # [depth, 4·width, 2·width]
    convolve_bias: _Array
    mix: _Array  # [depth, width, width]
    logits: _Array
    logits_bias: _Array
    advantages: _Array
    pool: _Array
    value_hidden: _Array
    value_hidden_bias: _Array
    value: _Array

    def __init__(self, architecture: Architecture, rng: np.random.Generator) -> None:
        def normal(*shape: int, gain: float = 1.0) -> np.ndarray:
            return (rng.standard_normal(shape) * gain / math.sqrt(shape[-2])).astype(np.float32)

        depth, width = architecture.depth, architecture.width
        self.architecture = architecture
        self.embed = normal(2 + (FEATURES if architecture.belief_rounds else 0), width)
        self.embed_bias = np.zeros(width, np.float32)
        self.convolve = normal(depth, 4 * width, 2 * width)
        self.convolve_bias = np.zeros((depth, 2 * width), np.float32)
        self.mix = normal(depth, width, width, gain=0.3)
        self.logits = normal(width, 8, gain=0.1)
        self.logits_bias = np.array([0, -3, -3, -3] * 2, np.float32)  # Errors are rare.
        self.advantages = normal(width, 6, gain=0.1)
        self.pool = normal(width, width)
        self.value_hidden = normal(width, width)
        self.value_hidden_bias = np.zeros(width, np.float32)
        self.value = normal(width, 1, gain=0.1)

    def __call__(self, syndromes: jax.Array, key: object = None) -> tuple[jax.Array, jax.Array]:
        hidden = self._trunk(syndromes.astype(jnp.float32))
        batch, sites = len(syndromes), self.architecture.distance**2

        def by_qubit(outputs: jax.Array) -> jax.Array:
            by_site = outputs.reshape(sites, batch, 2, -1)
            return by_site.transpose(1, 2, 0, 3).reshape(batch, 2 * sites, -1)

        pooled = jax.nn.relu(hidden @ self.pool).reshape(sites, batch, -1).mean(axis=0)
        value = jax.nn.silu(pooled @ self.value_hidden + self.value_hidden_bias) @ self.value
        values = _VALUE_SCALE * value + by_qubit(hidden @ self.advantages).reshape(batch, -1)
        return values, by_qubit(hidden @ self.logits + self.logits_bias)

    def _trunk(self, syndromes: jax.Array) -> jax.Array:
        """One row for each site and shot, `[sites·B, width]`."""
        d, depth, _, rounds, shares = self.architecture
        inputs = 2 * syndromes.reshape(-1, 2, d * d).transpose(2, 0, 1) - 0.5
        if rounds:
            beliefs = belief_features(lattice_of(d), syndromes, shares, rounds)
            inputs = jnp.concatenate([inputs, beliefs], axis=-1)
        hidden = inputs.reshape(-1, inputs.shape[-1]) @ self.embed + self.embed_bias
        blocks = map(jnp.unstack, (self.convolve, self.convolve_bias, self.mix))
        for index, kernel, bias, mix in zip(range(depth), *blocks, strict=True):
            normed = hidden * jax.lax.rsqrt(jnp.mean(hidden**2, axis=-1, keepdims=True) + 1e-3)
            way = 1 if index % 2 else -1
            signal, gate = jnp.split(convolve(normed, kernel, d, way) + bias, 2, axis=-1)
            hidden = hidden + (signal * jax.nn.relu(gate)) @ mix
        return hidden


def _patches(rows: jax.Array, d: int, way: int) -> jax.Array:
    """Each row of `[sites·B, C]` beside those of the three sites that lie `way` from it."""
    index = np.arange(len(rows), dtype=np.int32).reshape(d, d, -1)
    shifted = [np.roll(index, (-way * down, -way * right), (0, 1)) for down, right in _CORNERS]
    gathered = rows.at[np.stack(shifted, axis=-1).ravel()].get(mode="promise_in_bounds")
    return gathered.reshape(len(rows), -1)


# On a CPU, a gather and one product beat `lax.conv` several times over. The gather's own gradient
# would be a slow scatter, so the backward pass is written out as the convolution the other way.
@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def convolve(rows: jax.Array, kernel: _Array, d: int, way: int) -> jax.Array:
    """A 2×2 convolution round a d×d torus, of `[sites·B, C]` with `[4·C, out]`."""
    return _patches(rows, d, way) @ kernel


def _forward(rows: jax.Array, kernel: jax.Array, d: int, way: int) -> tuple[jax.Array, _Pair]:
    return convolve(rows, kernel, d, way), (rows, kernel)


def _backward(d: int, way: int, saved: _Pair, gradient: jax.Array) -> _Pair:
    rows, kernel = saved
    channels = rows.shape[1]
    patches = _patches(gradient, d, -way)
    turned = kernel.reshape(4, channels, -1).transpose(0, 2, 1).reshape(-1, channels)
    by_kernel = (rows.T @ patches).reshape(channels, 4, -1).transpose(1, 0, 2)
    return patches @ turned, by_kernel.reshape(kernel.shape)


convolve.defvjp(_forward, _backward)
