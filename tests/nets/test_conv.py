import jax
import jax.numpy as jnp
import numpy as np
import pytest

from playout.nets.conv import Conv
from playout.nets.encoders import ConvEncoder, convolutions, shift_images


def twin(layer, x):
    axes = ("NHWC", "HWIO", "NHWC")
    y = jax.lax.conv_general_dilated(x, layer.weight, [layer.stride] * 2, "VALID", None, None, axes)
    return y + layer.bias


@pytest.mark.parametrize(
    ("kernel", "stride", "outputs"),
    [(3, 1, 3), (3, 1, 1), (4, 2, 3), (3, 3, 3), (3, 2, 3), (2, 3, 1)],
)
def test_values_and_gradients_are_those_of_lax_conv(kernel, stride, outputs):
    rng = np.random.default_rng(0)
    layer, x = (
        Conv(2, outputs, kernel, stride, rng),
        rng.normal(size=(2, 9, 12, 2)).astype(np.float32),
    )

    @jax.jit
    def both(layer, x):
        return [
            (apply(layer, x), jax.grad(lambda *a, f=apply: jnp.sin(f(*a)).sum(), (0, 1))(layer, x))
            for apply in (Conv.__call__, twin)
        ]

    for ours, theirs in zip(*map(jax.tree.leaves, both(layer, x)), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_the_nature_network_has_the_papers_sizes():
    layers, rng = convolutions("nature", 84), np.random.default_rng(0)
    eye = ConvEncoder((0, 84 * 84), (84, 84, 1), False, 4, layers, 1.0, rng)
    assert (eye.width, eye.padding) == (3136, (0, 0))
    assert sum(leaf.size for leaf in jax.tree.leaves(eye)) == 8224 + 32_832 + 36_928


@pytest.mark.parametrize("frames", [1, 2, 4])
def test_the_motion_encoder_sees_the_changes_and_a_quarter_of_the_latest_frame(frames):
    stacks = np.random.default_rng(0).normal(size=(2, frames, 17 * 21 * 3)).astype(np.float32)
    changes = np.concatenate([np.diff(stacks, axis=1), stacks[:, -1:] / 4], axis=1)
    seen = []
    for differences, rows in [(True, stacks), (False, changes if frames > 1 else stacks)]:
        layers, rng = convolutions("motion", 17), np.random.default_rng(1)
        eye = ConvEncoder((0, 1071), (17, 21, 3), False, frames, layers, 1.0, rng, differences)
        seen.append(jax.jit(ConvEncoder.__call__)(eye, rows))
    assert seen[0].max() > 0.01
    np.testing.assert_allclose(*seen, atol=1e-5)


def test_channels_first_and_last_see_the_same():
    pictures = np.random.default_rng(0).normal(size=(2, 2, 17, 21, 3)).astype(np.float32)
    seen = []
    for first in (False, True):
        layers, rng = convolutions("small", 17), np.random.default_rng(1)
        eye = ConvEncoder((0, 17 * 21 * 3), (17, 21, 3), first, 2, layers, 1.0, rng)
        rows = pictures.transpose(0, 1, 4, 2, 3) if first else pictures
        seen.append(jax.jit(ConvEncoder.__call__)(eye, rows.reshape(2, 2, -1)))
    np.testing.assert_allclose(*seen, atol=1e-6)


@pytest.mark.parametrize("channels_first", [False, True])
def test_a_shift_moves_every_frame_and_channel_and_no_other_column(channels_first):
    rng, size = np.random.default_rng(0), 2 * 17 * 21 * 3  # Two pictures in each of three frames.
    layers, shape = convolutions("small", 17), (17, 21, 3)
    eye = ConvEncoder((2, 2 + size), shape, channels_first, 3, layers, 1.0, rng)
    rows = rng.normal(size=(2, 3, size + 5)).astype(np.float32)
    pictures = rows[..., 2:-3].reshape(2, 3, -1, 17, 21, 1 if channels_first else 3)
    padded = np.pad(pictures, [(0, 0)] * 3 + [(8, 8), (8, 8), (0, 0)])
    shifted = jax.jit(shift_images)
    for down, right in [(0, 0), (8, -8), *rng.integers(-8, 9, (20, 2))]:
        expected = rows.copy()
        window = padded[:, :, :, 8 - down : 25 - down, 8 - right : 29 - right]
        expected[..., 2:-3] = window.reshape(2, 3, -1)
        np.testing.assert_array_equal(shifted(eye, rows, np.array([down, right])), expected)
