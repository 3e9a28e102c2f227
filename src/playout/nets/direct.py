"""The built-in networks' forward pass in Numba, for acting on a few observations.

A call into JAX costs tens of microseconds before any arithmetic, which is several times what a
small network needs. Learning does not use it, and tests check that the two passes agree.
"""

from collections.abc import Callable
from typing import Self

import numba
import numpy as np
from jax.typing import ArrayLike

from playout.nets.actor_critic import ActorCriticNetwork
from playout.nets.heads import QNetwork
from playout.nets.layers import Linear, NoisyLinear
from playout.nets.mlp import MLP
from playout.nets.weights import Weights

MAX_MULTIPLICATIONS = 1_500_000
"""Beyond this many in a call, JAX's matrix products are faster."""


Scaling = Callable[[Weights], tuple[ArrayLike, ...]]
"""From weights to the inputs' mean, deviation and clip."""


class NumbaForward:
    """An `MLP` and a linear layer after it, without noise. `names` are theirs among the weights."""

    def __init__(
        self,
        torso: MLP,
        last: Linear,
        names: tuple[str, str],
        scaling: Scaling,
        dueling: bool = False,
        quantiles: int = 1,
        options: tuple[int, ...] | None = None,
    ) -> None:
        shapes = [np.shape(layer.weight) for layer in (*torso.layers, last)]
        widths = np.array([shapes[0][0], *(shape[1] for shape in shapes)])
        self._shape = torso.categories, widths, bool(torso.norms)
        self._scaling, self._dueling, self._quantiles = scaling, dueling, quantiles
        self._single = options is None
        self._options = np.array(options or [widths[-1] // quantiles - dueling])
        self._multiplications = int(len(torso.categories) * widths[1])
        self._multiplications += sum(rows * columns for rows, columns in shapes[1:])
        self._names = []
        for depth in range(len(torso.layers)):
            self._names += [f"{names[0]}.layers.{depth}.{part}" for part in ("weight", "bias")]
            if torso.norms:
                self._names += [f"{names[0]}.norms.{depth}.{part}" for part in ("gain", "bias")]
        self._names += [f"{names[1]}.weight", f"{names[1]}.bias"]
        self._packed: tuple[Weights | None, np.ndarray] = (None, np.empty(0))

    @classmethod
    def of(cls, network: object, scaling: Scaling) -> Self | None:
        """For a Q-network or an actor that has no encoder."""
        if type(network) is ActorCriticNetwork and network.encoder is None:
            actor = network.actor
            return cls(actor.torso, actor.head, ("actor.torso", "actor.head"), scaling)
        if type(network) is not QNetwork or type(network.torso) is not MLP:
            return None
        last, name = network.head.layer, "head.layer"
        if isinstance(last, NoisyLinear):
            last, name = last.mean, "head.layer.mean"
        head = network.head.dueling, network.head.quantiles or 1
        return cls(network.torso, last, ("torso", name), scaling, *head, network.options)

    def suits(self, rows: np.ndarray) -> bool:
        return len(rows) * self._multiplications <= MAX_MULTIPLICATIONS

    def outputs(self, weights: Weights, rows: np.ndarray) -> np.ndarray:
        """Those of the last layer. New weights must come in a new dict."""
        return _forward(self._pack(weights), rows.astype(np.float32, copy=False), *self._shape)

    def greedy(self, weights: Weights, rows: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        """The legal action of highest expected value."""
        values, mask = self.outputs(weights, rows), _NO_MASK if mask is None else mask
        best = _best(values, mask, self._options, self._dueling, self._quantiles)
        return best.ravel() if self._single else best

    def _pack(self, weights: Weights) -> np.ndarray:
        """One array of the inputs' mean, deviation and clip, and then the weights in order."""
        known, packed = self._packed
        if known is not weights:
            width = len(self._shape[0])
            columns = [np.broadcast_to(np.asarray(part), width) for part in self._scaling(weights)]
            arrays = [np.asarray(weights[f"network/{name}"]).ravel() for name in self._names]
            packed = np.concatenate(columns + arrays, dtype=np.float32)
            self._packed = weights, packed
        return packed


_NO_MASK = np.zeros((0, 0), bool)


def best_options(values: np.ndarray, mask: np.ndarray | None, options: ArrayLike) -> np.ndarray:
    """The legal option `[B, K]` of highest value in each dimension of an action."""
    return _best(values, _NO_MASK if mask is None else mask, np.asarray(options), False, 1)


@numba.njit(cache=True, fastmath={"contract", "reassoc"}, error_model="numpy")
def _forward(
    packed: np.ndarray,
    rows: np.ndarray,
    categories: np.ndarray,
    widths: np.ndarray,
    layer_norm: bool,
) -> np.ndarray:
    count, columns = rows.shape
    x = np.zeros((count, widths[0]), np.float32)
    for row in range(count):
        i = 0
        for c in range(columns):
            if categories[c]:
                x[row, i + int(rows[row, c])] = 1
            else:
                value, clip = (
                    (rows[row, c] - packed[c]) / packed[columns + c],
                    packed[2 * columns + c],
                )
                x[row, i] = min(max(value, -clip), clip)
            i += max(categories[c], 1)

    at = 3 * columns
    for depth in range(1, len(widths)):
        inputs, outputs = widths[depth - 1], widths[depth]
        weight = packed[at : at + inputs * outputs].reshape(inputs, outputs)
        bias = packed[at + inputs * outputs :]
        at += (inputs + 1) * outputs
        y = np.empty((count, outputs), np.float32)
        for row in range(count):
            for j in range(outputs):
                y[row, j] = bias[j]
            for i in range(inputs):
                amount = x[row, i]
                if amount != 0:  # As are about half after a ReLU, and most of a one-hot input.
                    for j in range(outputs):
                        y[row, j] += amount * weight[i, j]
        x = y
        if depth == len(widths) - 1:
            break
        if layer_norm:
            gain, shift = packed[at:], packed[at + outputs :]
            at += 2 * outputs
            for row in range(count):
                mean = variance = np.float32(0)
                for j in range(outputs):
                    mean += x[row, j]
                mean /= np.float32(outputs)
                for j in range(outputs):
                    variance += (x[row, j] - mean) * (x[row, j] - mean)
                scale = np.float32(1 / np.sqrt(variance / outputs + 1e-5))
                for j in range(outputs):
                    x[row, j] = (x[row, j] - mean) * scale * gain[j] + shift[j]
        for row in range(count):
            for j in range(outputs):
                x[row, j] = max(x[row, j], np.float32(0))
    return x


@numba.njit(cache=True, fastmath={"contract", "reassoc"}, error_model="numpy")
def _best(
    x: np.ndarray, mask: np.ndarray, options: np.ndarray, dueling: bool, quantiles: int
) -> np.ndarray:
    """A dueling head adds the same to every action, so its advantages alone decide."""
    best = np.zeros((len(x), len(options)), np.int32)
    for row in range(len(x)):
        first = 0
        for dimension in range(len(options)):
            top, found = 0.0, False
            for option in range(options[dimension]):
                if len(mask) == 0 or mask[row, first + option]:
                    value = 0.0
                    for k in range(quantiles):
                        value += x[row, (first + option + dueling) * quantiles + k]
                    if value > top or not found:
                        best[row, dimension], top, found = option, value, True
            first += options[dimension]
    return best
