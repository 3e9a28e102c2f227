"""The network's spec, and the sizes and preprocessing that follow from it. It needs no JAX."""

import itertools
import math

import gymnasium as gym
import numpy as np

from playout.envs.actions import ActionCodec
from playout.envs.images import GREY, Array, Image, area_matrix
from playout.envs.spaces import Spec, codec_of
from playout.errors import PlayoutError
from playout.learning.coach.config import CoachConfig

MAX_WEIGHTS = 100_000_000
MAX_BATCH_VALUES = 2**28


def network_spec(config: CoachConfig, observation_space: gym.Space[object]) -> Spec:
    """The network of a resolved config, with no base policy."""
    picture = None
    if config.autoencoder != "off":
        assert isinstance(observation_space, gym.spaces.Box)
        picture = {"size": config.image_size, "channels": list(config.channels)}
        low, high = float(observation_space.low.min()), float(observation_space.high.max())
        picture["range"] = [low, high] if 0 < high - low < 1e9 else [0.0, 1.0]
    return {"hidden": list(config.hidden or ()), "picture": picture, "base": None}


def checked_size(spec: Spec, rows: int) -> int:
    """About how many multiplications a batch of `rows` takes. Refuses what is too large."""
    network, shape = spec["network"], input_shape(spec)
    inputs = int(np.maximum(codec_of(spec).categories, 1).sum())
    patches, convolving = inputs, 0
    if picture := network["picture"]:
        inputs, patches = code_width(picture), 0
        for depth, (a, b) in enumerate(itertools.pairwise([shape[2], *picture["channels"]]), 1):
            places = (picture["size"] >> depth) ** 2
            patches, convolving = patches + places * (9 * a + b), convolving + places * 9 * a * b
    widths = [inputs, *network["hidden"], ActionCodec(spec["action"]).size]
    weights = sum(a * b for a, b in itertools.pairwise(widths))
    if weights > MAX_WEIGHTS:
        raise PlayoutError(
            f"Layers of {widths} have {weights:,} weights, and the limit is {MAX_WEIGHTS:,}. "
            "Use narrower --hidden layers, or smaller inputs."
        )
    if (values := rows * (patches + sum(widths))) > MAX_BATCH_VALUES:
        raise PlayoutError(
            f"A batch of {rows:,} makes {values:,} values on its way through the network, and the "
            f"limit is {MAX_BATCH_VALUES:,}. Use a smaller batch, --image-size or --channels."
        )
    return rows * (weights + convolving)


def input_shape(spec: Spec) -> tuple[int, ...]:
    """A row's `(width,)`, or a picture's `(side, side, planes)` with a plane for each frame."""
    width, picture = codec_of(spec).width, spec["network"]["picture"]
    if picture is None:
        return (width,)
    image = _image(spec)
    planes = width // (image.height * image.width * (3 if image.channels == 3 else 1))
    return picture["size"], picture["size"], planes


def code_width(picture: Spec) -> int:
    return picture["channels"][-1] * (picture["size"] >> len(picture["channels"])) ** 2


def shrink(spec: Spec, rows: Array) -> Array:
    """Rows of pixels to grey pictures `[B, *input_shape]` from 0 to 1, by matrix products."""
    height, width, channels, channels_first = _image(spec)
    side, _, planes = input_shape(spec)
    low, high = spec["network"]["picture"]["range"]
    if channels_first:
        rows = rows.reshape(-1, channels, height * width).transpose(0, 2, 1)
    pixels = rows.reshape(-1, channels)
    pixels = pixels @ GREY[:, None] if channels == 3 else pixels
    stack = pixels.reshape(-1, height * width, pixels.shape[1]).transpose(0, 2, 1)
    narrow = (stack.reshape(-1, width) @ area_matrix(width, side).T).reshape(-1, height, side)
    small = narrow.transpose(0, 2, 1).reshape(-1, height) @ area_matrix(height, side).T
    return (small.reshape(-1, planes, side, side).transpose(0, 3, 2, 1) - low) / (high - low)


def rest_action(space: Spec) -> np.ndarray:
    """The action nearest to 0 in the environment's own units, scaled to −1 to 1."""
    return ActionCodec(space).encode(np.zeros((1, math.prod(space["shape"]))))[0]


def _image(spec: Spec) -> Image:
    image = codec_of(spec).leaves[0].image
    assert image is not None
    return image
