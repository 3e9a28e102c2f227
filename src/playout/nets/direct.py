"""The built-in Q-network's forward pass in Numba, for acting on a few observations.

A call into JAX costs tens of microseconds before any arithmetic, which is several times what a
small network needs. Learning does not use it, and tests check that the two passes agree.
"""

import numba
import numpy as np
from jax.typing import ArrayLike

from playout.nets.heads import QNetwork
from playout.nets.layers import NoisyLinear
from playout.nets.mlp import MLP
from playout.nets.weights import Weights

MAX_MULTIPLICATIONS = 1_500_000
"""Beyond this many in a call, JAX's matrix products are faster."""


class NumbaForward:
    """Expected values without noise, for a `QNetwork` on an `MLP`."""

    def __init__(self, network: QNetwork) -> None:
        torso, head = network.torso, network.head
        assert isinstance(torso, MLP)
        self._categories = torso.categories
        last = head.layer.mean if isinstance(head.layer, NoisyLinear) else head.layer
        shapes = [np.shape(layer.weight) for layer in (*torso.layers, last)]
        self._widths = np.array([shapes[0][0], *(shape[1] for shape in shapes)])
        self._options = (bool(torso.norms), head.dueling, head.quantiles or 1)
        self.multiplications = int(len(self._categories) * self._widths[1])
        self.multiplications += sum(rows * columns for rows, columns in shapes[1:])
        self._names = []
        for depth in range(len(torso.layers)):
            self._names += [f"torso.layers.{depth}.weight", f"torso.layers.{depth}.bias"]
            if torso.norms:
                self._names += [f"torso.norms.{depth}.gain", f"torso.norms.{depth}.bias"]
        prefix = "head.layer" if last is head.layer else "head.layer.mean"
        self._names += [f"{prefix}.weight", f"{prefix}.bias"]

    @staticmethod
    def fits(network: object) -> bool:
        return type(network) is QNetwork and type(network.torso) is MLP

    def pack(self, weights: Weights, scaling: tuple[ArrayLike, ...]) -> np.ndarray:
        """One array of the inputs' mean, deviation and clip, and then the weights in order."""
        columns = [np.broadcast_to(np.asarray(part), len(self._categories)) for part in scaling]
        arrays = [np.asarray(weights[f"network/{name}"]).ravel() for name in self._names]
        return np.concatenate(columns + arrays, dtype=np.float32)

    def greedy(self, packed: np.ndarray, rows: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        layer_norm, dueling, quantiles = self._options
        rows = rows.astype(np.float32, copy=False)
        mask = _NO_MASK if mask is None else mask
        return _greedy(
            packed, rows, mask, self._categories, self._widths, layer_norm, dueling, quantiles
        )


_NO_MASK = np.zeros((0, 0), bool)


@numba.njit(cache=True, fastmath={"contract", "reassoc"}, error_model="numpy")
def _greedy(
    packed: np.ndarray,
    rows: np.ndarray,
    mask: np.ndarray,
    categories: np.ndarray,
    widths: np.ndarray,
    layer_norm: bool,
    dueling: bool,
    quantiles: int,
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

    # A dueling head adds the same to every action, so its advantages alone decide.
    best = np.zeros(count, np.int32)
    for row in range(count):
        top, found = 0.0, False
        for action in range(widths[-1] // quantiles - dueling):
            if len(mask) == 0 or mask[row, action]:
                value = 0.0
                for k in range(quantiles):
                    value += x[row, (action + dueling) * quantiles + k]
                if value > top or not found:
                    best[row], top, found = action, value, True
    return best
