"""What a run of kind `fold` stores about each sequence, and the files that show its fold."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from playout.problems.folding.config import FoldConfig
from playout.problems.folding.drawing import pdb_text
from playout.problems.folding.picture import png_of, scene_of, svg_of
from playout.problems.folding.protein import Protein
from playout.problems.folding.results import Fold
from playout.problems.folding.sequences import Record, classes_of
from playout.problems.folding.solver import Best
from playout.runs.files import Tree, write_atomically
from playout.runs.folder import RunFolder

_SAVED = ("steps", "seconds", "furthest", "reason", "parts", "weights")


@dataclass
class Entry:
    """One sequence of a run, and how far its search has come."""

    index: int
    record: Record
    protein: Protein
    best: Best
    steps: int = 0
    seconds: float = 0.0
    furthest: float = 0.0
    reason: str | None = None  # Why its search is over, if it is.
    parts: list[str] = field(default_factory=list)  # Of the checkpoint; its solver's state first.
    weights: dict[str, Any] | None = None  # Of its agents.

    def save(self) -> Tree:
        return {name: getattr(self, name) for name in _SAVED} | vars(self.best)

    def restore(self, state: Tree) -> None:
        vars(self).update({name: state[name] for name in _SAVED})
        self.best.offer(state["energy"], state["bonds"])

    @property
    def coordinates(self) -> np.ndarray:
        return self.protein.lattice.walk(self.best.bonds)

    def file(self, run: RunFolder, suffix: str) -> Path:
        """Files are numbered, so that a record's name never becomes a path."""
        return run.path / f"fold-{self.index + 1}.{suffix}"


def entries_of(run: RunFolder, config: FoldConfig, saved: Tree | None) -> list[Entry]:
    """The run's sequences, as they stand in a checkpoint or in the published result."""
    entries = []
    for index, values in enumerate(run.spec["records"]):
        protein = Protein.of(record := Record(**values), config.lattice, config.energy)
        entries.append(Entry(index, record, protein, Best(len(protein))))
        if saved is not None:
            entries[-1].restore(saved["entries"][index])
    return entries


def write_files(run: RunFolder, config: FoldConfig, entry: Entry) -> None:
    record, lattice, energy = entry.record, entry.protein.lattice, entry.best.energy
    scene = scene_of(entry.protein, entry.coordinates)
    title = f"Energy {energy}, {lattice.name} lattice: {record.name}"
    pdb = pdb_text(record, classes_of(record, config.energy), lattice, entry.coordinates, energy)
    write_atomically(entry.file(run, "png"), png_of(scene))
    write_atomically(entry.file(run, "svg"), svg_of(scene, title))
    write_atomically(entry.file(run, "pdb"), pdb.encode())


def fold_of(run: RunFolder, config: FoldConfig, entry: Entry) -> Fold:
    def written(suffix: str) -> str | None:
        return str(path) if (path := entry.file(run, suffix)).exists() else None

    return Fold(
        name=entry.record.name,
        sequence=entry.record.sequence,
        energy=entry.best.energy,
        coordinates=entry.coordinates.tolist(),
        read_as="amino" if entry.record.amino else "hp",
        classes=classes_of(entry.record, config.energy),
        steps=entry.steps,
        seconds=round(entry.seconds, 3),
        stop_reason=entry.reason or "interrupted",
        pdb=written("pdb"),
        picture=written("png"),
        svg=written("svg"),
    )
