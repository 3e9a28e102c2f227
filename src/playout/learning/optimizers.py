"""Optimisers, apart from their learning rates, which arrive as data."""

from collections.abc import Collection, Mapping

import jax
import jax.numpy as jnp
import numpy as np
import optax

from playout.learning.config import OptimizerConfig
from playout.learning.muon import muon
from playout.nets.weights import Weights


def direction(config: OptimizerConfig) -> optax.GradientTransformation:
    """The optimiser without its learning rate, which `descend` multiplies in."""
    if config.optimizer == "adam":
        return optax.scale_by_adam()
    if config.optimizer == "muon":
        return muon()
    if config.optimizer == "rmsprop":
        return optax.scale_by_rms(decay=0.99, eps=1e-8, eps_in_sqrt=False, bias_correction=True)
    return optax.identity()


def clipped(optimizer: optax.GradientTransformation, limit: float) -> optax.GradientTransformation:
    """The optimiser on gradients whose norm is at most `limit`, or as it is for a limit of 0.

    One factor fuses into the optimiser's own pass, where Optax's clipping takes a pass of its own.
    """

    def clip(gradients: Weights, _weights: object) -> Weights:
        factor = limit / jnp.maximum(optax.tree.norm(gradients), limit)
        return jax.tree.map(lambda gradient: gradient * factor, gradients)

    return optax.chain(optax.stateless(clip), optimizer) if limit else optimizer


def first_moments(optimizer: optax.GradientTransformation, weights: Weights) -> optax.OptState:
    """`optimizer.init`, for one whose state starts at 0. It compiles nothing."""
    shapes = jax.eval_shape(optimizer.init, weights)
    return jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), shapes)


def descend(
    optimizer: optax.GradientTransformation,
    weights: Weights,
    moments: optax.OptState,
    gradients: Weights,
    rate: jax.Array | float,
    sparse: Collection[str] = (),
    pace: Mapping[str, jax.Array | float] | None = None,
) -> tuple[Weights, optax.OptState]:
    """One step of an optimiser that `direction` made: the new weights, and its new state.

    In the arrays named in `sparse`, a pruned weight stays at zero. `pace` multiplies the rate of
    the arrays that it names.
    """
    step, moments = optimizer.update(gradients, moments, weights)
    step |= {name: step[name] * factor for name, factor in (pace or {}).items() if name in step}
    moved = {name: value - rate * step[name] for name, value in weights.items()}
    kept = {n: jnp.where(weights[n] == 0, 0.0, moved[n]) for n in sparse if n in moved}
    return moved | kept, moments
