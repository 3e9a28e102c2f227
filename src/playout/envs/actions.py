"""Encoded actions, which agents use, and raw ones, which environments take.

A Discrete action is encoded as its index from 0. A Box action is encoded as a flat row from −1 to
1, whatever its bounds, so that warm-up, policy and demonstrated actions share one scale.
"""

import math
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from playout.envs.spaces import Spec, describe, name_of
from playout.errors import PlayoutError

if TYPE_CHECKING:
    from gymnasium.spaces import Box

Action = Any
"""A member of an environment's own action space."""

MAX_DIMENSIONS = 10_000


def describe_actions(space: object) -> Spec:
    """The spec of an action space, with its bounds. Refuses those that no agent can act in."""
    spec = describe(space)
    if spec["type"] == "Discrete":
        return spec
    if spec["type"] != "Box":
        raise PlayoutError(
            f"The action space {name_of(spec)} is not supported. Wrap the environment so that it "
            "takes Discrete or Box actions."
        )
    if not 0 < math.prod(spec["shape"]) <= MAX_DIMENSIONS:
        raise PlayoutError(
            f"The action space {name_of(spec)} must have 1 to {MAX_DIMENSIONS:,} dimensions."
        )
    box = cast("Box", space)
    low, high = (np.ravel(bound).astype(np.float64) for bound in (box.low, box.high))
    # A space that ends at the largest float counts as unbounded.
    bounded = np.ravel(box.bounded_below & box.bounded_above)
    if not (bounded & (np.maximum(np.abs(low), np.abs(high)) < 1e30)).all():
        raise PlayoutError(
            f"The action space {name_of(spec)} has an infinite bound. Give it finite ones, as in "
            "gymnasium.spaces.Box(-1, 1, shape)."
        )
    return spec | {"low": low.tolist(), "high": high.tolist()}


class ActionCodec:
    """Converts between the two forms. `size` is the number of actions, or of dimensions."""

    def __init__(self, spec: Spec) -> None:
        self.continuous: bool = spec["type"] == "Box"
        self.size: int = len(spec["low"]) if self.continuous else spec["n"]
        self._spec = spec
        if self.continuous:
            self.low, self.high = np.array(spec["low"]), np.array(spec["high"])
            self.dtype = np.dtype(spec["dtype"])
            # Integer actions are rounded, so the two ends get as wide an interval as the others.
            self.middle = (self.low + self.high) / 2
            self.reach = (self.high - self.low + (self.dtype.kind != "f")) / 2

    def blank(self, count: int) -> np.ndarray:
        """`count` encoded actions of zeros."""
        if self.continuous:
            return np.zeros((count, self.size), np.float32)
        return np.zeros(count, np.int32)

    def decode(self, actions: np.ndarray) -> list[Action]:
        """From encoded actions, to a member of the space for each."""
        values = self.decode_batch(actions)
        if not self.continuous:
            return values.tolist()
        return [values[row, ...] for row in range(len(values))]

    def decode_batch(self, actions: np.ndarray) -> Action:
        """The same, as an array with a leading batch axis."""
        if not self.continuous:
            start = self._spec["start"]
            return actions + start if start else actions
        values = self.middle + self.reach * actions
        values = values if self.dtype.kind == "f" else np.rint(values)
        values = np.minimum(np.maximum(values, self.low), self.high).astype(self.dtype)
        return values.reshape(len(values), *self._spec["shape"])

    def encode(self, actions: object) -> np.ndarray:
        """From members of the space to encoded actions. Raises ValueError for a non-member."""
        values = np.asarray(actions, np.float64)
        if not self.continuous:
            values = values - self._spec["start"]
            if values.ndim != 1 or not np.isin(values, np.arange(self.size)).all():
                raise ValueError(f"is not in {name_of(self._spec)}")
            return values.astype(np.int32)
        if values.size != len(values) * self.size or not np.isfinite(values).all():
            raise ValueError(f"is not in {name_of(self._spec)}")
        scaled = (values.reshape(-1, self.size) - self.middle) / np.where(self.reach, self.reach, 1)
        return np.clip(scaled, -1, 1).astype(np.float32)
