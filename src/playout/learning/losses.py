"""Losses and targets, as pure functions of arrays. Each loss gives one value per sample."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

Options = tuple[int, ...] | None
"""How many options each dimension of an action has, or None for a Discrete action.

Values and masks `[B, A]` then hold every dimension's options end to end, and actions are `[B, K]`.
An action's value is the mean of its options' values (Seyde et al., 2023).
"""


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


def imitation(
    values: jax.Array, _extra: Any, batch: dict[str, Any], options: Options = None
) -> jax.Array:
    """The cross-entropy of each action under a softmax of the legal values, times its weight.

    It is the conservative term of CQL (Kumar et al., 2020). Unlike DQfD's margin, it settles on
    the commoner action where a planner has taken either.
    """
    q = expected(values)
    if "imitation" not in batch:  # An actor's own steps.
        return jnp.zeros(len(q))
    if options:
        chances = log_chances(q, batch.get("mask"), options)
        return -batch["imitation"] * select(chances, batch["action"], options)
    spread = jax.nn.logsumexp(q, axis=1, where=batch.get("mask"))
    return batch["imitation"] * (spread - select(q, batch["action"]))


def expected(values: jax.Array) -> jax.Array:
    """Action values `[B, A]`, from themselves or from quantiles `[B, A, N]`."""
    return values.mean(axis=2) if values.ndim == 3 else values


def branches(values: jax.Array, options: tuple[int, ...]) -> list[jax.Array]:
    """`[B, A]` as `[B, dimensions, n]`, for each run of dimensions with the same `n` options."""
    pieces, start = [], 0
    for n, run in itertools.groupby(options):
        stop = start + n * len(list(run))
        pieces.append(values[:, start:stop].reshape(len(values), -1, n))
        start = stop
    return pieces


def joined(pieces: list[jax.Array]) -> jax.Array:
    """The inverse of `branches`."""
    return jnp.concatenate([piece.reshape(len(piece), -1) for piece in pieces], axis=1)


def log_chances(logits: jax.Array, mask: jax.Array | None, options: tuple[int, ...]) -> jax.Array:
    """Each dimension's log-softmax over its legal options. Those of illegal ones stay finite."""
    logits = logits if mask is None else jnp.where(mask, logits, -1e30)
    return joined([jax.nn.log_softmax(piece) for piece in branches(logits, options)])


def option_values(q: jax.Array, options: tuple[int, ...]) -> jax.Array:
    """The value `[B, A]` of the action that takes each option, and the best in other dimensions."""
    pieces = branches(q, options)
    tops = [piece.max(axis=2, keepdims=True) for piece in pieces]
    regret = joined([top - piece for top, piece in zip(tops, pieces, strict=True)])
    return joined(tops).mean(axis=1, keepdims=True) - regret / len(options)


def best_action(values: jax.Array, mask: jax.Array | None, options: Options = None) -> jax.Array:
    """The legal action of highest expected value, `[B]`. With none legal, it is action 0."""
    q = expected(values)
    q = q if mask is None else jnp.where(mask, q, -jnp.inf)
    if options:
        return joined([jnp.argmax(piece, axis=2) for piece in branches(q, options)])
    return jnp.argmax(q, axis=1)


def select(values: jax.Array, actions: jax.Array, options: Options = None) -> jax.Array:
    """Each row's value `[B]`, or quantiles `[B, N]`, at its action."""
    if options:
        dimension = np.repeat(np.arange(len(options)), options)
        chosen = actions[:, dimension] == np.concatenate([np.arange(n) for n in options])
        values = values / len(options)
    else:
        chosen = actions[:, None] == jnp.arange(values.shape[1])  # Its gradient needs no scatter.
    return jnp.where(chosen[..., None] if values.ndim == 3 else chosen, values, 0.0).sum(axis=1)


def bootstrap(
    choosing: jax.Array, valuing: jax.Array, mask: jax.Array | None, options: Options = None
) -> jax.Array:
    """`valuing` at the legal action that `choosing` prefers, or 0 where none is legal.

    Double Q-learning (van Hasselt, Guez and Silver, 2016) chooses with the online network.
    """
    value = select(valuing, best_action(choosing, mask, options), options)
    if mask is None:
        return value
    open_ = joined([piece.any(axis=2) for piece in branches(mask, options or mask.shape[1:])])
    return jnp.where(open_.all(axis=1, keepdims=value.ndim == 2), value, 0.0)
