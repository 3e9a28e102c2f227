"""Which observations are images, and making them small and grey."""

import functools
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from playout.envs.spaces import Spec

Array = Any
"""An array of NumPy or of JAX, in code that runs on both."""

MIN_SIDE = 16
"""A smaller array is more likely a board or a table than a picture."""

_SHRUNK_SIDE = 42
_FEW_LEVELS = 128

GREY = np.array([0.299, 0.587, 0.114], np.float32)
"""The weights of red, green and blue in brightness (ITU-R BT.601)."""


class Image(NamedTuple):
    """The layout of a Box that holds an image."""

    height: int
    width: int
    channels: int
    channels_first: bool

    @property
    def pool(self) -> int:
        """The side of the squares that `shrunk` averages over."""
        return max(1, round(min(self.height, self.width) / _SHRUNK_SIDE))

    @property
    def small(self) -> "Image":
        """What `shrunk` makes of it."""
        return self._replace(height=-(-self.height // self.pool), width=-(-self.width // self.pool))


def image_of(spec: "Spec") -> Image | None:
    """The picture that this space holds, if it is one.

    It is a Box of two or three axes, or four for a stack of frames. Channels are at whichever end
    is shorter. Two axes of floats are taken for a table, unless they are square.
    """
    shape = spec["shape"] if spec["type"] == "Box" else []
    if len(shape) == 2 and (spec["dtype"] == "uint8" or shape[0] == shape[1]):
        image = Image(shape[0], shape[1], 1, False)
    elif len(shape) == 3 and shape[0] < shape[2] and shape[0] != shape[1]:
        image = Image(shape[1], shape[2], shape[0], True)
    elif len(shape) == 3:
        image = Image(shape[0], shape[1], shape[2], False)
    elif len(shape) == 4:
        return image_of(spec | {"shape": shape[1:]})
    else:
        return None
    return image if min(image.height, image.width) >= MIN_SIDE else None


def has_low_range_image(space: object) -> bool:
    """Whether a space holds a picture of few levels, such as a 0/1 map. Averages would blur it."""
    if hasattr(space, "spaces"):
        parts = space.spaces
        return any(map(has_low_range_image, parts.values() if isinstance(parts, dict) else parts))
    high = getattr(space, "high", None)
    if high is None or high.dtype.name not in ("uint8", "bool"):
        return False
    spec = {"type": "Box", "shape": high.shape, "dtype": high.dtype.name}
    return image_of(spec) is not None and high.max() < _FEW_LEVELS


def shrunk(rows: Array, image: Image, xp: ModuleType = np) -> Array:
    """Rows of flat pictures, brought to about 42 a side by averaging. Integers stay integers.

    `xp` is NumPy, or `jax.numpy` for an export. An edge is repeated to fill the last squares.
    """
    pool, whole = image.pool, rows.dtype.kind != "f"
    depth = 1 if image.channels_first else image.channels
    x = rows.reshape(len(rows), -1, image.height, image.width, depth)
    x = x.astype(np.int32 if whole else np.float32)
    for axis, side in ((2, image.height), (3, image.width)):
        before = (slice(None),) * axis
        if side % pool:
            x = xp.concatenate([x, *[x[*before, -1:]] * (-side % pool)], axis=axis)
        x = sum((x[*before, i::pool] for i in range(1, pool)), x[*before, ::pool])
    x = (x + pool**2 // 2) // pool**2 if whole else x / pool**2
    return x.reshape(len(rows), -1)


@functools.cache
def area_matrix(source: int, target: int) -> np.ndarray:
    """`[target, source]`: how much of each old pixel lies under each new one. Rows sum to 1."""
    edges = np.linspace(0, source, target + 1)
    pixels = np.arange(source)
    overlap = np.minimum(edges[1:, None], pixels + 1) - np.maximum(edges[:-1, None], pixels)
    return (np.maximum(overlap, 0) * target / source).astype(np.float32)
