"""Fractal Monte Carlo and the baselines."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import Table, cheapest_order, homing, ordering

from playout.planning.config import SearchConfig
from playout.planning.defaults import resolved
from playout.planning.fmc import Adaptation
from playout.planning.replays import replay_score
from playout.planning.search import Search

every = pytest.mark.parametrize("algo", ["fmc", "shooting", "uct"])


def play(simulator, algo="fmc", **settings):
    search = Search(simulator, SearchConfig(algo=algo, **{"horizon": 5, **settings}))
    search.reason = search.run()
    search.score = replay_score(simulator, 0, search.actions()).score
    assert search.score == pytest.approx(search.planner.best().score)
    assert search.samples == sum(row["decision_samples"] for row in search.rows)
    return search


@every
def test_a_large_late_reward_is_preferred_to_a_small_early_one(algo):
    search = play(Table([[0, 1], [0, 0], [9, 9], [0, 3]], deaths=[(0, 1)]), algo)
    assert (search.reason, search.score) == ("ended", 12)
    assert max(row["decision_samples"] for row in search.rows) <= 64 * 5


@every
def test_masked_and_continuous_actions(algo):
    costs = [[0, 1, 9, 9], [9, 0, 9, 1], [9, 9, 0, 9], [9, 9, 1, 0]]
    assert play(ordering(costs), algo).score == -cheapest_order(costs) == -3
    assert play(homing(), algo, walkers=32).score > -12  # Idling costs 42.


@every
def test_a_life_lost_on_the_first_step_counts(algo):
    assert play(Table([[0, 5], [1, 1], [1, 1]], losses=[(0, 1)]), algo).actions()[0] == 0


@every
def test_an_exit_is_taken_when_every_step_costs(algo):
    assert play(Table(-np.ones((20, 2)), deaths=[(3, 1)]), algo).score == -4


@every
def test_each_decision_is_played_for_min_dt(algo):
    rewards = np.random.default_rng(0).random((24, 3))
    search = play(Table(rewards), algo, min_dt=2, dt_unit=3, horizon=12)
    assert search.actions().tolist() == [row["action"] for row in search.rows for _ in range(6)]


def test_terminated_walkers_do_not_vote_whatever_their_total():
    search = play(Table([[1, 3, 3], [1, 1, 1], [9, 9, 9]], deaths=[(0, 1), (0, 2)]), horizon=2)
    assert search.rows[0]["distribution"] == [1, 0, 0]
    assert search.rows[0]["best_rewards"] == [2, 3, 3]


def test_the_budget_stops_it_between_decisions():
    search = play(Table(np.ones((50, 2))), samples=1000)
    assert (search.reason, search.samples, len(search.actions())) == ("samples", 960, 3)
    assert play(Table(np.ones((50, 2))), stop_at=7).reason == "stop_at"


def controller(walkers=10, budget=200):
    settings = {"walkers": 10, "horizon": 20, "max_walkers": 20, "max_decision_samples": 400}
    return Adaptation(resolved(SearchConfig(algo="fmc", **settings)), walkers, budget, 1.0)


@pytest.mark.parametrize(
    ("before", "time", "after"),
    [
        ((10, 200), 30, (15, 200, 1.5)),
        ((20, 300), 30, (20, 200, 1.5)),
        ((10, 200), 16, (10, 250, 0.8)),
        ((10, 400), 16, (8, 400, 0.8)),
        ((20, 100), 40, (20, 80, 2.0)),  # No fewer than walkers × min_horizon.
    ],
)
def test_the_controllers_rules(before, time, after):
    steering = controller(*before)
    steering.adjust(time)
    assert (steering.walkers, steering.budget, steering.balance) == after


@given(st.lists(st.floats(0, 1000), max_size=30))
def test_the_controller_keeps_its_bounds(times):
    steering = controller()
    for time in times:
        steering.adjust(time)
        assert 2 <= steering.walkers <= 20 and 4 * steering.walkers <= steering.budget <= 400


def test_the_controller_steers_a_real_search():
    search = play(Table(np.ones((60, 2))), adaptive=True, walkers=8, dt_mean=2, dt_std=2)
    assert len({(row["walkers"], row["budget"]) for row in search.rows}) > 1
    assert all(row["decision_samples"] <= row["budget"] <= 80 for row in search.rows)
