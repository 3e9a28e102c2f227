"""Running statistics of training's episodes and updates, for the metrics and the progress line."""

import collections
import statistics
import time

from playout.envs.contract import mean_measures
from playout.learning.source import Ended, Report
from playout.runs.files import Tree

_WINDOW = 50


class EpisodeStats:
    """Remembers the latest episodes and metrics. Speeds count from where it is made."""

    def __init__(self, steps: int, updates: int, state: Tree | None = None) -> None:
        self._episodes: int = state["episodes"] if state else 0
        self._recent = collections.deque(state["recent"] if state else (), maxlen=_WINDOW)
        self._metrics: dict[str, float] = {}
        self._start = self._last_row = (time.monotonic(), steps)
        self._last_updates = updates

    def note(self, report: Report) -> None:
        if report.episodes:
            self._episodes += len(report.episodes)
            self._recent.extend(report.episodes)
        if report.metrics:
            self._metrics |= report.metrics

    def row(self, steps: int, updates: int) -> Tree:
        speed = _speed(self._last_row, steps)
        learning = _speed((self._last_row[0], self._last_updates), updates)
        self._last_row, self._last_updates = (time.monotonic(), steps), updates
        return {
            "episodes": self._episodes,
            "return": self._mean(0),
            "length": self._mean(1),
            **mean_measures((Ended(*item).info for item in self._recent), "info."),
            **self._metrics,
            "steps_per_second": round(speed, 1),
            "updates_per_second": round(learning, 1),
        }

    def status(self, steps: int, best: float | None) -> str:
        values = {"return": self._mean(0), "best": best}
        known = [f"{name} {value:.4g}" for name, value in values.items() if value is not None]
        return "  ".join([f"{steps:,} steps", *known, f"{_speed(self._start, steps):,.0f}/s"])

    def save(self) -> Tree:
        return {"episodes": self._episodes, "recent": list(self._recent)}

    def _mean(self, column: int) -> float | None:
        return statistics.fmean(item[column] for item in self._recent) if self._recent else None


def _speed(since: tuple[float, int], steps: int) -> float:
    return (steps - since[1]) / max(time.monotonic() - since[0], 1e-9)
