"""What training and evaluation give back."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class TrainResult:
    """A run as it stands. It is path-like, so `playout.load(result)` works."""

    run: str  # The folder.
    steps: int
    updates: int
    seconds: float  # Spent training, over every sitting.
    stop_reason: str  # "steps", "minutes", "stop_at" or "interrupted"
    best_return: float | None  # Of the delivered policy; None if none was evaluated.
    best_episodes: int  # How many episodes that is the mean of.
    best_steps: int  # When the delivered policy was saved.
    episodes_restarted: bool  # A resume could not bring the environments back in mid-episode.
    sparsity: float | None = None  # With pruning, the share of zeros that the policy has.

    def __fspath__(self) -> str:
        return os.fspath(self.run)


@dataclass(frozen=True)
class SeedsResult:
    """Several seeds of one training. It is path-like, and loads as its best seed."""

    run: str  # The folder, which holds a run for each seed.
    steps: int  # Of all seeds together, as are the updates.
    updates: int
    seconds: float  # Of this sitting.
    stop_reason: str  # "stop_at" only if every seed reached it.
    iqm_return: float | None  # The interquartile mean of the seeds' `best_return`.
    low: float | None  # Its 95% bootstrap interval, if there are two seeds or more.
    high: float | None
    runs: list[TrainResult]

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

    @classmethod
    def of(cls, run: Any, returns: Iterable[Any], lengths: Iterable[Any], seed: int) -> Self:
        scores = [float(score) for score in returns]
        mean = math.fsum(scores) / len(scores)
        spread = math.sqrt(math.fsum((score - mean) ** 2 for score in scores) / len(scores))
        return cls(str(run), mean, spread, scores, [int(length) for length in lengths], seed)
