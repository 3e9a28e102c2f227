"""A run's budget of work or minutes: how much is used, and how a resume extends it."""

import dataclasses
import math
import time
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from playout.errors import PlayoutError
from playout.runs.config import RunConfig
from playout.runs.files import Tree

C = TypeVar("C", bound=RunConfig)

Changes = Mapping[str, int | float]
"""The settings that were given to `resume`."""


class ScheduleState(NamedTuple):
    """Where a run stands, for schedules."""

    steps: int
    fraction: float  # Of the budget. It falls back when a run is extended.
    furthest: float  # The highest fraction so far: exploration never starts over.


class Budget:
    """A `total` of work in some `unit`, a number of `minutes`, or both.

    Schedules follow the work if it has a total, and otherwise the clock. `seconds` and `furthest`
    are those of the checkpoint that the run resumes from.
    """

    def __init__(
        self,
        total: int | None,
        minutes: float | None,
        seconds: float = 0.0,
        furthest: float = 0.0,
        unit: str = "steps",
    ) -> None:
        self.total, self.furthest, self._unit = total, furthest, unit
        self.limit = math.inf if minutes is None else 60 * minutes  # In seconds.
        self._origin = time.monotonic() - seconds

    @property
    def seconds(self) -> float:
        """The time that the run has taken, earlier resumes included."""
        return time.monotonic() - self._origin

    def schedule(self, count: int) -> ScheduleState:
        fraction = min(1.0, count / self.total if self.total else self.seconds / self.limit)
        self.furthest = max(self.furthest, fraction)
        return ScheduleState(count, fraction, self.furthest)

    def used(self, count: int) -> float:
        """The share that is gone of whichever limit is nearer."""
        return min(1.0, max(count / self.total if self.total else 0, self.seconds / self.limit))

    def spent(self, count: int) -> str | None:
        """The name of a limit that has been reached: the unit, or "minutes"."""
        if self.total and count >= self.total:
            return self._unit
        return "minutes" if self.out_of_time() else self._unit if self.total == 0 else None

    def out_of_time(self) -> bool:
        return self.seconds >= self.limit

    def overdue(self) -> bool:
        """True once final work, such as an evaluation, may overrun the minutes no further."""
        return self.seconds >= self.limit + max(3.0, 0.05 * self.limit)


def extended(config: C, done: Tree | None, changes: Changes, unit: str = "steps") -> C:
    """The config for a resume. `unit` is a new total, and `minutes` counts from now.

    `done` is the checkpoint, or whatever else has the run's `unit`, `seconds` and `stop_reason`.
    A limit that has been reached is lifted when another is given.
    """
    done = done or {unit: 0, "seconds": 0.0, "stop_reason": None}
    given = config.replace(changes)
    total, wanted, taken = getattr(config, unit), getattr(given, unit), done[unit]
    if wanted != total and wanted < taken:
        raise PlayoutError(
            f"The run has taken {taken:,} {unit} already, and --{unit} is the new total. "
            f"For {wanted:,} more, give --{unit} {taken + wanted}."
        )
    lifted: dict[str, None] = {}
    if "minutes" in changes and total is not None and taken >= total:
        lifted[unit] = None
    if unit in changes and config.minutes is not None and done["seconds"] >= 60 * config.minutes:
        lifted["minutes"] = None
    if changes.keys() & {unit, "minutes"} and done["stop_reason"] == "stop_at":
        lifted["stop_at"] = None
    if "minutes" in changes and given.minutes is not None:
        given = dataclasses.replace(given, minutes=given.minutes + done["seconds"] / 60)
    return given.replace({name: None for name in lifted if name not in changes})
