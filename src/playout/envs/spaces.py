"""Gymnasium's spaces as JSON specs, and values of those spaces as the arrays that networks take.

An observation becomes one flat row. Box and MultiBinary values are copied as they are. A Discrete
value becomes its index from 0, and the network makes it one-hot, so replay stays small.
"""

import math
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from playout.envs.images import Array, Image, image_of, shrunk
from playout.errors import PlayoutError

Spec = dict[str, Any]
"""A space, or all that a run stores about its spaces and network, as JSON."""

Observation = Any
"""A member of an environment's own observation space."""

Path = tuple[str | int, ...]
MASK_KEY = "action_mask"
MAX_FEATURES = 1_000_000
_BYTES = ("uint8", "bool")


def describe(space: object) -> Spec:
    """The spec of a Gymnasium space, which is all that a stored run knows of it."""
    from gymnasium import spaces  # A loaded policy needs only the specs.

    match space:
        case spaces.Box():
            return {"type": "Box", "shape": list(space.shape), "dtype": space.dtype.name}
        case spaces.Discrete():
            return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
        case spaces.MultiDiscrete():
            return {
                "type": "MultiDiscrete",
                "n": space.nvec.tolist(),
                "start": space.start.tolist(),
            }
        case spaces.MultiBinary():
            return {"type": "MultiBinary", "shape": [int(size) for size in space.shape]}
        case spaces.Tuple():
            return {"type": "Tuple", "items": [[i, describe(s)] for i, s in enumerate(space)]}
        case spaces.Dict() if all(isinstance(key, str | int) for key in space):
            return {
                "type": "Dict",
                "items": [[k, describe(space[k])] for k in sorted(space, key=str)],
            }
    raise PlayoutError(
        f"The space {space} is not supported. Use Box, Discrete, MultiDiscrete or MultiBinary, "
        "or a Tuple or Dict of them with text keys."
    )


def describe_observations(space: object) -> tuple[Spec, list[str]]:
    """The spec without the entries of a Dict that are not numbers, and the names of those."""
    from gymnasium import spaces

    left_out: list[str] = []
    numeric = (
        spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary | spaces.Tuple
    )

    def numbers(whole: spaces.Dict, path: str) -> spaces.Dict:
        kept: dict[str, spaces.Space[object]] = {}
        for key, part in whole.items():
            part = numbers(part, f"{path}{key}.") if isinstance(part, spaces.Dict) else part
            if isinstance(part, numeric) or (isinstance(part, spaces.Dict) and len(part)):
                kept[key] = part
            else:
                left_out.append(f"{path}{key}")
        return spaces.Dict(kept)

    reduced = numbers(space, "") if isinstance(space, spaces.Dict) else ()
    return describe(reduced or space), left_out


def name_of(spec: Spec) -> str:
    """A short name for messages, such as `Box(4,)`."""
    if "items" in spec:
        inner = ", ".join(f"{key}: {name_of(item)}" for key, item in spec["items"])
        return f"{spec['type']}({inner})"
    if "low" in spec and len(spec["low"]) <= 8:
        bounds = (", ".join(f"{value:g}" for value in spec[end]) for end in ("low", "high"))
        return "Box([{}], [{}]) {}".format(*bounds, spec["dtype"])
    if "shape" in spec:
        return f"{spec['type']}{tuple(spec['shape'])} {spec.get('dtype', '')}".rstrip()
    start = f", start={spec['start']}" if np.any(spec["start"]) else ""
    return f"{spec['type']}({spec['n']}{start})"


def same_shapes(first: Spec, second: Spec) -> bool:
    return _shapes(first) == _shapes(second)


def space_difference(found: Spec, wanted: Spec) -> tuple[str, str, str] | None:
    """Which space differs, if one does, and its two descriptions."""
    for name in ("observation", "action"):
        if not same_shapes(found[name], wanted[name]):
            return name, name_of(found[name]), name_of(wanted[name])
    return None


def _shapes(space: Spec) -> Spec:
    """A spec without the width of its floats, which makes no difference to a network."""
    if "items" in space:
        return space | {"items": [[key, _shapes(item)] for key, item in space["items"]]}
    return space | {"dtype": "float"} if space.get("dtype", "").startswith("float") else space


class Leaf(NamedTuple):
    """One array of an observation, and its place in a row."""

    path: Path
    spec: Spec
    shape: tuple[int, ...]
    columns: slice
    image: Image | None  # Its layout in the row.
    shrinks: bool


class ObservationCodec:
    """Turns raw observations into rows of `width` numbers.

    `categories[i]` is how many values column i can take if it is an index, and otherwise 0.
    `continuous[i]` says that column i comes from a Box, and so can be on any scale.
    With `shrink`, large images are averaged down, which saves both memory and time.
    `extras` are the spaces, by name, of columns that Playout itself adds after the observation's.
    """

    def __init__(self, spec: Spec, shrink: bool = False, extras: Spec | None = None) -> None:
        self.leaves: list[Leaf] = []
        self.width = 0
        added = [((), part | {"name": name}) for name, part in (extras or {}).items()]
        for path, part in [*leaves_of(spec), *added]:
            shape = tuple(part["shape"]) if "shape" in part else np.shape(part["n"])
            size, image, shrinks = math.prod(shape), image_of(part), False
            if shrink and image and image.pool > 1:
                size //= image.height * image.width
                image, shrinks = image.small, True
                size *= image.height * image.width
            columns = slice(self.width, self.width + size)
            self.leaves.append(Leaf(path, part, shape, columns, image, shrinks))
            self.width = columns.stop
        features = sum(
            sum(np.ravel(leaf.spec["n"]).tolist())
            if "n" in leaf.spec
            else leaf.columns.stop - leaf.columns.start
            for leaf in self.leaves
        )
        if not 0 < features <= MAX_FEATURES:
            raise PlayoutError(
                f"The observation space {name_of(spec)} makes {features:,} network inputs, and "
                f"the limit is 1 to {MAX_FEATURES:,}. Wrap the environment to change it."
            )
        self.categories = np.zeros(self.width, np.int64)
        self.continuous = np.zeros(self.width, bool)
        for leaf in self.leaves:
            self.categories[leaf.columns] = np.ravel(leaf.spec.get("n", 0))
            self.continuous[leaf.columns] = leaf.spec["type"] == "Box"
        in_bytes = self.categories.max() <= 256 and all(
            leaf.spec.get("dtype", "uint8") in _BYTES for leaf in self.leaves
        )
        self.dtype = np.dtype(np.uint8 if in_bytes else np.float32)
        self._vector = spec["type"] == "Box" and len(spec["shape"]) == 1 and not in_bytes

    def name_of_column(self, column: int) -> str:
        """Such as `observation['speed'][2]`."""
        leaf = next(leaf for leaf in self.leaves if column < leaf.columns.stop)
        index = () if leaf.image else np.unravel_index(column - leaf.columns.start, leaf.shape)
        return "observation" + "".join(f"[{key!r}]" for key in (*leaf.path, *map(int, index)))

    def encode_batch(self, observations: Observation) -> np.ndarray:
        """As `encode`, for a list, or for arrays with a batch axis in the space's own structure."""
        if not isinstance(observations, dict | tuple) or not self.leaves[0].path:
            return self.encode(observations)
        parts = [
            _read(leaf._replace(path=()), _at(leaf, [observations])[0]) for leaf in self.leaves
        ]
        if len(set(map(len, parts))) > 1:
            raise ValueError("has arrays of unequal lengths")
        rows = np.hstack([in_row(*pair) for pair in zip(self.leaves, parts, strict=True)])
        return self._finite(rows.astype(self.dtype))

    def encode(self, observations: Sequence[Observation]) -> np.ndarray:
        """A new `[len(observations), width]` array. Raises ValueError, with the reason."""
        rows = None
        if self._vector:
            try:
                rows = np.array(observations, self.dtype)
            except (TypeError, ValueError, OverflowError):
                rows = None
        if rows is None or rows.shape != (len(observations), self.width):
            rows = np.empty((len(observations), self.width), self.dtype)
            for leaf in self.leaves:
                rows[:, leaf.columns] = in_row(leaf, _read(leaf, observations))
        return self._finite(rows)

    def _finite(self, rows: np.ndarray) -> np.ndarray:
        if rows.size <= 48:  # Python is quicker for so few, and their sum cannot overflow.
            finite = math.isfinite(sum(rows.ravel().tolist()))
        else:
            finite = self.dtype.kind != "f" or np.count_nonzero(np.isfinite(rows)) == rows.size
        if not finite:
            raise ValueError("holds NaN or infinity, or is too large for float32")
        return rows


def in_row(leaf: Leaf, values: Array, xp: ModuleType = np) -> Array:
    """A leaf's flat values `[B, size]`, as its columns hold them."""
    image = image_of(leaf.spec) if leaf.shrinks else None
    if image is None:
        return values
    return shrunk(
        values.astype(np.uint8 if leaf.spec["dtype"] in _BYTES else np.float32), image, xp
    )


def codec_of(run_spec: Spec) -> ObservationCodec:
    """The codec of a stored run."""
    shrink, extras = run_spec.get("shrink", False), run_spec.get("extras")
    return ObservationCodec(run_spec["observation"], shrink, extras)


def leaves_of(spec: Spec, path: Path = ()) -> Iterator[tuple[Path, Spec]]:
    """Each space in a Dict or Tuple, however deep, with the keys that lead to it."""
    if "items" in spec:
        for key, item in spec["items"]:
            yield from leaves_of(item, (*path, key))
    else:
        yield path, spec


def _at(leaf: Leaf, observations: Sequence[Observation]) -> Sequence[Observation]:
    try:
        for key in leaf.path:
            observations = [observation[key] for observation in observations]
    except (LookupError, TypeError, ValueError):
        raise _mismatch(leaf, "is missing or uneven") from None
    return observations


def _read(leaf: Leaf, observations: Sequence[Observation]) -> np.ndarray:
    """One leaf of each observation, as `[len(observations), size]`."""
    observations = _at(leaf, observations)
    try:
        try:
            values = np.array(observations)
        except ValueError:  # Numbers beside one-element arrays.
            values = np.array([np.squeeze(observation) for observation in observations])
    except (LookupError, TypeError, ValueError):
        raise _mismatch(leaf, "is missing or uneven") from None
    if values.dtype.kind not in "biuf":
        raise _mismatch(leaf, "is not made of numbers")
    shape = values.shape[1:]
    if shape != leaf.shape and [n for n in shape if n != 1] != [n for n in leaf.shape if n != 1]:
        raise _mismatch(leaf, f"has shape {shape}")
    values = values.reshape(len(observations), *leaf.shape)
    box = leaf.spec["type"] == "Box"
    if not box or (leaf.spec["dtype"] in _BYTES and values.dtype.name not in _BYTES):
        start = leaf.spec.get("start", 0)
        values = values.astype(np.float64 if values.dtype.kind == "f" else np.int64) - start
        valid = (values >= 0) & (values < leaf.spec.get("n", 256 if box else 2))
        if values.dtype.kind == "f":
            valid &= values == np.floor(values)
        if not valid.all():
            raise _mismatch(leaf, f"has the value {(values + start)[~valid][0]}")
    return values.reshape(len(observations), -1)


def _mismatch(leaf: Leaf, what: str) -> ValueError:
    where = "".join(f"[{key!r}]" for key in leaf.path)
    place = f"at {where} " if where else ""
    return ValueError(f"{place}{what}, which does not fit {name_of(leaf.spec)}")


def encode_masks(masks: Sequence[object], actions: int) -> np.ndarray:
    """A new bool `[len(masks), actions]` array. Raises ValueError, with the reason."""
    try:
        rows = np.array(masks).reshape(len(masks), actions)
    except ValueError:
        rows = None
    if rows is None or rows.dtype.kind not in "biuf":
        raise ValueError(f"is not one 0 or 1 for each of the {actions} actions")
    legal = rows.astype(bool)
    if rows.dtype.kind != "b" and (rows != legal).any():
        raise ValueError("holds a value other than 0 and 1")
    return legal


def mask_columns(run_spec: Spec) -> list[slice]:
    """Where a row holds the pieces of the mask, in order, if the observation is a Dict with one."""
    paths = [path for path, part in leaves_of(run_spec["action"]) if part["type"] != "Box"]
    pieces = [leaf for leaf in codec_of(run_spec).leaves if paths and leaf.path[:1] == (MASK_KEY,)]
    pieces.sort(key=lambda leaf: [leaf.path[1 : len(path) + 1] != path for path in paths])
    return [leaf.columns for leaf in pieces]
