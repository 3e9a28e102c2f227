"""Modules that need JAX, each imported when it is first used.

An algorithm's file also holds its settings, and `--help` reads those without waiting for JAX.
"""

import importlib
from typing import TYPE_CHECKING

__all__ = [
    "boltzmann",
    "compiling",
    "critic_moments",
    "devices",
    "direct",
    "jax",
    "jnp",
    "losses",
    "networks",
    "optax",
    "optimizers",
    "pruning",
    "scaling",
    "states",
]

if TYPE_CHECKING:
    import jax
    import jax.numpy as jnp
    import optax

    from playout.learning import (
        boltzmann,
        compiling,
        critic_moments,
        losses,
        networks,
        optimizers,
        pruning,
        scaling,
    )
    from playout.learning import state as states
    from playout.nets import devices, direct
else:

    class _Module:
        def __init__(self, name: str) -> None:
            self._name = name

        def __getattr__(self, name: str) -> object:
            value = getattr(importlib.import_module(self._name), name)
            setattr(self, name, value)  # So that the next use does not come here.
            return value

    jax, jnp, optax, direct = map(_Module, ["jax", "jax.numpy", "optax", "playout.nets.direct"])
    boltzmann = _Module("playout.learning.boltzmann")
    critic_moments, devices = map(
        _Module, ["playout.learning.critic_moments", "playout.nets.devices"]
    )
    compiling, losses, networks, optimizers, pruning, scaling, states = (
        _Module(f"playout.learning.{name}")
        for name in ["compiling", "losses", "networks", "optimizers", "pruning", "scaling", "state"]
    )
