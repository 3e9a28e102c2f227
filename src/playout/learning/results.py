"""What training and evaluation give back."""

import os
from dataclasses import dataclass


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
class Evaluation:
    """The greedy policy's episodes. Episode i starts from `reset(seed=seed + i)`."""

    run: str
    mean_return: float
    std_return: float
    returns: list[float]
    lengths: list[int]
    seed: int
