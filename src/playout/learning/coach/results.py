"""What `coach` gives back."""

from dataclasses import dataclass

from playout.runs.results import RunResult


@dataclass(frozen=True)
class CoachResult(RunResult):
    """A run as it stands. It is path-like, so `playout.load(result)` works."""

    run: str  # The folder.
    teacher: str  # "keyboard", or else simulated: a run's folder, or a function's name.
    steps: int
    corrections: int
    updates: int
    episodes: int
    seconds: float  # Over every resume.
    stop_reason: str  # A limit's name, "closed", "callback" or "interrupted".
    eval_return: float | None  # Of the delivered policy; None unless those weights were evaluated.
    eval_episodes: int  # How many episodes that is the mean of.
    episodes_restarted: bool  # A resume could not bring the environment back in mid-episode.
