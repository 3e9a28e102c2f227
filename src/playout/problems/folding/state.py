"""What a run stores about each of its sequences, and the files that show each fold."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from playout.problems.folding.config import FoldConfig
from playout.problems.folding.picture import png_of, scene_of, svg_of
from playout.problems.folding.protein import Protein
from playout.problems.folding.results import Fold
from playout.problems.folding.sequences import Record, classes_of
from playout.problems.folding.solver import BestFold
from playout.problems.folding.text import pdb_text
from playout.runs.files import Tree
from playout.runs.folder import RunFolder
from playout.runs.output import whole_file

if TYPE_CHECKING:
    from playout.nets.weights import Weights

_SAVED = ("steps", "seconds", "furthest", "reason", "parts", "weights")


@dataclass
class SequenceState:
    """One sequence of a run, and how far its search has come."""

    folder: RunFolder
    index: int
    record: Record
    classes: str
    protein: Protein
    best: BestFold
    steps: int = 0
    seconds: float = 0.0
    furthest: float = 0.0
    reason: str | None = None  # Why its search is over, if it is.
    parts: list[str] = field(default_factory=list)  # Of the checkpoint; its solver's state first.
    weights: "Weights | None" = None  # Of its agents.

    def save(self) -> Tree:
        return {name: getattr(self, name) for name in _SAVED} | vars(self.best)

    def restore(self, state: Tree) -> None:
        vars(self).update({name: state[name] for name in _SAVED})
        self.best.offer(state["energy"], state["bonds"])

    @property
    def coordinates(self) -> np.ndarray:
        return self.protein.lattice.walk(self.best.bonds)

    def file(self, suffix: str) -> Path:
        """Files are numbered, so that a record's name never becomes a path."""
        return self.folder.path / f"fold-{self.index + 1}.{suffix}"

    def write_pdb(self) -> None:
        """Write the structure, and delete the pictures of any earlier fold."""
        for suffix in ("png", "svg"):
            self.file(suffix).unlink(missing_ok=True)
        lattice, energy = self.protein.lattice, self.best.energy
        text = pdb_text(self.record, self.classes, lattice, self.coordinates, energy)
        self._write("pdb", text.encode())

    def write_pictures(self, small: bool = False) -> None:
        scene = scene_of(self.protein, self.coordinates, small)
        title = f"Energy {self.best.energy}, {self.protein.lattice.name} lattice"
        self._write("svg", svg_of(scene, f"{title}: {self.record.name}"))
        self._write("png", png_of(scene))

    def fold(self) -> Fold:
        def written(suffix: str) -> str | None:
            return str(path) if (path := self.file(suffix)).exists() else None

        return Fold(
            name=self.record.name,
            sequence=self.record.sequence,
            energy=self.best.energy,
            coordinates=self.coordinates.tolist(),
            read_as="amino" if self.record.amino else "hp",
            classes=self.classes,
            steps=self.steps,
            seconds=round(self.seconds, 3),
            stop_reason=self.reason or "interrupted",
            pdb=written("pdb"),
            picture=written("png"),
            svg=written("svg"),
        )

    def _write(self, suffix: str, data: bytes) -> None:
        with whole_file(str(self.file(suffix))) as file:
            file.write(data)


def sequence_states(
    folder: RunFolder, config: FoldConfig, saved: Tree | None
) -> list[SequenceState]:
    """The run's sequences, as they stand in a checkpoint or in the published result."""
    states = []
    for index, values in enumerate(folder.spec["records"]):
        protein = Protein.of(record := Record(**values), config.lattice, config.energy)
        classes, best = classes_of(record, config.energy), BestFold(len(protein))
        states.append(SequenceState(folder, index, record, classes, protein, best))
        if saved is not None:
            states[-1].restore(saved["entries"][index])
    return states
