"""What training gives back."""

from dataclasses import dataclass, field

from playout.runs.results import Evaluation, RunResult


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
    best_groups: dict[str, float] = field(default_factory=dict)  # Returns, with many agents.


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


@dataclass(frozen=True)
class TeamMatch:
    """How a team fared against an opponent. It wins where no other team's return is as high."""

    opponent: str
    wins: int
    draws: int
    losses: int
    opponent_return: float  # The mean over the opponent's agents.
    survivors: float  # The share of the team's agents that acted in an episode's last step.
    opponent_survivors: float


@dataclass(frozen=True)
class MultiAgentEvaluation(Evaluation):
    """A return is the mean over the policy's own agents: against an opponent, over its team."""

    groups: dict[str, float] = field(default_factory=dict)  # The mean return of each.
    teams: dict[str, float] = field(default_factory=dict)  # Likewise, if there are several.
    match: TeamMatch | None = None
