import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playout.replay.priorities import PriorityTree


@given(st.lists(st.integers(0, 9), min_size=1, max_size=600).filter(any))
def test_find_agrees_with_a_cumulative_sum(weights):
    tree = PriorityTree(len(weights))
    tree.set(np.arange(len(weights)), np.array(weights))
    fractions = (np.arange(sum(weights)) + 0.5) / sum(weights)
    assert tree.find(fractions).tolist() == np.repeat(np.arange(len(weights)), weights).tolist()


@pytest.mark.parametrize("capacity", [1, 8, 9, 64, 1000])
def test_the_ends_of_the_range_find_slots_with_weight(capacity):
    tree = PriorityTree(capacity)
    tree.set(np.array([capacity // 2]), np.array([0.1]))
    assert set(tree.find(np.array([0.0, 1 - 1e-16, 1.0]))) == {capacity // 2}


def test_a_million_updates_with_repeats_in_a_half_full_tree():
    rng, tree, twin = np.random.default_rng(0), PriorityTree(2000), np.zeros(2000, np.float32)
    for round_ in range(1000):
        slots = rng.integers(1000, size=1000)
        weights = 10 ** rng.uniform(-6, 9, 1000) if round_ < 980 else rng.uniform(0.2, 1, 1000)
        tree.set(slots, weights)
        twin[slots] = weights
    np.testing.assert_array_equal(tree.leaves, twin)
    assert total(tree) == pytest.approx(math.fsum(twin.tolist()), rel=1e-14)
    counts = np.bincount(tree.find(rng.random(10**6)), minlength=2000)
    assert not counts[1000:].any()
    expected = 10**6 * twin[:1000] / total(tree)
    chi_squared = ((counts[:1000] - expected) ** 2 / expected).sum()
    assert abs(chi_squared - 999) < 4 * math.sqrt(2 * 999)


def total(tree):
    """The root of the tree."""
    return tree._nodes[tree._starts[-1]]
