"""The two ways to learn from a correction: as a label to match, or as a sign to agree with."""

import jax
import jax.numpy as jnp
import numpy as np

_WRONG = 0.1  # The share of signs that are taken to be mistakes.
_BLUR = 0.1  # A teacher's signs are taken to be unsure within this of the action wanted, or e.
_REACH = 2.0  # In units of e: a correction stops pulling once the action has moved this far.


def label_loss(outputs: jax.Array, labels: jax.Array) -> jax.Array:
    """The mean over rows of the squared error. An output past a label at a bound has none."""
    past = (jnp.abs(labels) >= 1) & (outputs * labels > 1)
    return jnp.square(jnp.where(past, 0.0, outputs - labels)).sum(axis=1).mean()


def sign_losses(
    outputs: jax.Array, actions: jax.Array, signs: jax.Array, e: np.ndarray
) -> jax.Array:
    """For each row, minus the log chance of its `signs`, if the teacher wants `outputs`.

    A teacher says "more" to one of the `actions` with the chance sigmoid((output − action) / blur),
    apart from mistakes. So a correction that the policy has since followed never pulls it back,
    and one that it has left far behind on the wrong side counts as a mistake. The loss is scaled
    so that a new correction has the gradient of `label_loss`. All arrays are `[B, D]`, but for `e`.
    """
    # Past a bound the action is the bound, and the gradient can only lead back.
    inward = jnp.where(outputs * signs < 1, outputs - jax.lax.stop_gradient(outputs), 0.0)
    wanted = jax.lax.stop_gradient(jnp.clip(outputs, -1, 1)) + inward
    blur = np.clip(e, 1e-6, _BLUR)
    agreement = jax.nn.sigmoid(jnp.minimum(signs * (wanted - actions), _REACH * e) / blur)
    surprise = -jnp.log(_WRONG + (1 - 2 * _WRONG) * agreement) * jnp.abs(signs)
    return (4 * e * blur / (1 - 2 * _WRONG) * surprise).sum(axis=1)
