"""What differs between the CPU and an accelerator, such as a GPU."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import jax
import numpy as np
from jax.typing import ArrayLike

from playout.nets.weights import Weights

T = TypeVar("T")

_CPU_MULTIPLICATIONS = 5_000_000  # About what a core does during a round trip to a GPU.


@functools.cache
def accelerated() -> bool:
    """Whether JAX computes on an accelerator. The first call starts JAX's devices and threads."""
    return jax.default_backend() != "cpu"


def device_name() -> str:
    """`CPU`, or such as `NVIDIA H100 80GB HBM3`."""
    return str(jax.devices()[0].device_kind) if accelerated() else "CPU"


def _host() -> jax.Device:
    """The CPU, or the accelerator if `JAX_PLATFORMS` leaves the CPU out."""
    platforms = jax.config.values["jax_platforms"] or "cpu"
    return jax.devices("cpu" if "cpu" in platforms.split(",") else None)[0]


def fetch(arrays: Sequence[ArrayLike]) -> list[np.ndarray]:
    """The arrays in NumPy. Those on an accelerator are all asked for before any is waited for."""
    if any(isinstance(array, jax.Array) for array in arrays[:1]) and accelerated():
        return list(jax.device_get(arrays))
    return [np.asarray(array) for array in arrays]


def full_precision() -> contextlib.AbstractContextManager[object]:
    """Products in float32. A GPU's default is TF32, which can change the greedy action."""
    return jax.default_matmul_precision("highest") if accelerated() else contextlib.nullcontext()


class Acting(Generic[T]):
    """A compiled `function(weights, observations, ...)` that a policy acts with.

    It multiplies in full precision, and a small call runs on the CPU even if the weights are on an
    accelerator. `multiplications` are those of one row. New weights must come in a new dict.
    """

    def __init__(self, function: Callable[..., T], multiplications: int) -> None:
        self.compiled, self._multiplications = jax.jit(function), multiplications
        self._copy: tuple[Weights | None, Weights] = (None, {})

    def __call__(self, weights: Weights, observations: np.ndarray, *more: object) -> T:
        if not accelerated():
            return self.compiled(weights, observations, *more)
        if len(observations) * self._multiplications <= _CPU_MULTIPLICATIONS:
            if self._copy[0] is not weights:
                self._copy = weights, jax.device_put(weights, _host())
            weights = self._copy[1]  # A computation runs where its weights were put.
        with full_precision():
            return self.compiled(weights, observations, *more)
