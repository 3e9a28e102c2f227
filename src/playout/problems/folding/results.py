"""What folding gives back."""

from dataclasses import dataclass

from playout.runs.results import RunResult


@dataclass(frozen=True)
class Fold:
    """The best fold that was found for one sequence."""

    name: str
    sequence: str  # In capitals, with any shorthand written out.
    energy: int
    coordinates: list[list[int]]  # Two numbers a residue on the square lattice, and else three.
    read_as: str  # "hp" or "amino"
    classes: str  # Each residue's letter in the energy model.
    steps: int
    seconds: float
    stop_reason: str  # "minutes", "steps", "stop_at", "optimal", or "interrupted" until it ends.
    pdb: str | None  # These three are files of the run, or None until they are written.
    picture: str | None  # A PNG.
    svg: str | None


@dataclass(frozen=True)
class FoldResult(RunResult):
    """A run as it stands. It is path-like, so `playout.resume(result)` works."""

    run: str  # The folder.
    folds: list[Fold]
    lattice: str
    energy_model: str
    algo: str
    steps: int  # Over every sequence and resume, as `seconds` is.
    seconds: float
    stop_reason: str  # "interrupted", "callback", or else the first that any of its folds has.
