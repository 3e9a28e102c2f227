import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from playout.runs.statistics import bootstrap_interval, iqm

SCORES = st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=30)


def test_answers_worked_by_hand():
    assert iqm([100, 1, 2, 4]) == 3
    assert iqm([-50, 1, 2, 3, 4, 5, 6, 900]) == 3.5
    assert iqm([1, 2, 6]) == 3
    assert bootstrap_interval([7]) == (7, 7)
    assert bootstrap_interval([1, 3]) == (1, 3)  # A quarter of the resamples lie at each end.
    assert bootstrap_interval([1, 3], confidence=0.4) == (2, 2)
    with pytest.raises(ValueError, match="no scores"):
        iqm([])


@given(SCORES)
def test_the_iqm_is_scipys_trimmed_mean_and_lies_in_its_interval(scores):
    assert iqm(scores) == pytest.approx(stats.trim_mean(scores, 0.25), abs=1e-6)
    low, high = bootstrap_interval(scores)
    assert min(scores) <= low <= high <= max(scores)
    assert low - 1e-6 <= iqm(scores) <= high + 1e-6
    assert bootstrap_interval(scores[::-1]) == (low, high)


@pytest.mark.parametrize("seeds", [5, 10, 23])
def test_a_curves_intervals_are_scipys_percentile_bootstrap(seeds):
    scores = np.random.default_rng(seeds).normal(size=(seeds, 6))
    theirs = stats.bootstrap(
        [scores],
        lambda sample, axis: stats.trim_mean(sample, 0.25, axis),
        method="percentile",
        rng=np.random.default_rng(1),
    ).confidence_interval
    error = np.abs(np.subtract(bootstrap_interval(scores), theirs)) / (theirs.high - theirs.low)
    assert error.max() < 0.08
