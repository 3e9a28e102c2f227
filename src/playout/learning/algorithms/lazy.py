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

    jax, jnp, optax = map(_Module, ["jax", "jax.numpy", "optax"])
    devices = _Module("playout.nets.devices")
    direct = _Module("playout.nets.direct")
    boltzmann = _Module("playout.learning.boltzmann")
    compiling = _Module("playout.learning.compiling")
    critic_moments = _Module("playout.learning.critic_moments")
    losses = _Module("playout.learning.losses")
    networks = _Module("playout.learning.networks")
    optimizers = _Module("playout.learning.optimizers")
    pruning = _Module("playout.learning.pruning")
    scaling = _Module("playout.learning.scaling")
    states = _Module("playout.learning.state")
