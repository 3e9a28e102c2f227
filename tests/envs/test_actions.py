from collections import OrderedDict

import numpy as np
import pytest
from action_spaces import BITS, MIXED, MULTI, NESTED
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from hypothesis import given
from hypothesis import strategies as st

from playout.envs.actions import ActionCodec, describe_actions


def codec(space):
    return ActionCodec(describe_actions(space))


def test_worked_by_hand():
    box = codec(spaces.Box(np.float32([0, -1, 7]), np.float32([5, 3, 7])))
    np.testing.assert_allclose(box.decode(np.array([[0.6, 0.5, -1]]))[0], [4, 2, 7])
    np.testing.assert_allclose(box.encode([[4, 2, 7]]), [[0.6, 0.5, 0]], rtol=1e-6)
    assert codec(spaces.Discrete(3, start=-1)).decode(np.arange(3)) == [-1, 0, 1]


def test_whole_numbers_get_equal_shares():
    held = (np.arange(400)[:, None] + 0.5) / 200 - 1
    values = np.ravel(codec(spaces.Box(-1, 2, (1,), np.int64)).decode(held))
    assert np.bincount(values + 1).tolist() == [100] * 4


@given(
    st.sampled_from([np.float16, np.float32, np.float64, np.int16, np.uint8]),
    st.sampled_from([(), (1,), (3,), (2, 2)]),
    st.integers(0, 2**32 - 1),
)
def test_every_decoded_action_is_in_the_space(dtype, shape, seed):
    rng = np.random.default_rng(seed)
    low, high = np.sort(rng.uniform(0, 200, (2, *shape)), axis=0).astype(dtype)
    space = spaces.Box(np.array(low), np.array(high), shape, dtype)
    box = codec(space)
    held = rng.choice([-1, 1, rng.uniform(-1, 1)], (5, box.size)).astype(np.float32)
    actions = box.decode(held)
    assert all(type(action) is np.ndarray and space.contains(action) for action in actions)
    np.testing.assert_allclose(box.decode(box.encode(actions)), actions, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("actions", [[[1, 2]], [[np.nan]], [[1], [2, 3]]])
def test_other_actions_are_refused(actions):
    with pytest.raises(ValueError):
        codec(spaces.Box(-1, 1, (1,))).encode(actions)


@pytest.mark.parametrize("space", [MULTI, BITS, NESTED, MIXED, spaces.Tuple([spaces.Box(0, 1)])])
def test_composite_actions_go_there_and_back(space):
    both, rng = codec(space), np.random.default_rng(0)
    encoded = np.concatenate([both.random(rng, None) for _ in range(50)])
    actions = both.decode(encoded)
    assert all(map(space.contains, actions))
    np.testing.assert_allclose(both.encode(actions), encoded, atol=1e-6)
    assert batch_space(space, 50).contains(both.decode_batch(encoded))


def test_a_mask_follows_the_spaces_own_order_however_it_is_nested():
    both = codec(spaces.Dict(OrderedDict(z=spaces.Discrete(2), m=spaces.Box(0, 1), a=MULTI)))
    flat = [0, 1, 1, 0, 0, 0, 1, 0, 0, 0, 0, 1]
    nested = {"a": (flat[2:5], flat[5:8], flat[8:]), "m": None, "z": np.int8([0, 1])}
    masks = both.encode_masks([flat, nested])
    assert masks.tolist() == [flat, flat]
    action = both.decode(both.random(np.random.default_rng(0), masks[0]))[0]
    assert (action["z"], action["a"].tolist()) == (1, [-1, 1, 5])


@pytest.mark.parametrize("action", [[-1, 0], [2, 0, 2], [0, 0.5, 2], {"a": 1}])
def test_a_non_member_of_a_composite_space_is_refused(action):
    with pytest.raises(ValueError):
        codec(MULTI).encode([action])
