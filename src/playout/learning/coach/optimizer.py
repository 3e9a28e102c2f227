"""Gradient steps on some parts of a network, while the others are frozen."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax

from playout.errors import PlayoutError
from playout.learning.coach.buffer import Batch
from playout.learning.optimizers import descend
from playout.nets.weights import Weights


class PartOptimizer:
    """Minimises `loss(weights, batch)`. A part is a prefix of the weights' names.

    Each part has its own optimiser state, which is kept while that part is frozen.
    `flag` is the one that sets `rate`.
    """

    def __init__(
        self,
        loss: Callable[[Weights, dict[str, jax.Array]], jax.Array],
        optimizer: optax.GradientTransformation,
        rate: float,
        flag: str,
        weights: Weights,
        parts: tuple[str, ...],
    ) -> None:
        self._loss, self._optimizer, self._rate, self._flag = loss, optimizer, rate, flag
        self._states = {part: optimizer.init(_part(weights, part)) for part in parts}
        self._compiled = jax.jit(self._step)

    def step(self, weights: Weights, parts: tuple[str, ...], batch: Batch) -> tuple[Weights, float]:
        """New weights, and the loss before the step."""
        states = {part: self._states[part] for part in parts}
        moved, states, loss = self._compiled(weights, states, self._rate, batch)
        if not (loss := float(loss)) < 1e30:
            raise PlayoutError(f"Learning has diverged. Start again with a lower {self._flag}.")
        self._states |= states
        return weights | moved, loss

    def compile(self, weights: Weights, parts: tuple[str, ...], batch: Batch) -> None:
        """Compile such a step, and change nothing."""
        self._compiled(weights, {part: self._states[part] for part in parts}, self._rate, batch)

    def save(self) -> list[jax.Array]:
        return jax.tree.leaves(self._states)

    def restore(self, leaves: list[jax.Array]) -> None:
        self._states = jax.device_put(jax.tree.unflatten(jax.tree.structure(self._states), leaves))

    def _step(
        self,
        weights: Weights,
        states: dict[str, optax.OptState],
        rate: float,
        batch: dict[str, jax.Array],
    ) -> tuple[Weights, dict[str, optax.OptState], jax.Array]:
        loss, gradients = jax.value_and_grad(lambda some: self._loss(weights | some, batch))(
            _part(weights, tuple(states))
        )
        moved: Weights = {}
        following = {}
        for part, state in states.items():
            some = _part(weights, part), state, _part(gradients, part)
            stepped, following[part] = descend(self._optimizer, *some, rate)
            moved |= stepped
        # The loss comes from the old weights, so it would not show non-finite new ones.
        diverged = ~jnp.isfinite(sum(value.sum() for value in moved.values()))
        return moved, following, jnp.where(diverged, jnp.nan, loss)


def _part(weights: Weights, start: str | tuple[str, ...]) -> Weights:
    return {name: value for name, value in weights.items() if name.startswith(start)}
