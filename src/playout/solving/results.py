"""What `solve` and `evaluate` give back."""

from dataclasses import dataclass

from playout.runs.results import RunResult


@dataclass(frozen=True)
class SolveResult(RunResult):
    """A run as it stands. It is path-like, so `playout.load(result)` works."""

    run: str  # The folder.
    game: str
    algo: str
    iterations: int
    seconds: float  # Spent solving, earlier resumes included.
    stop_reason: str  # "iterations", "minutes", "stop_at", "callback" or "interrupted"
    exploitability: float | None  # Of the run's policy; None where it cannot be exact.
    value: float | None  # Seat 0's expected return under that policy.
    best_iterations: int  # When that policy was saved.
    nash_conv: float | None = None  # The exploitability times the number of players.
    values: tuple[float, ...] | None = None  # Each seat's expected return.
    converges: bool = True  # Whether theory promises that the solver approaches an equilibrium.


@dataclass(frozen=True)
class Match:
    """A mean return a game, over duplicate deals, and its 95% interval if there were several."""

    opponent: str
    deals: int
    mean_return: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class GameEvaluation:
    """A solved game's policy, evaluated. `mean_return` and `returns` are of the first match."""

    run: str
    exploitability: float | None
    value: float | None
    matches: list[Match]
    local_best_response: Match | None  # What the responder wins from the policy.
    mean_return: float
    returns: list[float]
    seed: int
    nash_conv: float | None = None
    values: tuple[float, ...] | None = None
