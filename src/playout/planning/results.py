"""What planning gives back."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from playout.runs.results import RunResult

if TYPE_CHECKING:
    import numpy as np

    from playout.planning.tree import Tree


@dataclass(frozen=True)
class PlanResult(RunResult):
    """A plan as it stands. It is path-like, so it serves as `demos=`."""

    run: str  # The folder.
    score: float  # Of the first episode, played again from its start.
    steps: int  # Its length.
    finished: bool  # It reaches the episode's end.
    scores: list[float]  # Of every episode.
    samples: int  # Over every episode and resume, as `seconds` is.
    samples_per_example: float  # For each action that was chosen and held in those episodes.
    seconds: float
    stop_reason: str  # "samples", "minutes", "stop_at", "won", "ended", "interrupted", "callback"
    better_algo: str | None = None  # A planner that probably suits the simulator better.

    @property
    def actions(self) -> "np.ndarray":
        """The first episode's actions, one a step."""
        from playout.runs.episodes import episode_path, read_episode

        return read_episode(episode_path(Path(self.run), 0)).actions


@dataclass(frozen=True)
class Plan:
    """One planned episode, as `playout.load` gives it."""

    seed: int
    actions: "np.ndarray"
    score: float
    tree: "Tree | None"  # If it was recorded.
