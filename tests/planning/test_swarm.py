"""Stepping, scoring and cloning, against answers worked by hand."""

import math

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import Table, ordering

from playout import PlayoutError
from playout.planning.action_repeat import Stepwise
from playout.planning.actions import Actions
from playout.planning.config import Hooks, SearchConfig
from playout.planning.defaults import resolved
from playout.planning.swarm import Swarm, Walkers, log_relative


def swarm(simulator=None, **settings):
    simulator = Stepwise(simulator or Table(np.zeros((100, 2))))
    return Swarm(simulator, resolved(SearchConfig(**settings)), Hooks(), 0)


def walkers(totals, observations=None):
    totals, rows = np.array(totals, float), np.arange(len(totals))
    seen = np.zeros((len(rows), 1)) if observations is None else np.array(observations)
    return Walkers(rows, seen, None, totals, totals, -totals, 0 * rows, rows, 0 * rows)


def test_relativisation():
    # The mean is 2 and the deviation √6, so z is −2/√6, −1/√6, ... as below.
    z = np.array([-2, -1, 3]) / math.sqrt(14 / 3)
    expected = [math.exp(z[0]), math.exp(z[1]), 1 + math.log(1 + z[2])]
    np.testing.assert_allclose(np.exp(log_relative(np.array([0.0, 1, 5]))), expected)
    assert not log_relative(np.full(7, 0.1)).any()
    assert not log_relative(np.array([0.1 + 0.2, 0.3])).any()


@pytest.mark.parametrize("balance", [0.3, 1.0])
def test_each_walker_copies_with_its_own_chance(balance):
    # Half have z = −1 and half z = 1. A poor one meets a rich one half of the time.
    chance = 0.5 * min(1, ((1 + math.log(2)) * math.e) ** balance - 1)
    size = 20_000
    sources = swarm().sources(walkers(np.arange(size) % 2), np.zeros(size, bool), balance)
    assert (sources[1::2] == np.arange(size)[1::2]).all()
    assert np.mean(sources[::2] % 2) == pytest.approx(chance, abs=0.02)


def test_the_last_reward_can_rank_in_place_of_the_total():
    crowd = walkers(np.arange(1000) % 2)
    sources = swarm(accumulate=False).sources(crowd, np.zeros(1000, bool), 1.0)
    assert np.mean(sources % 2) < 0.3


def test_outliers_are_copied_on_any_scale():
    seen = np.zeros((4000, 2))
    seen[:, 0], seen[::10, 1] = np.arange(4000) % 2 * 1e6, 1e-6
    shares = [
        np.mean(
            swarm(standardize=on).sources(walkers(np.zeros(4000), seen), seen[:, 0] < 0, 1) % 10
            == 0
        )
        for on in (True, False)
    ]
    assert shares[0] > 0.14 and shares[1] < 0.12


@given(st.lists(st.tuples(st.floats(-1e9, 1e9), st.booleans()), min_size=1, max_size=30))
def test_nobody_copies_the_dead_and_the_best_stays(rows):
    totals, dead = map(np.array, zip(*rows, strict=True))
    dead[0] = False
    crowd = walkers(totals, np.arange(len(rows))[:, None] ** 2)
    with np.errstate(all="raise", under="ignore"):
        sources = swarm().sources(crowd, dead, 100.0)
    assert not dead[sources].any()
    assert totals[sources].max() == totals[~dead].max()


def test_durations_follow_the_formula_and_the_allowance():
    moving = swarm(dt_mean=0, dt_std=4, min_dt=2, dt_unit=3)
    counts = moving.durations(walkers(np.zeros(20_000)), math.inf)
    assert counts.min() == 6 and not (counts % 3).any()
    assert np.mean(counts == 6) == pytest.approx(math.erf(3 / 4 / math.sqrt(2)), abs=0.01)
    assert moving.durations(walkers(np.zeros(100)), 700).sum() <= 700
    assert moving.durations(walkers(np.zeros(100)), 599) is None


@given(st.integers(0, 1000), st.booleans())
def test_holding_matches_a_naive_twin(seed, losses):
    rng = np.random.default_rng(seed)
    table = Table(rng.integers(-1, 9, (6, 3)), *rng.integers((6, 3), size=(2, 2, 2)).tolist())
    table.deaths, table.losses = rng.random((2, 6, 3)) < 0.1
    states = np.stack([rng.integers(6, size=9), np.zeros(9, int)], axis=1)
    actions, counts, before = rng.integers(3, size=9), rng.integers(1, 5, 9), states.copy()
    held = Stepwise(table).hold(states, actions, counts, losses)
    assert (states == before).all() and table.stepped == held.steps.sum()
    for row, ((time, _), action, count) in enumerate(zip(states, actions, counts, strict=True)):
        total = 0
        for t in range(time, min(time + count, 6)):
            total += table.rewards[t, action]
            lost = table.losses[t, action] or (losses and table.rewards[t, action] < 0)
            if lost or table.deaths[t, action]:
                break
        now = held.outcome
        assert (now.states[row, 0], now.rewards[row], now.lost[row]) == (t + 1, total, lost)
        assert (held.steps[row], held.last_rewards[row]) == (t + 1 - time, table.rewards[t, action])


def test_a_hold_stops_when_its_action_is_no_longer_legal():
    simulator = Stepwise(ordering(np.ones((4, 4))))
    held = simulator.hold(simulator.reset(0).states, np.array([2]), np.array([3]), False)
    assert held.steps.tolist() == [1]


@pytest.mark.parametrize(
    "space",
    [
        gym.spaces.Discrete(3, start=-5),
        gym.spaces.MultiDiscrete([2, 5], start=[1, -1]),
        gym.spaces.MultiBinary((2, 2)),
        gym.spaces.Box(-3, 4, (2,), np.int16),
        gym.spaces.Box(np.float32([0.1, 5]), np.float32([0.3, 5])),
        gym.spaces.Box(
            np.array([-np.inf, 2, -np.inf, 0]), np.array([np.inf, np.inf, -2, 1]), dtype=float
        ),
    ],
    ids=str,
)
def test_actions_lie_in_their_space(space):
    actions = Actions(space)
    drawn = actions.draw(np.random.default_rng(0), 200, None)
    assert len(np.unique(drawn, axis=0)) >= 3
    others = [actions.vote(drawn, np.zeros(200)), actions.idle(None)[0]]
    assert all(space.contains(action) for action in [*drawn, *others])


def test_the_vote_is_the_commonest_or_the_mean():
    discrete = Actions(gym.spaces.Discrete(4))
    assert discrete.vote(np.array([3, 1, 1]), np.array([9, 0, 0])) == 1
    assert discrete.vote(np.array([3, 1, 3, 1]), np.array([0, 2, 1, 0])) == 1
    box = Actions(gym.spaces.Box(-1, 1, (1,)))
    assert box.vote(np.array([[1.0], [-0.5]]), np.zeros(2)).tolist() == [0.25]
    with pytest.raises(PlayoutError, match="action space"):
        Actions(gym.spaces.Tuple([gym.spaces.Discrete(2)]))
