"""Moving walkers along plans, which give an action for each step."""

import numpy as np

from playout.planning.states import join, take
from playout.planning.swarm import Move, Swarm, Walkers


def follow_plans(
    swarm: Swarm,
    walkers: Walkers,
    plans: np.ndarray,
    counts: np.ndarray,
    guided: np.ndarray | None = None,
) -> Move:
    """Each walker takes `counts` steps of its row of `plans`, unless it dies first.

    `guided` walkers take the prior's actions, and an action that is not legal is drawn again.
    Both are written into `plans`. The result is as if one hold had led there.
    """
    if guided is None and (rolled := swarm.roll_out(walkers, plans, counts)):
        return rolled
    size, length = plans.shape[:2]
    period, flat = swarm.config.period, plans.reshape(size, length, -1)
    changes = np.where((flat[:, 1:] != flat[:, :-1]).any(axis=2), np.arange(1, length), length)
    ends = np.minimum.accumulate(np.c_[changes, np.full(size, length)][:, ::-1], axis=1)[:, ::-1]
    ends = np.minimum(ends, counts[:, None])  # Where each step's run of one action stops.
    rows, done, before = np.arange(size), np.zeros(size, np.int64), walkers
    parts: list[tuple[np.ndarray, Move]] = []
    while len(rows):
        actions, until = plans[rows, done], ends[rows, done]
        drawn = np.zeros(len(rows), bool) if guided is None else guided[rows]
        until = np.where(drawn, np.minimum(done + period, counts[rows]), until)
        if walkers.masks is not None:
            drawn = drawn | ~swarm.actions.legal(actions, walkers.masks)
        if drawn.any():
            actions[drawn] = swarm.draw(take(walkers, np.flatnonzero(drawn)))
        move = swarm.move(walkers, actions, until - done)
        for i in np.flatnonzero(drawn).tolist():
            plans[rows[i], done[i] : done[i] + move.steps[i]] = actions[i]
        walkers, done = move.walkers, done + move.steps
        stops = move.dead | (done >= counts[rows])
        if stops.any():
            parts.append(take((rows, move), np.flatnonzero(stops)))
            walkers, rows, done = take((walkers, rows, done), np.flatnonzero(~stops))
    order, joined = join(parts)
    whole: Move = take(joined, order.argsort())
    moved = whole.walkers._replace(last=whole.walkers.total - before.total)
    return whole._replace(walkers=moved, steps=moved.time - before.time)


def shifted(plans: np.ndarray, steps: int) -> np.ndarray:
    """What is left of each plan after `steps`, made as long again by holding its last action."""
    return plans.take(np.arange(plans.shape[1]) + steps, axis=1, mode="clip")
