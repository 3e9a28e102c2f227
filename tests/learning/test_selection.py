"""Choosing among policies whose true returns are known."""

import numpy as np

from playout.envs.contract import Played
from playout.learning.config import LoopConfig
from playout.learning.selection import Selection
from playout.learning.source import completed


def score(weights, seeds):
    """A policy returns `lucky` in a small evaluation, and `true` ± `spread` in a large one."""
    yield
    mean = weights.get("lucky", weights["true"]) if len(seeds) == 4 else weights["true"]
    returns = mean + weights.get("spread", 0) * np.resize([-1.0, 1], len(seeds))
    return Played(returns, np.ones(len(seeds)))


def never():
    return False


def make(**settings):
    return Selection(LoopConfig(eval_episodes=4, keep_best=2, **settings), score)


def test_the_best_few_are_kept_and_ties_go_to_the_later():
    selection = make()
    for steps, true in enumerate([1, 7, 3, 7, 2]):
        completed(selection.evaluate({"true": true}, steps, 0, never))
    assert [candidate.steps for candidate in selection.best] == [3, 1]


def test_luck_does_not_reach_the_target():
    selection = make(stop_at=10)
    assert not completed(selection.evaluate({"true": 9, "lucky": 20}, 1, 0, never))[1]
    assert not completed(selection.evaluate({"true": 10.5, "spread": 10}, 2, 0, never))[1]
    assert completed(selection.evaluate({"true": 10}, 3, 0, never))[1]
    assert selection.best[0].steps == 3


def test_the_final_comparison_undoes_luck():
    selection = make()
    completed(selection.evaluate({"true": 1, "lucky": 9}, 1000, 0, never))
    completed(selection.evaluate({"true": 2, "lucky": 8}, 2000, 0, never))
    latest, _ = completed(selection.evaluate({"true": 5, "lucky": 0}, 3000, 0, never))
    completed(selection.compare_best(latest, never))
    assert [(c.steps, c.mean_return) for c in selection.best] == [(3000, 5), (2000, 2)]


def test_an_evaluation_that_is_cut_short_leaves_no_trace():
    selection = make()
    assert completed(selection.evaluate({"true": 1}, 1, 0, lambda: True)) is None
    assert selection.best == []
