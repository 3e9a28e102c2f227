"""What folding gives back."""

from dataclasses import dataclass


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
    stop_reason: str  # "steps", "minutes", "stop_at", "optimal" or "interrupted"
    pdb: str | None  # These three are files of the run, or None before the search has begun.
    picture: str | None  # A PNG.
    svg: str | None


@dataclass(frozen=True)
class FoldResult:
    """A run as it stands. It is path-like, so `playout.resume(result)` works."""

    run: str  # The folder.
    folds: list[Fold]
    lattice: str
    energy_model: str
    algo: str
    steps: int  # Over every sequence and sitting, as `seconds` is.
    seconds: float
    stop_reason: str  # The first of "interrupted", "minutes", "steps", "stop_at" and "optimal"

    def __fspath__(self) -> str:
        return self.run
