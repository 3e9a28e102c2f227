"""The built-in networks' forward pass in Numba, for acting on a few observations.

A call into JAX costs tens of microseconds before any arithmetic, which is several times what a
small network needs. Learning does not use it, and tests check that the two passes agree.
"""

import itertools
import math
from collections.abc import Callable
from typing import Self

import numpy as np
from jax.typing import ArrayLike

from playout.kernels import kernel
from playout.nets.actor_critic import ActorCriticNetwork
from playout.nets.devices import fetch
from playout.nets.heads import QNetwork
from playout.nets.layers import Linear, NoisyLinear
from playout.nets.mlp import MLP
from playout.nets.weights import Weights

MAX_MULTIPLICATIONS = 1_500_000
"""Beyond this many in a call, JAX's matrix products are faster."""

_LOWEST = np.finfo(np.float32).min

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
        self._options, self._outputs = options, int(widths[-1])
        self._x, self._y = np.empty((2, widths.max()), np.float32)  # The kernel holds the GIL.
        self._multiplications = int(len(torso.categories) * widths[1])
        self._multiplications += sum(rows * columns for rows, columns in shapes[1:])
        self._names = []
        for depth in range(len(torso.layers)):
            self._names += [f"{names[0]}.layers.{depth}.{part}" for part in ("weight", "bias")]
            if torso.norms:
                self._names += [f"{names[0]}.norms.{depth}.{part}" for part in ("gain", "bias")]
        self._names += [f"{names[1]}.weight", f"{names[1]}.bias"]
        self._names = [f"network/{name}" for name in self._names]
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
        outputs = np.empty((len(rows), self._outputs), np.float32)
        rows = np.ascontiguousarray(rows, np.float32)
        _forward(self._pack(weights), rows, *self._shape, self._x, self._y, outputs)
        return outputs

    def greedy(self, weights: Weights, rows: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        """The legal action of highest expected value."""
        values = self.outputs(weights, rows)
        if self._quantiles > 1:
            values = values.reshape(len(rows), -1, self._quantiles).sum(axis=2, dtype=np.float64)
        if self._dueling:  # It adds the same to every action, so the advantages alone decide.
            values = values[:, 1:]
        if self._options:
            return best_options(values, mask, self._options)
        return _legal(values, mask).argmax(axis=1).astype(np.int32)

    def _pack(self, weights: Weights) -> np.ndarray:
        """One array of the inputs' mean, deviation and clip, and then the weights in order."""
        known, packed = self._packed
        if known is not weights:
            width = len(self._shape[0])
            columns = [np.full(width, part) for part in self._scaling(weights)]
            arrays = [array.ravel() for array in fetch([weights[name] for name in self._names])]
            packed = np.concatenate(columns + arrays, dtype=np.float32)
            self._packed = weights, packed
        return packed


def best_options(
    values: np.ndarray, mask: np.ndarray | None, options: tuple[int, ...]
) -> np.ndarray:
    """The legal option `[B, K]` of highest value in each dimension of an action."""
    values, pieces, start = _legal(values, mask), [], 0
    for n, run in itertools.groupby(options):
        count = len(list(run))
        pieces.append(values[:, start : start + n * count].reshape(-1, count, n).argmax(axis=2))
        start += n * count
    return np.concatenate(pieces, axis=1, dtype=np.int32)


def _legal(values: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """The values, with every illegal option's below every legal one's."""
    if mask is None:
        return values
    return np.where(mask, np.maximum(values[:, : mask.shape[1]], _LOWEST), -np.inf)


# Every first run compiles this. It allocates nothing and calls nothing, which makes that quick.
@kernel(fastmath={"contract", "reassoc"}, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)
def _forward(
    packed: np.ndarray,
    rows: np.ndarray,
    categories: np.ndarray,
    widths: np.ndarray,
    layer_norm: bool,
    x: np.ndarray,
    y: np.ndarray,
    outputs: np.ndarray,
) -> None:
    """Fills `outputs`. `x` and `y` are room for one row's values before and after a layer."""
    count, columns = rows.shape
    zero, last = np.float32(0), widths.size - 1
    for row in range(count):
        i = 0
        for c in range(columns):
            if categories[c]:
                for j in range(categories[c]):
                    x[i + j] = j == rows[row, c]
                i += categories[c]
            else:
                value = (rows[row, c] - packed[c]) / packed[columns + c]
                clip = packed[2 * columns + c]
                x[i] = clip if value > clip else -clip if value < -clip else value
                i += 1
        at = 3 * columns
        for depth in range(1, last + 1):
            inputs, width = widths[depth - 1], widths[depth]
            bias = packed[at + inputs * width :]
            for j in range(width):
                y[j] = bias[j]
            for i in range(inputs):
                amount = x[i]
                if amount != 0:  # As are about half after a ReLU, and most of a one-hot input.
                    weight = packed[at + i * width :]
                    for j in range(width):
                        y[j] += amount * weight[j]
            at += (inputs + 1) * width
            if layer_norm and depth < last:
                gain, shift = packed[at:], packed[at + width :]
                at += 2 * width
                mean = variance = zero
                for j in range(width):
                    mean += y[j]
                mean /= np.float32(width)
                for j in range(width):
                    variance += (y[j] - mean) * (y[j] - mean)
                scale = np.float32(1 / math.sqrt(variance / width + 1e-5))
                for j in range(width):
                    y[j] = (y[j] - mean) * scale * gain[j] + shift[j]
            for j in range(width):
                x[j] = zero if y[j] < 0 else y[j]
        for j in range(widths[last]):
            outputs[row, j] = y[j]
