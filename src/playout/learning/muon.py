"""Muon (Jordan et al., 2024): momentum, with each matrix's step made nearly orthogonal."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax

_MOMENTUM = 0.9
_MOST_INPUTS = 2048
_GAIN = 5.0  # An orthogonal step has small entries. This lets one rate serve Muon and Adam.


def is_hidden_matrix(name: str, weight: jax.Array) -> bool:
    """Whether these are the weights of an MLP's hidden layer, and not too many for Muon."""
    return weight.ndim == 2 and ".layers." in name and len(weight) <= _MOST_INPUTS


def muon(
    chosen: Callable[[str, jax.Array], bool] = is_hidden_matrix,
) -> optax.GradientTransformation:
    """The direction of a step: Muon's for the `chosen` matrices or stacks, Adam's for the rest."""
    stacks = optax.chain(
        optax.trace(_MOMENTUM, nesterov=True),
        optax.stateless_with_tree_map(lambda step, _: _GAIN * orthogonalize(jnp.asarray(step))),
    )
    return optax.partition(
        {"muon": stacks, "adam": optax.scale_by_adam()},
        lambda weights: {n: "muon" if chosen(n, w) else "adam" for n, w in weights.items()},
    )


def orthogonalize(stack: jax.Array) -> jax.Array:
    """Bring the singular values of each matrix of `[..., rows, columns]` near to 1."""
    if stack.shape[-2] > stack.shape[-1]:
        return orthogonalize(stack.mT).mT
    stack = stack / (jnp.linalg.norm(stack, axis=(-2, -1), keepdims=True) + 1e-12)
    for _ in range(5):  # Newton-Schulz, with Jordan's coefficients.
        gram = stack @ stack.mT
        stack = 3.4445 * stack + (2.0315 * gram @ gram - 4.775 * gram) @ stack
    return stack
