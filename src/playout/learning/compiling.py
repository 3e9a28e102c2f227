"""Compiling an update: once, ahead of its first use, and in place on an accelerator."""

import contextlib
import threading
from collections.abc import Callable
from typing import TypeVar

import jax
import numpy as np
import optax

from playout.learning.agent import State
from playout.nets import devices
from playout.nets.weights import Weights

T = TypeVar("T")
_Rest = tuple[Weights, optax.OptState, jax.Array]


def compiled_update(update: Callable[..., T]) -> Callable[..., T]:
    """`jax.jit` for a function whose first argument is a `State`.

    On an accelerator it writes over that state's target and optimiser, so they cannot be used
    again. The weights stay, since evaluation keeps them.
    """

    def burst(weights: Weights, rest: _Rest, *more: object) -> T:
        return update(State(weights, *rest), *more)

    copying, in_place = jax.jit(burst), jax.jit(burst, donate_argnums=1)
    return lambda state, *more: (in_place if devices.accelerated() else copying)(
        state.weights, state[1:], *more
    )


class Precompiler:
    """Compiles an update in another thread, by making one whose result is thrown away."""

    def __init__(self) -> None:
        self.needed = True  # Until `start` or `wait`.
        self._thread: threading.Thread | None = None

    def start(self, update: Callable[[State], object], state: State) -> None:
        spare = State(state.weights, *jax.device_put(jax.tree.map(np.array, state[1:])))

        def run() -> None:
            with contextlib.suppress(Exception):  # The first real update raises it too.
                update(spare)

        self.needed, self._thread = False, threading.Thread(target=run)
        self._thread.start()

    def wait(self) -> None:
        """Call it before each real update, and at the end."""
        self.needed = False
        if self._thread is not None:
            self._thread.join()
