"""What `postflop` gives back."""

from dataclasses import dataclass

from playout.runs.results import RunResult


@dataclass(frozen=True)
class PostflopResult(RunResult):
    """A run as it stands. It is path-like, so `playout.load(result)` works."""

    run: str  # The folder.
    board: str
    pot: int
    value: float  # OOP's share of the pot, plus what OOP wins of the later bets, in chips.
    exploitability: float  # The mean of what the two best responses gain, in chips.
    frequencies: dict[str, float]  # How often OOP takes each first action.
    iterations: int
    seconds: float  # Spent solving, earlier resumes included.
    stop_reason: str  # "stop_at", "iterations", "minutes", "callback" or "interrupted"
    tree_bytes: int  # The solver's memory.
