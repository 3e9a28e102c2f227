"""A term of the user's own, added to the loss of the network that acts."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from playout.envs.spaces import Spec
from playout.errors import PlayoutError
from playout.learning.actor_function import ActorFunction
from playout.learning.agent import Batch
from playout.learning.qfunction import QFunction
from playout.nets.weights import Weights

OwnLoss = Callable[[Callable[[jax.Array], jax.Array], dict[str, jax.Array]], jax.Array]
"""From the network, as a function of observations, and a batch, to a loss or one for each row."""

_SHOWN = ("observation", "action", "return", "discount", "next_observation", "mask", "next_mask")


class ExtraLoss:
    """The user's function sees values and Box actions in the environment's own units."""

    def __init__(self, own: OwnLoss, function: QFunction | ActorFunction, action: Spec) -> None:
        self._own, self._function, self._space = own, function, action
        self._compiled = jax.jit(self)

    def __call__(self, weights: Weights, batch: Batch) -> jax.Array:
        function = self._function
        shown = {name: batch[name] for name in _SHOWN if name in batch}
        for name in ("observation", "next_observation"):
            shown[name] = shown[name].astype(jnp.float32)

        def network(observations: jax.Array) -> jax.Array:
            if isinstance(function, QFunction):
                return function.best_and_values(weights, observations)[1]
            return self._unscaled(function.best(weights, observations))

        if isinstance(function, ActorFunction):
            shown["action"] = self._unscaled(shown["action"])
        try:
            loss = jnp.add(self._own(network, shown), 0.0)
        except Exception as error:
            raise PlayoutError(
                "extra_loss must be a function of (network, batch) that JAX can trace, so write it "
                f"with jax.numpy. {type(error).__name__}: {error}"
            ) from error
        if loss.shape not in ((), batch["return"].shape):
            raise PlayoutError(
                "extra_loss must give one number, or one for each of the batch's "
                f"{len(batch['return'])} rows, and not an array of shape {loss.shape}."
            )
        return loss.mean()

    def measure(self, weights: Weights, batches: Batch) -> float:
        """Its value on the last batch of a stack."""
        return float(self._compiled(weights, {name: rows[-1] for name, rows in batches.items()}))

    def check(self, weights: Weights, row: Batch, size: int) -> None:
        """Refuse a function that cannot work on a batch of `size` rows like this one."""
        batch = {name: np.repeat(column, size, axis=0) for name, column in row.items()}
        jax.eval_shape(self, weights, batch)

    def _unscaled(self, actions: jax.Array) -> jax.Array:
        low, high = np.array(self._space["low"]), np.array(self._space["high"])
        return (actions + 1) / 2 * (high - low) + low
