"""Turns a loop's events into rows of metrics and a line of progress."""

import collections
import statistics
import time
from typing import Any

from playout.learning.loop import Event
from playout.runs.progress import duration

_WINDOW = 50


class Journal:
    """Remembers the latest episodes and updates. Speeds count from where it is made."""

    def __init__(
        self, steps: int, updates: int, used: float, state: dict[str, Any] | None = None
    ) -> None:
        self._episodes: int = state["episodes"] if state else 0
        self._recent = collections.deque(state["recent"] if state else (), maxlen=_WINDOW)
        self._metrics: dict[str, float] = {}
        self._start = self._last_row = (time.monotonic(), steps)
        self._last_updates, self._used_at_start = updates, used

    def note(self, event: Event) -> None:
        if event.episodes:
            self._episodes += len(event.episodes)
            self._recent.extend(event.episodes)
        if event.metrics:
            self._metrics |= event.metrics

    def row(self, steps: int, updates: int) -> dict[str, Any]:
        speed = _speed(self._last_row, steps)
        learning = _speed((self._last_row[0], self._last_updates), updates)
        self._last_row, self._last_updates = (time.monotonic(), steps), updates
        return {
            "episodes": self._episodes,
            "return": self._mean(0),
            "length": self._mean(1),
            **self._metrics,
            "steps_per_second": round(speed, 1),
            "updates_per_second": round(learning, 1),
        }

    def status(self, steps: int, used: float, best: float | None) -> str:
        parts = [f"{steps:,} steps"]
        for name, value in (("return", self._mean(0)), ("best", best)):
            if value is not None:
                parts.append(f"{name} {value:.4g}")
        parts.append(f"{_speed(self._start, steps):,.0f}/s")
        if used > self._used_at_start:
            elapsed = time.monotonic() - self._start[0]
            parts.append(f"{duration(elapsed * (1 - used) / (used - self._used_at_start))} left")
        return "  ".join(parts)

    def save(self) -> dict[str, Any]:
        return {"episodes": self._episodes, "recent": list(self._recent)}

    def _mean(self, column: int) -> float | None:
        return statistics.fmean(item[column] for item in self._recent) if self._recent else None


def _speed(since: tuple[float, int], steps: int) -> float:
    return (steps - since[1]) / max(time.monotonic() - since[0], 1e-9)
