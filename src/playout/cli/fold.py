"""`playout fold`."""

import dataclasses
from collections.abc import Sequence

from playout.cli.closing import HEADLINES, outcome, resume_hint
from playout.cli.parser import Parser
from playout.problems.folding.config import FoldConfig
from playout.problems.folding.reading import MAX_RECORDS
from playout.problems.folding.results import Fold, FoldResult
from playout.problems.folding.sequences import MAX_RESIDUES, Record, describe_sequence
from playout.problems.folding.text import text_picture
from playout.runs.files import Tree
from playout.runs.progress import duration

_HEADLINES = HEADLINES | {"steps": "Used the steps", "optimal": "No fold can be lower"}


def main(arguments: Sequence[str]) -> tuple[Tree, str]:
    parser = Parser(
        "fold",
        "Find the lowest fold of a lattice protein, and save it as a picture and a PDB file.",
        "playout fold '(HP)2PH2PHP2HPH2P2HPH'\n"
        "  playout fold proteins.fasta --lattice fcc --energy hhpnx",
    )
    parser.add_argument(
        "source",
        metavar="SEQUENCE|FILE",
        help=f"up to {MAX_RESIDUES} HP letters or amino acids, with shorthand such as (HP)2PH2; "
        f"or a file of up to {MAX_RECORDS}, as FASTA or one a line",
    )
    parser.add_run_flags()
    parser.add_settings(FoldConfig)
    values = parser.parse(arguments)

    from playout.api.folding import fold

    return describe(outcome(fold, **values), values)


def describe(result: FoldResult, flags: Tree) -> tuple[Tree, str]:
    """The JSON object and the closing message."""
    begun = [fold for fold in result.folds if fold.pdb is not None]
    lines = [line for fold in begun for line in _shown(fold, result)]
    lines.append(
        f"{_HEADLINES[result.stop_reason]}: {result.steps:,} steps in {duration(result.seconds)}."
    )
    if waiting := len(result.folds) - len(begun):
        lines.append(f"{waiting:,} of the {len(result.folds):,} sequences have yet to be folded.")
    if undrawn := sum(fold.picture is None for fold in begun):
        lines.append(f"{undrawn:,} folds have no picture yet. `playout resume` draws them.")
    if result.stop_reason != "optimal":
        lines += ["", resume_hint(result, flags, "Search more", f"--minutes {len(result.folds)}")]
    return dataclasses.asdict(result), "\n".join(lines)


def _shown(fold: Fold, result: FoldResult) -> list[str]:
    record = Record(fold.name, fold.sequence, fold.read_as == "amino")
    lines = [
        f"{fold.name}: energy {fold.energy} on the {result.lattice} lattice",
        describe_sequence(record, result.energy_model),
    ]
    if result.lattice == "square":
        drawn = text_picture(fold.classes, fold.coordinates)
        lines += ["", drawn or "The fold is too large to draw here. See its picture.", ""]
    files = {"Picture:": fold.picture, "Structure:": fold.pdb}
    return [*lines, *(f"  {label:13}{path}" for label, path in files.items() if path), ""]
