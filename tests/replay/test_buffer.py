"""Replay against a naive twin that keeps every step in a list."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playout import PlayoutError
from playout.replay.blocks import Recorder
from playout.replay.buffer import Replay, layout_for

GAMMA = 0.9


class World:
    """Environments whose every observation is a new number, with the history of each."""

    def __init__(self, envs, n_step, frames, seed, end_chance=0.2, first=0):
        self.rng, self.n_step, self.frames = np.random.default_rng(seed), n_step, frames
        self.end_chance, self.made = end_chance, first
        self.playing = [self.new_episode() for _ in range(envs)]
        self.episodes = list(self.playing)
        self.recorder = Recorder(self.view(self.playing), n_step, GAMMA, frames)
        self.layout = layout_for(self.view(self.playing), np.zeros(1, np.int32), frames)

    def new_episode(self):
        return {"seen": [self.number()], "actions": [], "rewards": [], "terminated": False}

    def number(self):
        self.made += 1
        return self.made

    def view(self, episodes):
        seen = np.array([episode["seen"][-1] for episode in episodes])
        return {"observation": seen[:, None], "mask": seen[:, None] % [2, 3] > 0, "label": -seen}

    def step(self):
        size = len(self.playing)
        actions, rewards = self.rng.integers(5, size=size), self.rng.normal(size=size)
        terminated, truncated = self.rng.random((2, size)) < self.end_chance / 2
        ended = []
        for e, episode in enumerate(self.playing):
            episode["seen"].append(self.number())
            episode["actions"].append(actions[e])
            episode["rewards"].append(rewards[e])
            episode["terminated"] = terminated[e]
            if terminated[e] or truncated[e]:
                ended.append(episode)
                self.playing[e] = self.new_episode()
                self.episodes.append(self.playing[e])
        last = self.view(ended) if ended else None
        self.recorder.record(actions, self.view(self.playing), rewards, terminated, truncated, last)

    def truth(self):
        """From each observation that was acted on, to its transition."""
        table = {}
        for episode in self.episodes:
            seen, length = episode["seen"], len(episode["actions"])
            padded = seen[:1] * (self.frames - 1) + seen
            for t in range(length):
                end = min(t + self.n_step, length)
                dead = episode["terminated"] and end == length
                table[seen[t]] = {
                    "observation": padded[t : t + self.frames],
                    "next_observation": padded[end : end + self.frames],
                    "action": episode["actions"][t],
                    "return": sum(GAMMA**k * r for k, r in enumerate(episode["rewards"][t:end])),
                    "discount": 0.0 if dead else GAMMA ** (end - t),
                    "next_mask": [seen[end] % 2 > 0, seen[end] % 3 > 0],
                    "label": -seen[t],
                }
        return table


def feed(replay, world, steps, every, source="", flush=False):
    for t in range(1, steps + 1):
        world.step()
        if t % every == 0 and (block := world.recorder.take()):
            replay.add(block, source)
    if flush and (block := world.recorder.take(flush=True)):
        replay.add(block, source)


def check(replay, truth, draws=2000):
    batch, _ = replay.sample(np.random.default_rng(0), (draws,))
    keys = batch["observation"].reshape(draws, -1)[:, -1].tolist()
    for name in truth[keys[0]]:
        expected = np.array([truth[key][name] for key in keys], float).reshape(draws, -1)
        np.testing.assert_allclose(batch[name].reshape(draws, -1), expected, atol=1e-5)
    return set(keys)


@settings(max_examples=60)
@given(
    envs=st.integers(1, 4),
    n_step=st.integers(1, 5),
    frames=st.integers(1, 4),
    every=st.integers(1, 9),
    sampling=st.sampled_from([{}, {"alpha": 0.6}, {"recency": 0.1}]),
    wraps=st.booleans(),
    end_chance=st.sampled_from([0.0, 0.2, 2.0]),
    seed=st.integers(0, 99),
)
def test_samples_are_the_true_transitions(
    envs, n_step, frames, every, sampling, wraps, end_chance, seed
):
    world = World(envs, n_step, frames, seed, end_chance)
    capacity = 4 * envs * (every + n_step + frames) if wraps else 1000
    replay = Replay(world.layout, capacity, frames=frames, **sampling)
    feed(replay, world, 150 if wraps else 25, every, flush=True)
    truth = world.truth()
    drawn = check(replay, truth)
    assert replay.written == world.made, "each observation is stored exactly once"
    if not wraps:
        assert drawn == set(truth)
        assert replay.transitions == len(truth)


@pytest.mark.parametrize(("steps", "capacity"), [(1000, 5000), (2700, 1000)])
def test_with_a_recency_of_1_half_of_the_draws_are_from_the_newest_quarter(steps, capacity):
    world = World(1, 1, 1, 0, end_chance=0.0)
    replay = Replay(world.layout, capacity, recency=1.0)
    feed(replay, world, steps, 50)
    ages = world.made - replay.sample(np.random.default_rng(0), (40_000,))[0]["observation"]
    assert ages.min() == 1 and 995 <= ages.max() <= 1000
    # The newest row is no transition yet. It would have had the square root of 1/1000.
    shares = (np.sqrt([0.04, 0.25, 0.81]) - 0.0316) / (1 - 0.0316)
    np.testing.assert_allclose([(ages < age).mean() for age in (40, 250, 810)], shares, atol=0.01)


def test_a_transition_worked_by_hand():
    def view(x):
        return {"observation": np.array([[x]])}

    no, yes, action = np.array([False]), np.array([True]), np.array([0])
    recorder = Recorder(view(10), n_step=2, gamma=0.5)
    recorder.record(action, view(11), np.array([1.0]), no, no, None)
    recorder.record(action, view(20), np.array([2.0]), no, yes, view(12))  # truncated
    recorder.record(action, view(30), np.array([4.0]), yes, yes, view(21))  # termination wins
    block = recorder.take(flush=True)
    seen = block.views["observation"].ravel()
    assert seen.tolist() == [10, 11, 12, 20, 21, 30]
    assert seen[block.row].tolist() == [10, 11, 20]
    assert seen[block.next_row].tolist() == [12, 12, 21]
    assert block.n_step_return.tolist() == [2.0, 2.0, 4.0]
    assert block.discount.tolist() == [0.25, 0.5, 0.0]


@pytest.mark.parametrize("frames", [1, 3])
def test_a_source_that_returns_after_its_rows_are_gone(frames):
    slow, fast = World(2, 3, frames, 0), World(2, 3, frames, 1, first=10**4)
    replay = Replay(slow.layout, 120, 0.5, frames)
    for _ in range(3):
        feed(replay, fast, 100, 5, "fast")
        feed(replay, slow, 10, 5, "slow")
        assert min(check(replay, slow.truth() | fast.truth())) < 10**4


def test_importance_weights_and_first_priorities():
    world = World(1, 1, 1, 0, end_chance=0)
    replay = Replay(world.layout, 100, alpha=0.5)
    for _ in range(3):
        world.step()
    replay.add(world.recorder.take(), errors=np.array([1.0, -4.0, 16.0]))
    batch, ids = replay.sample(np.random.default_rng(0), (70_000,), beta=0.5)
    np.testing.assert_allclose(np.bincount(ids) / len(ids), [1 / 7, 2 / 7, 4 / 7], atol=0.01)
    np.testing.assert_allclose(batch["weight"], np.array([1, 0.5**0.5, 0.5])[ids], rtol=1e-3)
    feed(replay, world, 1, 1)
    assert replay.tree.leaves[3] == pytest.approx(4, rel=1e-3), "new rows get the top priority"


def test_a_late_priority_misses_the_row_that_took_its_slot():
    world = World(2, 2, 1, 0)
    replay = Replay(world.layout, 64, alpha=1.0)
    feed(replay, world, 10, 2)
    _, ids = replay.sample(np.random.default_rng(0), (32,))
    feed(replay, world, 60, 2)
    before = replay.tree.leaves.copy()
    replay.update_priorities(ids, np.full(32, 1000.0))
    np.testing.assert_array_equal(replay.tree.leaves, before)


def test_saving_writes_only_what_changed_and_restores_all():
    def view():
        return {"observation": rng.integers(256, size=(1, 100_000), dtype=np.uint8)}

    def grow(steps):
        for _ in range(steps):
            recorder.record(np.array([1]), view(), np.ones(1), no, no, None)
            if block := recorder.take():
                replay.add(block)
        state, parts = replay.save()
        new = parts.keys() - disk.keys()
        disk.update({name: {k: v.copy() for k, v in parts[name]().items()} for name in new})
        return state, len(new)

    rng, no, disk = np.random.default_rng(0), np.array([False]), {}
    recorder, layout = Recorder(view(), 3, GAMMA), layout_for(view(), np.array([1]))
    replay = Replay(layout, 200, alpha=0.6)
    assert grow(190)[1] == 20
    for _ in range(6):  # Across the wrap-around.
        state, written = grow(4)
        assert written <= 2
    copy = Replay(layout, 200, alpha=0.6)
    copy.restore(state, disk.__getitem__)
    ours, theirs = (r.sample(np.random.default_rng(1), (300,))[0] for r in (replay, copy))
    for name in ours:
        np.testing.assert_array_equal(ours[name], theirs[name])


def test_memory_is_the_columns_plus_under_40_bytes_a_row():
    layout = layout_for({"observation": np.zeros((1, 8), np.float32)}, np.zeros(1, np.int32), 4)
    tracemalloc.start()
    replay = Replay(layout, 100_001, alpha=0.6, frames=4)
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 44 < used / replay.capacity < 44 + 40


def test_a_buffer_that_cannot_fit_is_refused_with_its_size():
    layout = layout_for({"observation": np.zeros((1, 84, 84), np.uint8)}, np.zeros(1, np.int32))
    with pytest.raises(PlayoutError, match=r"1,000,000,000 rows takes 7,072\.0 GB"):
        Replay(layout, 10**9)
