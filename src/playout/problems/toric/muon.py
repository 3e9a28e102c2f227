"""Muon (Jordan et al., 2024): momentum, with each matrix's step made nearly orthogonal."""

import jax
import jax.numpy as jnp
import optax

_MOMENTUM = 0.9
_GAIN = 5.0  # An orthogonal step has small entries. This lets one rate serve Muon and Adam.


def muon() -> optax.GradientTransformation:
    """The direction of a step: Muon's for stacks of matrices, and Adam's for all other weights."""
    stacks = optax.chain(
        optax.trace(_MOMENTUM, nesterov=True),
        optax.stateless_with_tree_map(lambda step, _: _GAIN * orthogonalize(jnp.asarray(step))),
    )
    return optax.partition(
        {"muon": stacks, "adam": optax.scale_by_adam()},
        lambda weights: jax.tree.map(lambda w: "muon" if w.ndim == 3 else "adam", weights),
    )


def orthogonalize(stack: jax.Array) -> jax.Array:
    """Bring the singular values of each matrix of `[N, rows, columns]` near to 1."""
    if stack.shape[1] > stack.shape[2]:
        return orthogonalize(stack.mT).mT
    stack = stack / (jnp.linalg.norm(stack, axis=(1, 2), keepdims=True) + 1e-12)
    for _ in range(5):  # Newton-Schulz, with Jordan's coefficients.
        gram = stack @ stack.mT
        stack = 3.4445 * stack + (2.0315 * gram @ gram - 4.775 * gram) @ stack
    return stack
