"""Whether another planner suits a simulator better, judged by the rewards of a plan on it."""

import numpy as np

from playout.planning.actions import Actions

_LEAST_STEPS = 8
_DENSE = 0.8  # The share of steps at which the reward changes.


def better_algo(
    algo: str, actions: Actions, smooth: bool, rewards: np.ndarray, terminated: bool
) -> str | None:
    """`smooth` says that observations are floats. `rewards` has one for each step."""
    if len(rewards) < _LEAST_STEPS:
        return None
    changes, sizes = np.mean(rewards[1:] != rewards[:-1]), np.abs(rewards)
    if algo != "wave" and not changes and (rewards[0] == 0 or (rewards[0] < 0 and not terminated)):
        return "wave"
    # Where one step pays the most, the others only price the actions on the way to a far goal.
    if changes < _DENSE or sizes.max() > sizes.sum() / 2:
        return None
    if actions.continuous:
        return None if algo in ("icem", "fmc") else "icem"
    return "fmc" if algo == "wave" and smooth else None
