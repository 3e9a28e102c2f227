"""A run's budget of steps or minutes: how far it has come, and how a resume extends it."""

import dataclasses
import time
from typing import Any, NamedTuple, TypeVar

from playout.errors import PlayoutError
from playout.learning.config import DEFAULT_STEPS, LoopConfig
from playout.runs.budget import ScheduleState

C = TypeVar("C", bound=LoopConfig)

ADJUSTABLE = (
    "steps",
    "minutes",
    "stop_at",
    "checkpoint_every",
    "eval_every",
    "actors",
    "actor_timeout",
    "max_restarts",
)
"""The settings that may change after a run has started."""

NOT_STARTED: dict[str, Any] = {"steps": 0, "seconds": 0.0, "furthest": 0.0, "stop_reason": None}
"""Stands in for the checkpoint of a run that has none."""


def with_budget(config: C, default_steps: int = DEFAULT_STEPS) -> C:
    """The config with its step budget and its evaluation period resolved."""
    steps = default_steps if config.steps is None and config.minutes is None else config.steps
    period = config.eval_every or _usual_period(2 * default_steps if steps is None else steps)
    return dataclasses.replace(config, steps=steps, eval_every=period)


def _usual_period(steps: int) -> int:
    return max(1000, steps // 20)


def extended(config: C, done: dict[str, Any], changes: dict[str, Any]) -> C:
    """The config for a resume, by `new_limits`. A default evaluation period follows the steps."""
    changes = {name: value for name, value in changes.items() if value is not None}
    for name in changes.keys() - set(ADJUSTABLE):
        raise PlayoutError(f"A training run has no --{name.replace('_', '-')}. Leave it out.")
    changes = new_limits(config, done, changes)
    if changes.get("steps") and config.steps and config.eval_every == _usual_period(config.steps):
        changes["eval_every"] = _usual_period(changes["steps"])
    return dataclasses.replace(config, **changes)


def new_limits(
    config: Any, done: dict[str, Any], changes: dict[str, Any], unit: str = "steps"
) -> dict[str, Any]:
    """The settings that a resume changes. `unit` is a new total, and `minutes` counts from now.

    `done` has the run's `unit`, `seconds` and `stop_reason`. A limit that has been reached is
    lifted when another is given.
    """
    given = dataclasses.replace(config, **changes)  # Checks them.
    changes = {name: getattr(given, name) for name in changes}
    if "minutes" in changes:
        changes["minutes"] += done["seconds"] / 60
    total, taken = getattr(config, unit), done[unit]
    if changes.get(unit, taken) < taken and changes[unit] != total:
        raise PlayoutError(
            f"The run has taken {taken:,} {unit} already, and --{unit} is the new total. "
            f"For {changes[unit]:,} more, give --{unit} {taken + changes[unit]}."
        )
    lifted: dict[str, Any] = {}
    if "minutes" in changes and total is not None and taken >= total:
        lifted[unit] = None
    if unit in changes and config.minutes is not None and done["seconds"] >= 60 * config.minutes:
        lifted["minutes"] = None
    if changes.keys() & {unit, "minutes"} and done["stop_reason"] == "stop_at":
        lifted["stop_at"] = None
    return lifted | changes


class Limits(NamedTuple):
    """A budget that is no `LoopConfig`'s, in steps of any kind."""

    steps: int | None
    minutes: float | None


class Budget:
    """Schedules follow the steps if there is a step budget, and otherwise the clock."""

    def __init__(
        self, config: LoopConfig | Limits, seconds: float = 0.0, furthest: float = 0.0
    ) -> None:
        self._steps = config.steps
        self._limit = float("inf") if config.minutes is None else 60 * config.minutes
        self._origin = time.monotonic() - seconds
        self.furthest = furthest

    @property
    def seconds(self) -> float:
        """Time spent training, over every sitting."""
        return time.monotonic() - self._origin

    def moment(self, steps: int) -> ScheduleState:
        fraction = min(1.0, steps / self._steps if self._steps else self.seconds / self._limit)
        self.furthest = max(self.furthest, fraction)
        return ScheduleState(steps, fraction, self.furthest)

    def used(self, steps: int) -> float:
        """The share that is gone of whichever limit is nearer."""
        return min(1.0, max(steps / self._steps if self._steps else 0, self.seconds / self._limit))

    def spent(self, steps: int) -> str | None:
        """The name of a limit that has been reached."""
        if self._steps and steps >= self._steps:
            return "steps"
        return "minutes" if self.out_of_time() else "steps" if self._steps == 0 else None

    def out_of_time(self) -> bool:
        return self.seconds >= self._limit

    def overdue(self) -> bool:
        """True once evaluations may overrun the time budget no further."""
        return self.seconds >= self._limit + max(3.0, 0.05 * self._limit)
