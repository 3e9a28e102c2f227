"""Encoded actions, which agents use, and raw ones, which environments take.

A Discrete action is encoded as its index from 0. Any other is a flat row: first an index for each
discrete dimension, and then each Box dimension from −1 to 1, whatever its bounds, so that warm-up,
policy and demonstrated actions share one scale. A row with no Box dimension is of integers.

A mask is one row of every discrete dimension's options, end to end. A bit has the options 0 and 1.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from playout.envs.spaces import Path, Spec, describe, encode_masks, leaves_of, name_of
from playout.errors import PlayoutError

if TYPE_CHECKING:
    from gymnasium.spaces import Box, Dict

Action = Any
"""A member of an environment's own action space."""

MAX_DIMENSIONS = 10_000
_FEW = 12  # Up to this many numbers, Python's arithmetic is quicker than NumPy's.


def describe_actions(space: object) -> Spec:
    """The spec of an action space, with its bounds. Refuses those that no agent can act in."""
    spec = _with_bounds(space, describe(space))
    if not 0 < sum(math.prod(_shape(part)) for _, part in leaves_of(spec)) <= MAX_DIMENSIONS:
        raise PlayoutError(
            f"The action space {name_of(spec)} must have 1 to {MAX_DIMENSIONS:,} dimensions."
        )
    return spec


def _with_bounds(space: object, spec: Spec) -> Spec:
    if "items" in spec:  # In the space's own order, which is the order of a mask.
        parts = cast("Dict", space).spaces
        pairs = parts.items() if spec["type"] == "Dict" else enumerate(parts)
        items = [[key, _with_bounds(part, describe(part))] for key, part in pairs]
        return spec | {"items": items}
    if spec["type"] != "Box" or math.prod(spec["shape"]) > MAX_DIMENSIONS:
        return spec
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


def _shape(spec: Spec) -> tuple[int, ...]:
    return tuple(spec["shape"]) if "shape" in spec else np.shape(spec["n"])


class ActionPart:
    """One array of an action, which lies in `columns` of an encoded row from `first` on."""

    def __init__(self, path: Path, spec: Spec, first: int) -> None:
        self.path, self.spec, self.shape = path, spec, _shape(spec)
        self.size = math.prod(self.shape)
        self.columns = slice(first, first + self.size)
        self.continuous: bool = spec["type"] == "Box"
        self.dtype = np.dtype(spec.get("dtype", "int64" if "n" in spec else "int8"))
        if self.continuous:
            self.low, self.high = np.array(spec["low"]), np.array(spec["high"])
            # Integer actions are rounded, so the two ends get as wide an interval as the others.
            self.middle = (self.low + self.high) / 2
            self.reach = (self.high - self.low + (self.dtype.kind != "f")) / 2
        else:
            self.options = np.broadcast_to(spec.get("n", 2), self.shape).ravel()
            self.start = np.broadcast_to(spec.get("start", 0), self.shape).ravel()

    def decode(self, rows: np.ndarray, xp: ModuleType = np) -> np.ndarray:
        """From encoded rows to this part's raw values, with a leading batch axis."""
        values = rows[:, self.columns]
        if self.continuous:
            values = self.middle + self.reach * values
            values = values if self.dtype.kind == "f" else xp.rint(values)
            values = xp.minimum(xp.maximum(values, self.low), self.high)
        else:
            values = values + self.start
        dtype = self.dtype if xp is np else xp.asarray(np.zeros(0, self.dtype)).dtype  # 32 bits
        return values.astype(dtype).reshape(len(rows), *self.shape)

    def encode(self, actions: Sequence[Action]) -> np.ndarray | None:
        """This part's columns of each action, or None if it is not in the space."""
        for key in self.path:
            actions = [action[key] for action in actions]
        values = np.asarray(actions, np.float64)
        if values.size != len(values) * self.size or not np.isfinite(values).all():
            return None
        values = values.reshape(-1, self.size)
        if self.continuous:
            return np.clip((values - self.middle) / np.where(self.reach, self.reach, 1), -1, 1)
        values = values - self.start
        return (
            values if ((values >= 0) & (values < self.options) & (values % 1 == 0)).all() else None
        )


class ActionCodec:
    """Converts between the two forms.

    `options` has the number of options of each discrete dimension, and `dimensions` counts those
    of Boxes. `size` is the sum of all these. `kind` is Discrete or Box for those spaces themselves,
    MultiDiscrete for any other with no Box in it, and otherwise Mixed.
    """

    def __init__(self, spec: Spec) -> None:
        self._spec, self._width = spec, 0
        self.parts: list[ActionPart] = []
        for path, part in sorted(leaves_of(spec), key=lambda leaf: leaf[1]["type"] == "Box"):
            self.parts.append(ActionPart(path, part, self._width))
            self._width += self.parts[-1].size
        self.options = tuple(int(n) for p in self.parts if not p.continuous for n in p.options)
        self.dimensions = self._width - len(self.options)
        self.size = sum(self.options) + self.dimensions
        composite = "Mixed" if self.dimensions else "MultiDiscrete"
        self.kind: str = spec["type"] if spec["type"] in ("Discrete", "Box") else composite
        self.continuous = self.kind == "Box"
        self._firsts = np.cumsum([0, *self.options])[:-1]  # Of each dimension, in a mask.
        self._few: list[list[float]] = []  # Each dimension's scale and bounds, for a vector.
        if self.continuous and (box := self.parts[0]).dtype.kind == "f" and len(box.shape) == 1:
            self._few = np.array([box.middle, box.reach, box.low, box.high]).T[:_FEW].tolist()

    def blank(self, count: int) -> np.ndarray:
        """`count` encoded actions of zeros."""
        shape = () if self.kind == "Discrete" else (self._width,)
        return np.zeros((count, *shape), np.float32 if self.dimensions else np.int32)

    def decode(self, actions: np.ndarray) -> list[Action]:
        """From encoded actions, to a member of the space for each."""
        if self.kind == "Discrete":
            start = self._spec["start"]
            return (actions + start if start else actions).tolist()
        if self._few and actions.size <= _FEW:
            return [self._decode_few(row) for row in actions.tolist()]
        members: dict[Path, list[Action]] = {}
        for part in self.parts:
            values = part.decode(actions)
            if part.spec["type"] == "Discrete":
                members[part.path] = values.tolist()
            else:
                members[part.path] = [values[row, ...] for row in range(len(values))]
        if "items" not in self._spec:
            return members[()]
        return [
            _nested(self._spec, {path: values[row] for path, values in members.items()})
            for row in range(len(actions))
        ]

    def decode_batch(self, actions: np.ndarray, xp: ModuleType = np) -> Action:
        """The same as one member whose arrays have a leading batch axis, as a VectorEnv takes."""
        rows = actions.reshape(len(actions), self._width)
        return _nested(self._spec, {part.path: part.decode(rows, xp) for part in self.parts})

    def encode(self, actions: Sequence[Action] | np.ndarray) -> np.ndarray:
        """From members of the space to encoded actions. Raises ValueError for a non-member."""
        encoded = self.blank(len(actions))
        for part in self.parts:
            try:
                values = part.encode(cast(Sequence[Action], actions))
            except (LookupError, TypeError):
                values = None
            if values is None:
                raise ValueError(f"is not in {name_of(self._spec)}")
            encoded.reshape(-1, self._width)[:, part.columns] = values
        return encoded

    def encode_masks(self, masks: Sequence[object] | np.ndarray) -> np.ndarray:
        """A new bool array with a row for each mask. Raises ValueError, with the reason.

        A mask may also be nested as the space is, as Gymnasium's `sample` takes it.
        """
        if self.kind != "Discrete" and getattr(masks, "dtype", object) == np.dtype(object):
            try:
                masks = [np.concatenate(list(_flattened(self._spec, mask))) for mask in masks]
            except (LookupError, TypeError, ValueError):
                raise ValueError(f"does not fit {name_of(self._spec)}") from None
        return encode_masks(cast(Sequence[object], masks), sum(self.options))

    def playable(self, masks: np.ndarray) -> np.ndarray:
        """For each row of masks, whether every dimension has a legal option."""
        return np.logical_or.reduceat(masks, self._firsts, axis=1).min(axis=1)

    def legal(self, actions: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """For each encoded action, whether its row of masks allows it."""
        chosen = actions.reshape(-1, self._width)[:, : len(self.options)].astype(np.int64)
        return np.take_along_axis(masks, chosen + self._firsts, axis=1).min(axis=1)

    def random(self, rng: np.random.Generator, mask: np.ndarray | None) -> np.ndarray:
        """A batch of one encoded action, drawn evenly from those that one mask allows."""
        legal = np.ones(sum(self.options)) if mask is None else mask.ravel()
        spans = zip(self._firsts, self.options, strict=True)
        chosen = [rng.choice(np.flatnonzero(legal[first : first + n]), 1) for first, n in spans]
        row, blank = np.concatenate([*chosen, rng.uniform(-1, 1, self.dimensions)]), self.blank(1)
        return row.astype(blank.dtype).reshape(blank.shape)

    def _decode_few(self, row: list[float]) -> np.ndarray:
        pairs = zip(row, self._few, strict=True)
        values = [min(max(mid + reach * x, low), high) for x, (mid, reach, low, high) in pairs]
        return np.array(values, self.parts[0].dtype)


def _nested(spec: Spec, values: Mapping[Path, object], path: Path = ()) -> Action:
    if "items" not in spec:
        return values[path]
    inner = {key: _nested(item, values, (*path, key)) for key, item in spec["items"]}
    return inner if spec["type"] == "Dict" else tuple(inner.values())


def _flattened(spec: Spec, mask: object) -> Iterable[np.ndarray]:
    """The pieces of a mask, in order."""
    if isinstance(mask, Mapping):
        for key, item in spec["items"]:
            if ActionCodec(item).options:
                yield from _flattened(item, mask[key])
    elif isinstance(mask, tuple | list) and not all(map(np.isscalar, mask)):
        items = [item for _, item in spec.get("items", ())]
        for index, piece in enumerate(mask):
            yield from _flattened(items[index] if len(items) == len(mask) else {}, piece)
    elif mask is not None:
        yield np.ravel(cast(np.ndarray, mask))
