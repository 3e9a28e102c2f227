"""A coached policy's network, as pure functions of weights and a batch."""

import itertools
import math
from collections.abc import Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from playout.envs.actions import ActionCodec
from playout.envs.spaces import Spec, codec_of
from playout.learning.coach.autoencoder import Decoder, Encoder
from playout.learning.coach.shapes import checked_size, code_width, input_shape, rest_action, shrink
from playout.learning.networks import build_network, function_of
from playout.learning.scaling import observation_scaling, scale_observations
from playout.nets.devices import Acting
from playout.nets.layers import Linear
from playout.nets.mlp import MLP
from playout.nets.runtime import cache_compilations
from playout.nets.weights import Skeleton, Weights

HEAD, ENCODER, DECODER = "network/head.", "network/encoder.", "network/decoder."
BASE = "base/"
"""The prefix of a trained policy's weights, in a run that started from one."""


class Head(eqx.Module):
    """`[B, columns]` to `[B, dimensions]` through tanh layers. At first it gives zeros."""

    inputs: MLP  # With no layers, it only makes indices one-hot.
    layers: list[Linear]
    out: Linear

    def __init__(
        self,
        categories: Sequence[int],
        hidden: Sequence[int],
        dimensions: int,
        rng: np.random.Generator,
    ) -> None:
        self.inputs = MLP(categories, (), False, rng)
        widths = [self.inputs.width, *hidden]
        self.layers = [_unit_gain(Linear(a, b, rng)) for a, b in itertools.pairwise(widths)]
        self.out = jax.tree.map(np.zeros_like, Linear(widths[-1], dimensions, rng))

    def __call__(self, rows: jax.Array) -> jax.Array:
        x = self.inputs(rows)
        for layer in self.layers:
            x = jnp.tanh(layer(x))
        return self.out(x)


def _unit_gain(layer: Linear) -> Linear:
    return eqx.tree_at(lambda old: old.weight, layer, np.float32(3**0.5) * layer.weight)


class CoachedNetwork(eqx.Module):
    head: Head
    encoder: Encoder | None
    decoder: Decoder | None


class CoachedFunction:
    """The `Function` of a coached policy. `best` is its whole forward pass.

    An action is a `start` plus the head's output. The start is the action nearest to zero, or the
    action of a trained policy, whose weights are frozen.
    """

    def __init__(self, spec: Spec, rng: np.random.Generator) -> None:
        cache_compilations()
        network = spec["network"]
        self._spec, self._picture = spec, network["picture"]
        self.input_shape = input_shape(spec)
        self.dimensions = ActionCodec(spec["action"]).size
        encoder = decoder = None
        if self._picture is None:
            categories = codec_of(spec).categories.tolist()
        else:
            encoder = Encoder(self.input_shape[2], self._picture["channels"], rng)
            decoder = Decoder(self.input_shape[2], self._picture["channels"], rng)
            categories = [0] * code_width(self._picture)
        head = Head(categories, network["hidden"], self.dimensions, rng)
        self.skeleton = Skeleton(CoachedNetwork(head, encoder, decoder))
        base = network["base"]
        self._base = None if base is None else function_of(build_network(base, rng))
        self._greedy = Acting(self.best, checked_size(spec, 1))

    def best(self, weights: Weights, observations: jax.Array, mask: object = None) -> jax.Array:
        """From encoded observations `[B, width]` to actions `[B, dimensions]` from −1 to 1."""
        return jnp.clip(self.outputs(weights, *self.prepare(weights, observations)), -1.0, 1.0)

    def greedy(self, weights: Weights, observations: np.ndarray, mask: object = None) -> np.ndarray:
        return np.asarray(self._greedy(weights, observations))

    def prepare(self, weights: Weights, observations: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The inputs `[B, *input_shape]` and the starts. Learning changes neither."""
        if self._base is None:
            shape = (observations.shape[0], self.dimensions)
            starts = jnp.broadcast_to(rest_action(self._spec["action"]), shape)
        else:
            own = {name[len(BASE) :]: w for name, w in weights.items() if name.startswith(BASE)}
            starts = self._base.best(own, observations)
        # Only a trained policy reads a stack of frames.
        newest = observations[:, -1] if observations.ndim == 3 else observations
        inputs = newest.astype(jnp.float32)
        return inputs if self._picture is None else shrink(self._spec, inputs), starts

    def outputs(self, weights: Weights, inputs: jax.Array, starts: jax.Array) -> jax.Array:
        """The actions before they are clipped."""
        network = self.skeleton.fill(weights)
        x = _scaled(weights, inputs)
        if network.encoder is not None:
            x = network.encoder(x).reshape(-1, code_width(self._picture))
        return starts + network.head(x)

    def reconstruct(self, weights: Weights, pictures: jax.Array) -> jax.Array:
        network = self.skeleton.fill(weights)
        decoded = network.decoder(network.encoder(_scaled(weights, pictures)))
        mean, deviation, _ = observation_scaling(weights)
        return (mean + deviation * decoded.reshape(len(pictures), -1)).reshape(pictures.shape)


def _scaled(weights: Weights, inputs: jax.Array) -> jax.Array:
    rows = inputs.reshape(-1, math.prod(inputs.shape[1:]))
    return scale_observations(weights, rows).reshape(-1, *inputs.shape[1:])
