"""What keeps the wave from getting stuck: the archive, novelty and hazards."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toys import Table

from playout import BatchSimulator, Outcome
from playout.planning.backtracking import AdaptiveBacktracker
from playout.planning.config import SearchConfig
from playout.planning.novelty import Novelty
from playout.planning.replays import replay_score
from playout.planning.search import Search
from playout.planning.swarm import Walkers

MOVES = np.array([[0, 1], [0, -1], [1, 0], [-1, 0]])


def wave(simulator, **settings):
    search = Search(simulator, SearchConfig(**{"dt_mean": 1, "walkers": 8, **settings}))
    search.reason, search.best = search.run(), search.planner.best()
    real = replay_score(simulator, 0, search.actions())
    assert (real.score, real.steps) == (pytest.approx(search.best.score), search.best.steps)
    assert search.samples <= settings["samples"]
    return search


def winding(rows=5, width=9):
    """A corridor that winds to and fro, with one reward at its end. A clock and noise show too."""
    free = np.zeros((2 * rows + 1, width + 2), bool)
    free[1::2, 1:-1] = free[2:-1:4, -2] = free[4:-1:4, 1] = True

    def step(states, actions):
        moved = states[:, :2] + MOVES[actions]
        place = np.where(free[tuple(moved.T)][:, None], moved, states[:, :2])
        there = (place == (2 * rows - 1, width)).all(axis=1)
        return np.c_[place, states[:, 2] + 1, (states[:, 3] * 37 + 11) % 251], there, there

    return BatchSimulator(step, np.array([1, 1, 0, 0]), 4)


def test_the_frontier_leads_through_a_maze_that_the_swarm_alone_does_not():
    settings = {"samples": 9000, "stop_at": 1, "max_episode_steps": 300}
    assert [wave(winding(), seed=seed, **settings).reason for seed in range(2)] == ["stop_at"] * 2
    assert wave(winding(), archive=0, **settings).reason == "samples"


class Dying:
    """Action 1 pays, but every tenth step it starts an animation, which ends in a lost life."""

    action_space = Table([[0, 0]]).action_space

    def reset(self, seed):
        return Outcome(np.zeros((1, 3), int), np.zeros((1, 3), np.uint8), 0, False)

    def step(self, states, actions):
        time, dying, place = states.T
        dying = np.where(dying > 0, dying + 1, (time % 10 == 9) & (actions == 1))
        states = np.c_[time + 1, dying % 7, np.abs(place + 2 * actions - 1) % 200]
        return Outcome(states, states.astype(np.uint8), actions, False, lost=dying == 7)


def test_a_byte_that_announces_a_loss_is_learned_and_avoided():
    search = wave(Dying(), samples=4000)
    assert search.planner._hazards._alarms.tolist() == [1]
    assert not search.actions()[9:-10:10].any()
    assert search.best.score > 1.3 * wave(Dying(), samples=4000, archive=0).best.score


def test_a_penalty_is_not_blamed_on_the_bytes_before_it():
    class Fined(Dying):
        def step(self, states, actions):
            now = super().step(states, actions)
            return now._replace(rewards=np.where(now.lost, -9, actions))

    assert not len(wave(Fined(), samples=1500).planner._hazards._alarms)


def at(time):
    zero = np.zeros(1)
    return Walkers(zero, zero, None, zero, zero, zero, np.array([time]), zero, zero)


def test_short_retries_come_more_often_and_a_timer_is_one_obstacle_by_any_way():
    back, time, returns = AdaptiveBacktracker(at(0), 3, lambda: 10), 0, []
    for hold in itertools.cycle([10, 5]):
        for now in range(time + hold, 1001, hold):
            back.advance(at(now))
        time = back.go_back(at(1005)).time[0]
        if time == 1005:
            break
        returns.append(101 - back.depth)
    # Each costs (distance + 2)(failures + 1)(tries + 1), and they may come to 4(2³ − 1) in all.
    assert (
        np.log2(returns).astype(int).tolist() == [1, 2, 3, 1] and back.before_loss.depth <= 101 - 32
    )


def test_the_swarm_keeps_only_a_few_earlier_swarms():
    back = AdaptiveBacktracker(at(0), 3, lambda: 1)
    for time in range(3, 3000, 3):
        back.advance(at(time))
    depths = np.array([saved.depth for saved in back.snapshots()])
    assert len(depths) < 40 and depths[0] == 0
    assert (np.diff(depths) <= np.maximum(2997 - depths[1:], 3)).all()


def test_actions_that_pay_come_to_be_drawn_more_often():
    table = Table(np.tile(np.eye(12)[7], (300, 1)))
    learned, uniform = (wave(table, samples=1200, walkers=4, archive=n) for n in (64, 0))
    assert learned.planner._prior.shares.argmax() == 7
    assert learned.best.score > 1.5 * uniform.best.score


def test_rarity_is_one_over_the_visits_in_each_context():
    novelty, rows = Novelty(), np.array([[0, 0]] * 4 + [[1, 1]])
    novelty.visit(rows, np.zeros(5, int))
    assert novelty.rarity(rows[3:], np.zeros(2, int)) == pytest.approx(np.array([1 / 4, 1]) * 1.3)
    assert novelty.rarity(rows[:1], np.ones(1, int)) == pytest.approx(1.3)


@settings(max_examples=12)
@given(st.integers(0, 999), st.integers(1, 5), st.sampled_from([1, 64]), st.booleans())
def test_whatever_is_explored_the_plan_plays_as_it_was_found(seed, walkers, archive, can_win):
    rng = np.random.default_rng(seed)
    places = [[(rng.integers(70), rng.integers(2)) for _ in range(12)] for _ in range(2)]
    table = Table(rng.random((70, 2)) < 0.01, deaths=places[0][:4], losses=places[1])
    settings = {"walkers": walkers, "archive": archive, "can_win": can_win, "dt_std": seed % 2}
    assert wave(table, samples=110 * walkers, seed=seed, **settings).best.steps
