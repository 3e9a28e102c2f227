"""Optimisers, apart from their learning rates, which arrive as data."""

from collections.abc import Collection
from typing import Any

import jax
import jax.numpy as jnp
import optax

from playout.learning.config import OptimizerConfig
from playout.nets.weights import Weights


def direction(config: OptimizerConfig) -> optax.GradientTransformation:
    """The optimiser without its learning rate, which `stepped` multiplies in."""
    if config.optimizer == "adam":
        return optax.scale_by_adam()
    if config.optimizer == "rmsprop":
        return optax.scale_by_rms(decay=0.99, eps=1e-8, eps_in_sqrt=False, bias_correction=True)
    return optax.identity()


def clipped(optimizer: optax.GradientTransformation, limit: float) -> optax.GradientTransformation:
    """The optimiser on gradients whose norm is at most `limit`, or as it is for a limit of 0.

    One factor fuses into the optimiser's own pass, where Optax's clipping takes a pass of its own.
    """

    def clip(gradients: Any, _weights: Any) -> Any:
        factor = limit / jnp.maximum(optax.tree.norm(gradients), limit)
        return jax.tree.map(lambda gradient: gradient * factor, gradients)

    return optax.chain(optax.stateless(clip), optimizer) if limit else optimizer


def stepped(network: Weights, step: Weights, rate: Any, sparse: Collection[str] = ()) -> Weights:
    """The weights after a step. In the arrays named in `sparse`, a pruned weight stays at zero."""
    moved = {name: value - rate * step[name] for name, value in network.items()}
    return moved | {
        name: jnp.where(network[name] == 0, 0.0, moved[name]) for name in sparse if name in moved
    }
