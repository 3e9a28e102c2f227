"""What a lesson gives back."""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class CoachResult:
    """A lesson as it stands. It is path-like, so `playout.load(result)` works."""

    run: str  # The folder.
    teacher: str  # "keyboard", or else simulated: a run's folder, or a function's name.
    steps: int
    corrections: int
    updates: int
    episodes: int
    seconds: float  # Over every sitting.
    stop_reason: str  # "steps", "minutes", "corrections", "stop_at", "closed" or "interrupted"
    eval_return: float | None  # Of the delivered policy; None unless that very one was evaluated.
    eval_episodes: int  # How many episodes that is the mean of.
    episodes_restarted: bool  # A resume could not bring the environment back in mid-episode.

    def __fspath__(self) -> str:
        return os.fspath(self.run)
