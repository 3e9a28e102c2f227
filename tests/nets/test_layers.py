import jax
import numpy as np
import pytest

from playout import PlayoutError
from playout.nets.heads import QHead
from playout.nets.layers import NoisyLinear
from playout.nets.mlp import MLP
from playout.nets.weights import Skeleton, check_shapes


def test_the_mlp_equals_plain_numpy():
    rng = np.random.default_rng(0)
    mlp, x = MLP([0, 0, 0], [5, 4], True, rng), rng.normal(size=(6, 3)).astype(np.float32)
    expected = x
    for layer in mlp.layers:
        z = expected @ layer.weight + layer.bias
        expected = np.maximum((z - z.mean(1)[:, None]) / np.sqrt(z.var(1) + 1e-5)[:, None], 0)
    np.testing.assert_allclose(mlp(x), expected, atol=1e-5)


def test_looking_weights_up_equals_one_hot_inputs():
    mlp = MLP([200, 0, 3, 3], [5], False, np.random.default_rng(0))
    rows = np.float32([[199, -0.5, 0, 2], [7, 2.5, 1, 1]])
    index = rows.astype(int).T
    x = np.hstack([np.eye(200)[index[0]], rows[:, 1:2], np.eye(3)[index[2]], np.eye(3)[index[3]]])
    expected = np.maximum(x @ mlp.layers[0].weight + mlp.layers[0].bias, 0)
    np.testing.assert_allclose(mlp(rows), expected, atol=1e-6)


def test_a_dueling_head_worked_by_hand():
    skeleton = Skeleton(QHead(1, 2, np.random.default_rng(0), dueling=True), "")
    head = skeleton.fill({"layer.weight": np.array([[10.0, 1, 5]]), "layer.bias": np.zeros(3)})
    assert head(np.ones((1, 1))).tolist() == [[8, 12]]


def test_a_dueling_quantile_head_centres_each_quantile():
    head = QHead(3, 4, np.random.default_rng(0), dueling=True, quantiles=5)
    x = np.ones((2, 3), np.float32)
    assert head(x).shape == (2, 4, 5)
    np.testing.assert_allclose(head(x).mean(axis=1), head.layer(x)[:, :5], atol=1e-6)


def test_noise_has_the_papers_variance_and_is_off_without_a_key():
    layer = NoisyLinear(4, 2, np.random.default_rng(0), sigma=0.5)
    x = np.ones((100_000, 4), np.float32)
    noise = np.asarray(layer(x, jax.random.key(0)) - layer(x))
    mean_size = np.sqrt(2 / np.pi)  # E|ε|, the variance of sign(ε)·√|ε|
    np.testing.assert_allclose(noise.var(0), 0.25**2 * (4 * mean_size + 1) * mean_size, rtol=0.03)
    np.testing.assert_allclose(layer(x[:1]), x[:1] @ layer.mean.weight + layer.mean.bias, atol=1e-6)


def test_weights_of_another_shape_are_refused():
    with pytest.raises(PlayoutError, match=r"w is \(2,\) in the run and \(3,\) in the network"):
        check_shapes({"w": np.zeros(2)}, {"w": np.zeros(3)})
