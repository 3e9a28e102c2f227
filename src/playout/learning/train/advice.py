"""Advice for a run whose time goes to a slow simulator."""

import math

from playout.envs.adapter import GymBatch
from playout.runs.budget import Budget
from playout.workers.pool import cores

_PERIOD_SECONDS = 10.0
_SLOW_SECONDS = 1e-3  # For one step. With quicker ones, the learner soon limits the actors.
_SHARE = 0.7
_WORTH_SECONDS = 60.0  # Of the run that are left.


class SlowSimulator:
    """Suggests actors once the steps of `envs` have taken most of a period.

    `rollouts` says that the run learns from rollouts, which a resume with actors would enlarge.
    """

    def __init__(self, envs: GymBatch, rollouts: bool = False) -> None:
        self._envs = envs
        self._where = "a new run, with --start-from this one" if rollouts else "`playout resume`"
        self._last: tuple[float, float, int] | None = None  # The run's and the simulator's time.

    def __call__(self, budget: Budget, steps: int) -> str | None:
        now, last = budget.seconds, self._last
        if last is not None and now < last[0] + _PERIOD_SECONDS:
            return None
        self._last = now, self._envs.seconds, steps
        if last is None or steps == last[2]:
            return None
        seconds, inside, taken = (new - old for new, old in zip(self._last, last, strict=True))
        left = min(budget.limit - now, ((budget.total or math.inf) - steps) * seconds / taken)
        if inside < _SHARE * seconds or inside < _SLOW_SECONDS * taken or left < _WORTH_SECONDS:
            return None
        share, each = inside / seconds, 1000 * inside / taken
        return (
            f"The simulator takes {share:.0%} of the time, at {each:.3g} ms a step. "
            f"With --actors {max(2, cores())}, that many processes step it side by side. "
            f"You can stop this run with Ctrl-C, and give that flag to {self._where}."
        )
