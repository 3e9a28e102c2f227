"""What training gives back."""

from dataclasses import dataclass, field

from playout.runs.results import RunResult


@dataclass(frozen=True)
class TrainResult(RunResult):
    """A run as it stands. It is path-like, so `playout.load(result)` works."""

    run: str  # The folder.
    steps: int
    updates: int
    seconds: float  # Spent training, earlier resumes included.
    stop_reason: str  # "steps", "minutes", "stop_at", "callback" or "interrupted"
    best_return: float | None  # Of the delivered policy; None if none was evaluated.
    best_episodes: int  # How many episodes that is the mean of.
    best_steps: int  # When the delivered policy was saved.
    episodes_restarted: bool  # A resume could not bring the environments back in mid-episode.
    sparsity: float | None = None  # With pruning, the share of zeros that the policy has.
    best_info: dict[str, float] = field(default_factory=dict)  # As `Evaluation.info`.
    device: str = "CPU"  # That made the latest updates: "CPU", or the name of a GPU.


@dataclass(frozen=True)
class SeedsResult(RunResult):
    """Several seeds of one training. It is path-like, and loads as its best seed."""

    run: str  # The folder, which holds a run for each seed.
    steps: int  # Of all seeds together, as are the updates.
    updates: int
    seconds: float  # Of this call.
    stop_reason: str  # "stop_at" only if every seed reached it.
    iqm_return: float | None  # The interquartile mean of the seeds' `best_return`.
    low: float | None  # Its 95% bootstrap interval, if there are two seeds or more.
    high: float | None
    runs: list[TrainResult]
