"""Modules that need JAX, each imported when it is first used.

An algorithm's file also holds its settings, and `--help` reads those without waiting for JAX.
"""

import importlib
from typing import TYPE_CHECKING

__all__ = ["jax", "jnp", "losses", "networks", "optax", "optimizers", "pruning", "scaling"]

if TYPE_CHECKING:
    import jax
    import jax.numpy as jnp
    import optax

    from playout.learning import losses, networks, optimizers, pruning, scaling
else:

    class _Module:
        def __init__(self, name: str) -> None:
            self._name = name

        def __getattr__(self, name: str) -> object:
            return getattr(importlib.import_module(self._name), name)

    jax, jnp, optax = map(_Module, ["jax", "jax.numpy", "optax"])
    losses, networks, optimizers, pruning, scaling = (
        _Module(f"playout.learning.{name}")
        for name in ["losses", "networks", "optimizers", "pruning", "scaling"]
    )
