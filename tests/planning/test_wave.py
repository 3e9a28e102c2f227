"""Swarm Wave and its tree, on problems whose best episode is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import Table, cheapest_order, homing, ordering, slow_poison

from playout import BatchSimulator
from playout.planning.config import Hooks, SearchConfig
from playout.planning.replays import replay_score
from playout.planning.search import Search
from playout.planning.tree import ROOT, Branch, Tree


def wave(simulator, hooks=Hooks(), **settings):  # noqa: B008
    search = Search(simulator, SearchConfig(**{"samples": 20_000, **settings}), hooks)
    search.reason, search.best = search.run(), search.planner.best()
    real = replay_score(simulator, 0, search.actions())
    assert (real.score, real.steps) == (pytest.approx(search.best.score), search.best.steps)
    return search


@given(st.lists(st.tuples(st.integers(0, 99), st.booleans()), min_size=1, max_size=60))
def test_the_tree_matches_a_naive_twin(script):
    tree, paths = Tree(), {ROOT: []}
    for action, (pick, prune) in enumerate(script):
        parent = sorted(paths)[pick % len(paths)]
        edge = Branch(np.array([action]), np.array([2]), np.array([0.5]))
        node = tree.add(np.array([parent]), edge).item()
        paths[node] = [*paths[parent], action]
        if prune:
            held = [node, *sorted(paths)[:: pick + 1]]
            wanted = {tuple(paths[n][:k]) for n in held for k in range(1, len(paths[n]) + 1)}
            numbers = tree.prune(np.array(held))
            paths = {int(numbers[n]): path for n, path in paths.items() if tuple(path) in wanted}
            paths[ROOT] = []
            assert len(tree) == len(wanted)
    for node, path in paths.items():
        assert tree.branch(node).each_step().tolist() == np.repeat(path, 2).tolist()
    inner = {tuple(path[:-1]) for path in paths.values()}
    assert set(tree.leaves()) == {n for n, path in paths.items() if tuple(path) not in inner}


def test_it_finds_the_best_of_each_step_and_counts_its_samples():
    rewards = np.random.default_rng(0).integers(0, 10, (12, 3))
    table = Table(rewards)
    search = Search(table, SearchConfig(samples=20_000, dt_mean=1))
    assert search.run() == "samples"
    assert search.planner.best()[:3] == (rewards.max(axis=1).sum(), 12, True)
    assert 19_800 < search.samples == table.stepped <= 20_000


def test_masked_and_continuous_actions():
    costs = np.random.default_rng(1).integers(1, 50, (7, 7))
    assert wave(ordering(costs)).best.score == -cheapest_order(costs)
    assert wave(homing(), samples=20_000).best.score > -9  # The best is −2.1, and idling −42.


@pytest.mark.parametrize("walkers", [1, 8])
def test_there_is_a_way_back_when_every_walker_dies(walkers):
    for seed in range(5):
        search = wave(slow_poison(20), walkers=walkers, dt_mean=1, balance=5, seed=seed, stop_at=40)
        assert (search.reason, search.best.steps) == ("stop_at", 40)


def test_a_loss_is_avoided_if_it_can_be_and_accepted_if_not():
    table = Table(np.tile([1, 2], (30, 1)), losses=[(0, 1), (9, 0), (9, 1)])
    search = wave(table, dt_mean=1, stop_at=59)
    assert search.reason == "stop_at" and search.actions().tolist() == [0] + [1] * 29


def test_under_can_win_a_negative_reward_kills_and_a_win_stops():
    table = Table([[-1, 0], [0, 0], [0, 0], [0, 0]], deaths=[(2, 1)])
    search = wave(table, can_win=True, dt_mean=1)
    assert search.reason == "won" and search.actions()[[0, 2]].tolist() == [1, 1]
    assert wave(table, dt_mean=1).reason == "samples"


def test_a_sure_win_needs_an_opponent():
    settings = {"can_win": True, "sure_wins": True, "dt_mean": 1, "walkers": 2, "samples": 900}
    ends = [(4, action) for action in range(3)]
    scoring = Table(np.tile([1, 2, 3], (6, 1)), deaths=ends)
    alone = wave(scoring, **settings)
    assert wave(scoring, archive=0, **settings).reason == "won"
    assert (alone.reason, alone.best.score) == ("samples", 15)
    assert wave(Table(np.tile([-1, 1, 1], (6, 1)), deaths=ends), **settings).reason == "won"


def test_an_unfinished_path_does_not_pass_for_a_cheap_one():
    search = wave(Table(-np.ones((50, 2))), stop_at=-20, samples=10_000)
    assert (search.reason, search.best[:3]) == ("samples", (-50, 50, True))
    assert wave(Table(-np.ones((50, 2))), samples=640, dt_mean=1).best[:3] == (-10, 10, False)
    assert wave(Table([[5], [-3]]), dt_mean=1).best[:3] == (2, 2, True)


def test_pruning_keeps_memory_to_the_living_paths_and_changes_nothing():
    table = Table(np.random.default_rng(0).random((60, 4)))
    settings = {"dt_mean": 1, "walkers": 32, "archive": 64}
    small, large = (wave(table, samples=n, **settings) for n in (10_000, 40_000))
    assert max(len(small.planner.tree), len(large.planner.tree)) < 4000
    whole = wave(table, samples=10_000, prune=False, record=True, **settings)
    assert len(whole.tree()) > 9000 and (whole.actions() == small.actions()).all()
    for node in whole.tree().leaves()[::500]:
        branch = whole.tree().branch(node)
        assert replay_score(table, 0, branch.each_step()).score == pytest.approx(
            branch.rewards.sum()
        )
        assert branch.observations[:, 0].tolist() == np.cumsum(branch.steps).tolist()


def test_the_users_own_functions():
    table = Table(np.tile([0, 1, 2], (12, 1)))
    only_one = Hooks(prior=lambda seen, masks, rng: np.ones(len(seen), int))
    assert set(wave(table, only_one).actions()) == {1}
    contrary = wave(table, Hooks(reward=lambda now: -now.rewards))
    assert contrary.best.score == 0
    early = wave(table, Hooks(end=lambda now: now.observations[:, 0] >= 5), dt_mean=1)
    assert early.best[:2] == (10, 5)
    hooks = Hooks(dt=lambda seen, rng: np.full(len(seen), 3), observation=lambda now: now.rewards)
    search = wave(table, hooks, record=True)
    path = search.planner.path()
    assert path.steps.tolist() == [3] * 4 and path.observations.tolist() == [6] * 4


def test_skipped_steps_are_idle_and_free():
    search = wave(Table(np.tile([1, 2], (9, 1))), skip=4, samples=64 * 5, dt_mean=1)
    assert search.actions().tolist() == [0] * 4 + [1] * 5 and search.best.score == 14


def test_a_simulator_may_reuse_its_arrays():
    buffer = np.zeros((64, 1))

    def step(states, actions):
        out = buffer[: len(actions)]
        out[:] = states + actions[:, None]
        return out, out[:, 0], False

    search = wave(BatchSimulator(step, np.zeros(1), 2), dt_mean=2, dt_std=2, max_episode_steps=10)
    assert search.best.score == 55


def test_a_win_after_an_accepted_loss_is_not_the_end():
    table = Table([[-1, 0], [0, 0], [0, -1], [1, 1]], deaths=[(3, 0), (3, 1)])
    for seed in range(8):
        search = wave(table, can_win=True, walkers=1, patience=0, dt_mean=1, seed=seed)
        assert (search.reason, search.best.score) == ("won", 1)
