import json

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from playout import PlayoutError
from playout.envs.spaces import ObservationCodec, describe, encode_masks
from playout.nets.mlp import MLP

shapes = st.lists(st.integers(1, 3), max_size=2).map(tuple)
leaves = st.one_of(
    st.builds(
        lambda shape, dtype: spaces.Box(0, 100, shape, dtype),
        shapes,
        st.sampled_from([np.float32, np.float64, np.int64, np.uint8]),
    ),
    st.builds(spaces.Discrete, st.integers(1, 300), start=st.integers(-5, 1000)),
    st.lists(st.integers(1, 4), min_size=1, max_size=3).map(
        lambda n: spaces.MultiDiscrete(n, start=[-2] * len(n))
    ),
    st.just(spaces.MultiDiscrete([[2, 3], [4, 2]])),
    st.sampled_from([1, 4, (2, 3)]).map(spaces.MultiBinary),
)
any_space = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from("abc"), inner, min_size=1).map(
            lambda items: spaces.Dict(dict(sorted(items.items())))
        )
    ),
    max_leaves=4,
)


@given(any_space)
def test_network_inputs_are_gymnasiums_own_flattening(space):
    space.seed(0)
    codec = ObservationCodec(json.loads(json.dumps(describe(space))))
    samples = [space.sample() for _ in range(3)]
    inputs = MLP(codec.categories.tolist(), [], False, None)._inputs(codec.encode(samples))
    np.testing.assert_allclose(inputs, [spaces.flatten(space, s) for s in samples], rtol=1e-6)


def test_numbers_in_any_wrapping_read_the_same():
    discrete = ObservationCodec(describe(spaces.Discrete(3, start=-1)))
    assert discrete.encode([1, np.int8(1), np.array([1]), np.array(1), 1.0]).tolist() == [[2]] * 5
    box = ObservationCodec(describe(spaces.Box(0, 9, (1,))))
    assert box.encode([2, [2.0], np.array([2], np.int64), np.float64(2)]).tolist() == [[2]] * 4


@pytest.mark.parametrize(
    ("space", "value", "message"),
    [
        (spaces.Discrete(3, start=-1), 2, "has the value 2"),
        (spaces.Discrete(3, start=-1), -2, "has the value -2"),
        (spaces.Discrete(3), 0.5, "has the value 0.5"),
        (spaces.Discrete(3), "a", "not made of numbers"),
        (spaces.MultiBinary(2), [0, 2], "has the value 2"),
        (spaces.Box(0, 1, (4,)), [0, 0, 0], r"has shape \(3,\)"),
        (spaces.Box(0, 1, (4,)), 0.0, r"has shape \(\)"),
        (spaces.Box(0, 1, (2, 3)), np.zeros((3, 2)), r"has shape \(3, 2\)"),
        (spaces.Box(0, 1, (2,)), [0, np.nan], "NaN"),
        (spaces.Box(0, 1, (2,)), (np.zeros(2), {}), "uneven"),
        (spaces.Box(0, 255, (2,), np.uint8), np.array([0.5, 1.0]), "has the value 0.5"),
        (spaces.Box(0, 255, (2,), np.uint8), np.array([300, 1]), "has the value 300"),
        (spaces.Dict(a=spaces.Discrete(2)), {"b": 0}, r"at \['a'\] is missing"),
    ],
)
def test_a_value_outside_its_space_is_named(space, value, message):
    with pytest.raises(ValueError, match=message):
        ObservationCodec(describe(space)).encode([value])


def test_unsupported_and_oversized_spaces_are_refused():
    with pytest.raises(PlayoutError, match=r"Text.* is not supported"):
        describe(spaces.Tuple([spaces.Discrete(2), spaces.Text(5)]))
    with pytest.raises(PlayoutError, match="1,000,000,000,000 network inputs"):
        ObservationCodec(describe(spaces.Discrete(10**12)))


@pytest.mark.parametrize("mask", [[1, 0], [0, 1, 2], ["a", "b", "c"], [0, 0, -np.inf]])
def test_a_bad_mask_is_refused(mask):
    with pytest.raises(ValueError, match=r"0 (or|and) 1"):
        encode_masks([mask], 3)
