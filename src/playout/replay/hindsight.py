"""Hindsight experience replay (Andrychowicz et al., 2017), with goals from the episode's future.

Replay holds single steps, so each row links to the next of its episode. Sampling follows those
links, to draw a goal and to sum the n-step return for it. Nothing more is stored.
"""

from typing import NamedTuple, Protocol

import numpy as np

from playout.kernels import kernel
from playout.replay.blocks import Columns
from playout.replay.buffer import Replay

HORIZON = 1000
"""The most steps ahead that a goal is drawn from."""


class Goals(Protocol):
    """Where an observation's row holds its goals, and what a step gives for any goal."""

    achieved: slice
    desired: slice

    def rewards(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        """The `[B]` rewards of steps that end at these achieved goals."""

    def terminations(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        """Whether each such step ends its episode on account of the goal."""

    def check(self, before: np.ndarray, after: np.ndarray, rewards: np.ndarray) -> None:
        """Raise unless real steps between these rows got what `rewards` gives for them."""


class Hindsight(NamedTuple):
    """Gives a `share` of sampled steps a new goal, and all of them their returns of `n_step`."""

    goals: Goals
    share: float
    n_step: int
    gamma: float

    def relabel(
        self, replay: Replay, batch: Columns, ids: np.ndarray, rng: np.random.Generator
    ) -> Columns:
        """`batch` and `ids` are what `replay.sample` gave."""
        goals, columns = self.goals, replay.columns
        chosen = rng.random(ids.size) < self.share
        draws = np.where(chosen, rng.random(ids.size), -1.0)
        path, future = _follow(columns["ahead"], ids.ravel() % replay.capacity, self.n_step, draws)
        starts, ends = path[:, :-1], path[:, 1:]
        counted = starts != ends
        rewards, ended = columns["return"][starts], columns["discount"][starts] == 0

        rows, new = columns["observation"], counted & chosen[:, None]
        goal = rows[future, goals.achieved]
        if new.any():
            reached, wanted = rows[ends[new], goals.achieved], goal[new.nonzero()[0]]
            if (over := new & ended).any():  # An end that the old goal caused does not carry over.
                last = rows[ends[over]]
                ended[over] = ~goals.terminations(last[:, goals.achieved], last[:, goals.desired])
            rewards[new] = goals.rewards(reached, wanted)
            ended[new] |= goals.terminations(reached, wanted)

        ended &= counted
        counted &= ended.cumsum(axis=1) - ended == 0
        spans = counted.sum(axis=1)
        returns = (rewards * counted * self.gamma ** np.arange(self.n_step)).sum(axis=1)
        discounts = np.where(ended.any(axis=1), 0.0, self.gamma**spans)
        batch = batch | replay.following(path[np.arange(ids.size), spans].reshape(ids.shape))
        batch["return"] = returns.astype(np.float32).reshape(ids.shape)
        batch["discount"] = discounts.astype(np.float32).reshape(ids.shape)
        for name in ("observation", "next_observation"):
            frames = batch[name].reshape(ids.size, -1, rows.shape[1])
            frames[chosen, :, goals.desired] = goal[chosen, None]
        return batch

    def with_achieved_goals(self, rows: np.ndarray) -> np.ndarray:
        """The rows, and then each again with its achieved goal as the desired one."""
        again = rows.copy()
        again[:, self.goals.desired] = rows[:, self.goals.achieved]
        return np.concatenate([rows, again])


@kernel()
def _follow(
    ahead: np.ndarray, slots: np.ndarray, n_step: int, draws: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each slot with its next `n_step`, and one later slot of its episode, if its draw is not < 0.

    A path stays at the episode's last row once it is there.
    """
    path = np.empty((len(slots), n_step + 1), np.int64)
    future, later = slots.copy(), np.empty(HORIZON, np.int64)
    for i, first in enumerate(slots):
        path[i, 0] = slot = first
        for k in range(n_step):
            path[i, k + 1] = slot = (slot + ahead[slot]) % len(ahead)
        slot, count = first, 0
        while draws[i] >= 0 and count < HORIZON and ahead[slot]:
            slot += ahead[slot]
            later[count] = slot = slot - len(ahead) if slot >= len(ahead) else slot
            count += 1
        if count:
            future[i] = later[int(draws[i] * count)]
    return path, future
