"""Batches of states: arrays, or tuples and dicts of them."""

from collections.abc import Callable, Sequence

import numpy as np

from playout.planning.contract import States


def each(function: Callable[..., object], first: States, *others: States) -> States:
    """Apply a function to the arrays that stand at the same place in each batch."""
    if first is None:
        return None
    if isinstance(first, dict):
        return {key: each(function, first[key], *(o[key] for o in others)) for key in first}
    if isinstance(first, tuple):
        items = [each(function, *parts) for parts in zip(first, *others, strict=True)]
        return type(first)(*items) if hasattr(first, "_fields") else tuple(items)
    return function(first, *others)


def take(states: States, rows: np.ndarray) -> States:
    """A new batch of these rows."""
    return each(lambda array: array.take(rows, axis=0), states)


def join(batches: Sequence[States]) -> States:
    return each(lambda *arrays: np.concatenate(arrays), *batches)


def boxed(values: Sequence[object]) -> np.ndarray:
    """Python objects as a batch of states, even if they are sequences themselves."""
    return np.fromiter(values, object, len(values))
