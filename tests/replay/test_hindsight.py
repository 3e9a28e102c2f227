"""Relabelled samples against a twin that keeps whole episodes in lists."""

import collections

import numpy as np
import pytest

from playout.replay.blocks import Recorder, block_of
from playout.replay.buffer import Replay, layout_for
from playout.replay.hindsight import Hindsight

GAMMA = 0.5


class Near:
    """A row is (episode, step, achieved, desired). The reward is minus the distance."""

    achieved, desired = slice(2, 3), slice(3, 4)

    def __init__(self, ends):
        self.ends = ends

    def rewards(self, achieved, desired):
        return -np.abs(achieved - desired)[:, 0]

    def terminations(self, achieved, desired):
        return (achieved == desired)[:, 0] & self.ends


def played(rng, ends, capacity, frames=1):
    """A replay of three environments side by side, and every episode's rows and whether it fell."""
    episodes, fell = [], collections.defaultdict(bool)

    def start():
        episodes.append([np.float32([len(episodes), 0, rng.integers(6), rng.integers(6)])])
        return episodes[-1][0]

    view = {"observation": np.array([start() for _ in range(3)])}
    recorder = Recorder(view, 1, GAMMA, frames)
    replay = Replay(layout_for(view, np.zeros(3, np.int32), frames), capacity, None, frames)
    for step in range(200):
        rows = view["observation"] + np.float32([0, 1, 0, 0])
        rows[:, 2] = rng.integers(6, size=3)
        falls, truncated = rng.random((2, 3)) < 0.07
        reached = Near(ends).terminations(rows[:, 2:3], rows[:, 3:])
        for row, falling in zip(rows, falls & ~reached, strict=True):
            episodes[int(row[0])].append(row)
            fell[int(row[0])] = falling
        over = falls | reached | truncated
        view = {
            "observation": np.array([start() if o else r for r, o in zip(rows, over, strict=True)])
        }
        last = {"observation": rows[over]} if over.any() else None
        reward = -np.abs(rows[:, 2] - rows[:, 3])
        recorder.record(np.zeros(3, np.int32), view, reward, falls | reached, truncated, last)
        if step % 4 == 3:
            replay.add(recorder.take())
    return replay, episodes, fell


@pytest.mark.parametrize("ends", [False, True])
@pytest.mark.parametrize(("n_step", "capacity", "frames"), [(1, 999, 1), (3, 90, 1), (4, 150, 2)])
def test_every_sample_is_what_its_episode_gives_for_its_goal(ends, n_step, capacity, frames):
    rng = np.random.default_rng(n_step)
    replay, episodes, fell = played(rng, ends, capacity, frames)
    batch = Hindsight(Near(ends), 0.8, n_step, GAMMA).relabel(
        replay, *replay.sample(rng, (2, 400)), rng
    )
    before, after = (batch[k].reshape(800, frames, 4) for k in ("observation", "next_observation"))
    for i, (episode, step, _, goal) in enumerate(before[:, -1].astype(int)):
        rows, total, weight = episodes[episode], 0.0, 1.0
        assert goal in [rows[0][3], *(row[2] for row in rows[step + 1 :])]
        for row in rows[step + 1 : step + 1 + n_step]:
            total, weight = total - weight * abs(row[2] - goal), weight * GAMMA
            if (ends and row[2] == goal) or (row is rows[-1] and fell[episode]):
                weight = 0.0
                break
        assert (batch["return"].flat[i], batch["discount"].flat[i]) == (total, weight)
        assert after[i, -1, :3].tolist() == row[:3].tolist()
        assert {*before[i, :, 3], *after[i, :, 3]} == {goal}
    assert all(episodes[int(r[0])][0][3] == r[3] for r in replay.columns["observation"][:90])


def test_four_of_five_goals_are_drawn_evenly_from_the_future():
    rows = np.float32([[0, step, step, -1] for step in range(5)])
    never, ended = np.zeros(4, bool), np.arange(4) == 3
    before, after, actions = {"observation": rows[:-1]}, {"observation": rows[1:]}, np.zeros(4, int)
    replay, rng = Replay(layout_for(before, actions), 20), np.random.default_rng(0)
    replay.add(block_of(before, after, actions, np.zeros(4), never, ended, 1, GAMMA))
    batch = Hindsight(Near(False), 0.8, 1, GAMMA).relabel(
        replay, *replay.sample(rng, (40_000,)), rng
    )
    goals = batch["observation"][batch["observation"][:, 1] == 0, 3]
    shares = [(goals == goal).mean() for goal in (-1, 0, 1, 2, 3, 4)]
    assert shares == pytest.approx([0.2, 0, 0.2, 0.2, 0.2, 0.2], abs=0.015)
