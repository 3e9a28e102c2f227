"""A network as a flat dict of named arrays.

That one form is saved to safetensors, sent between processes and passed to compiled functions,
where it is quicker to dispatch than a tree of modules.
"""

from typing import Any

import equinox as eqx
import jax
import numpy as np

from playout.errors import PlayoutError

Weights = dict[str, Any]
"""Arrays by name. They are JAX's while learning, and NumPy's when read from a file."""


class Skeleton:
    """An Equinox module's structure, apart from its floating-point arrays in `initial`."""

    def __init__(self, module: object, prefix: str = "network/") -> None:
        arrays, self._rest = eqx.partition(module, eqx.is_inexact_array)
        leaves, self._structure = jax.tree_util.tree_flatten_with_path(arrays)
        self.initial: Weights = {
            prefix + jax.tree_util.keystr(path, simple=True, separator="."): leaf
            for path, leaf in leaves
        }

    def fill(self, weights: Weights) -> Any:
        """The module with these weights. Names that are not its own are ignored."""
        arrays = jax.tree.unflatten(self._structure, [weights[name] for name in self.initial])
        return eqx.combine(arrays, self._rest)


def check_shapes(stored: Weights, expected: Weights) -> None:
    """Refuse stored weights that do not fit the network that they are meant for."""
    for name in sorted(stored.keys() | expected.keys()):
        found, wanted = (np.shape(w[name]) if name in w else "absent" for w in (stored, expected))
        if found != wanted:
            raise PlayoutError(
                f"The stored weights do not fit the network: {name} is {found} in the run "
                f"and {wanted} in the network."
            )
