"""What the folding benchmarks share: the standard sequences, and a naive judge.

hp_benchmarks.csv has the square and cubic sequences and energies of Thachuk, Shmygelska and Hoos,
"A replica exchange Monte Carlo algorithm for protein folding in the HP model" (BMC Bioinformatics,
2007). Its FCC rows are the lowest energies that a separate search reached, and are not proved.
"""

import csv
import itertools
import resource
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import common


class Case(NamedTuple):
    name: str
    lattice: str
    sequence: str
    best: int


def cases() -> list[Case]:
    with Path(__file__).with_name("hp_benchmarks.csv").open(newline="") as file:
        return [Case(*row[:3], int(row[3])) for row in list(csv.reader(file))[1:]]


def naive_energy(sequence: str, lattice: str, coordinates: Sequence[Sequence[int]]) -> int:
    """The HP energy of a fold, pair by pair. It shares nothing with the package."""
    bond = 2 if lattice == "fcc" else 1
    assert len(coordinates) == len(sequence), "a residue is missing"
    energy = 0
    for i, j in itertools.combinations(range(len(sequence)), 2):
        gap = sum((a - b) ** 2 for a, b in zip(coordinates[i], coordinates[j], strict=True))
        assert gap > 0, "the chain meets itself"
        assert j > i + 1 or gap == bond, "the chain is broken"
        energy -= j > i + 1 and gap == bond and sequence[i] == sequence[j] == "H"
    return energy


def folded(case: Case, *flags: Any) -> dict[str, Any]:
    """Run the command, and add the judge's `energy` and the process's `cpu` seconds."""
    before = _children_cpu()
    with tempfile.TemporaryDirectory() as out:
        result = common.playout(
            "fold", case.sequence, "--lattice", case.lattice, "--out", out, *flags
        )
    (fold,) = result["folds"]
    energy = naive_energy(case.sequence, case.lattice, fold["coordinates"])
    assert energy == fold["energy"], f"{case.name}: the judge gives {energy}"
    return result | {"energy": energy, "cpu": _children_cpu() - before}


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
