"""Losses and targets, as pure functions of arrays. Each loss gives one value per sample."""

from typing import Any

import jax
import jax.numpy as jnp


def huber(error: jax.Array, delta: float) -> jax.Array:
    """Half the square up to `delta`, and linear beyond."""
    size = jnp.abs(error)
    return jnp.where(size <= delta, 0.5 * error * error, delta * (size - 0.5 * delta))


def quantile_huber(quantiles: jax.Array, targets: jax.Array, delta: float) -> jax.Array:
    """The loss of QR-DQN (Dabney et al., 2018), from `[B, N]` and `[B, M]` to `[B]`.

    It sums over the N predicted quantiles, at the midpoints (i + ½)/N, and averages over targets.
    """
    count = quantiles.shape[1]
    levels = (jnp.arange(count, dtype=quantiles.dtype) + 0.5) / count
    error = targets[:, :, None] - quantiles[:, None, :]
    tilt = jnp.where(error < 0, 1.0 - levels, levels)
    return (tilt * huber(error, delta)).sum(axis=(1, 2)) / (delta * targets.shape[1])


def imitation(values: jax.Array, _extra: Any, batch: dict[str, Any]) -> jax.Array:
    """The cross-entropy of each action under a softmax of the legal values, times its weight.

    It is the conservative term of CQL (Kumar et al., 2020). Unlike DQfD's margin, it settles on
    the commoner action where a planner has taken either.
    """
    q = expected(values)
    if "imitation" not in batch:  # An actor's own steps.
        return jnp.zeros(len(q))
    spread = jax.nn.logsumexp(q, axis=1, where=batch.get("mask"))
    return batch["imitation"] * (spread - select(q, batch["action"]))


def expected(values: jax.Array) -> jax.Array:
    """Action values `[B, A]`, from themselves or from quantiles `[B, A, N]`."""
    return values.mean(axis=2) if values.ndim == 3 else values


def best_action(values: jax.Array, mask: jax.Array | None) -> jax.Array:
    """The legal action of highest expected value, `[B]`. With none legal, it is action 0."""
    q = expected(values)
    return jnp.argmax(q if mask is None else jnp.where(mask, q, -jnp.inf), axis=1)


def select(values: jax.Array, actions: jax.Array) -> jax.Array:
    """Each row's value `[B]`, or quantiles `[B, N]`, at its action."""
    chosen = actions[:, None] == jnp.arange(values.shape[1])  # Its gradient needs no scatter.
    return jnp.where(chosen[..., None] if values.ndim == 3 else chosen, values, 0.0).sum(axis=1)


def bootstrap(choosing: jax.Array, valuing: jax.Array, mask: jax.Array | None) -> jax.Array:
    """`valuing` at the legal action that `choosing` prefers, or 0 where none is legal.

    Double Q-learning (van Hasselt, Guez and Silver, 2016) chooses with the online network.
    """
    value = select(valuing, best_action(choosing, mask))
    if mask is None:
        return value
    return jnp.where(mask.any(axis=1, keepdims=value.ndim == 2), value, 0.0)
