"""What every kind of run gives back: events while it works, then a result, and an evaluation."""

import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Self, SupportsFloat, SupportsInt

from playout.runs.files import Tree


class Event(NamedTuple):
    """A row that has just been added to a run's `metrics.jsonl`."""

    name: str  # The row's `event`, such as "training" or "evaluation".
    metrics: Tree  # The whole row.
    run: str  # The folder.


Callback = Callable[[Event], object]
"""Is called with each event. A true answer stops the run, with the `stop_reason` "callback"."""


class RunResult:
    """The base of the results. It is path-like, so `playout.load(result)` works."""

    run: str  # The folder.
    seconds: float
    stop_reason: str

    def __fspath__(self) -> str:
        return os.fspath(self.run)


@dataclass(frozen=True)
class Evaluation:
    """The greedy policy's episodes. Episode i starts from `reset(seed=seed + i)`."""

    run: str
    mean_return: float
    std_return: float
    returns: list[float]
    lengths: list[int]
    seed: int
    info: dict[str, float] = field(default_factory=dict)  # Means over the episodes' last `info`.

    @classmethod
    def of(
        cls,
        run: os.PathLike[str] | str,
        returns: Iterable[SupportsFloat],
        lengths: Iterable[SupportsInt],
        seed: int,
    ) -> Self:
        scores = [float(score) for score in returns]
        mean = math.fsum(scores) / len(scores)
        spread = math.sqrt(math.fsum((score - mean) ** 2 for score in scores) / len(scores))
        return cls(str(run), mean, spread, scores, [int(length) for length in lengths], seed)
