"""A multilayer perceptron over rows of encoded observations."""

import itertools
from collections.abc import Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from playout.nets.layers import LayerNorm, Linear

_LOOK_UP_FROM = 32  # Inputs per column.


class MLP(eqx.Module):
    """`[B, columns]` to `[B, width]` features, with a ReLU after each layer, or a SiLU if `smooth`.

    `categories[i]` is the number of values of column i if it holds an index, and otherwise 0.
    Indices are made one-hot.
    """

    layers: list[Linear]
    norms: list[LayerNorm]
    runs: tuple[tuple[int, int], ...] = eqx.field(static=True)  # (categories, columns in a row)
    width: int = eqx.field(static=True)
    smooth: bool = eqx.field(static=True)

    def __init__(
        self,
        categories: Sequence[int],
        hidden: Sequence[int],
        layer_norm: bool,
        rng: np.random.Generator,
        smooth: bool = False,
    ) -> None:
        self.runs = tuple((n, len(list(run))) for n, run in itertools.groupby(categories))
        widths = [sum(max(n, 1) for n in categories), *hidden]
        self.layers = [
            Linear(inputs, outputs, rng) for inputs, outputs in itertools.pairwise(widths)
        ]
        self.norms = [LayerNorm(width) for width in hidden] if layer_norm else []
        self.width, self.smooth = widths[-1], smooth

    @property
    def categories(self) -> np.ndarray:
        return np.repeat([n for n, _ in self.runs], [count for _, count in self.runs])

    def __call__(self, rows: jax.Array) -> jax.Array:
        x = rows
        for depth, (layer, norm) in enumerate(itertools.zip_longest(self.layers, self.norms)):
            x = self._first(rows) if depth == 0 else layer(x)
            x = x if norm is None else norm(x)
            x = jax.nn.silu(x) if self.smooth else jnp.where(x > 0, x, 0.0)
        return x if self.layers else self._inputs(rows)

    def _first(self, rows: jax.Array) -> jax.Array:
        """The first layer. Where one-hot inputs are nearly all zeros, it looks weights up."""
        layer, sizes = self.layers[0], self.categories
        if sizes.mean() < _LOOK_UP_FROM:
            return layer(self._inputs(rows))
        widths = np.maximum(sizes, 1)
        index = np.cumsum(widths) - widths + jnp.where(sizes > 0, rows, 0).astype(jnp.int32)
        amount = jnp.where(sizes > 0, 1.0, rows)
        return (jnp.asarray(layer.weight)[index] * amount[..., None]).sum(axis=1) + layer.bias

    def _inputs(self, rows: jax.Array) -> jax.Array:
        pieces, start = [], 0
        for n, count in self.runs:
            piece = rows[:, start : start + count]
            if n:
                piece = (piece[..., None].astype(jnp.int32) == jnp.arange(n)).reshape(len(rows), -1)
            pieces.append(piece.astype(jnp.float32))
            start += count
        return jnp.concatenate(pieces, axis=1)
