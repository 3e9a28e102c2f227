"""prospr on the standard sequences. Run it with a Python that has prospr, which has no FCC lattice.

Its beam search is tried at growing widths, up to one that is sized to take most of the time limit,
and the best fold counts. Its exact search is tried up to 25 residues.
"""

import time
from typing import Any

import prospr_core

from benchmarks import common
from benchmarks.folding.cases import Case, cases, naive_energy


def solve(case: Case, search: Any, *arguments: Any) -> tuple[int, float]:
    """The judged energy, and the CPU seconds."""
    dimensions = 2 if case.lattice == "square" else 3
    protein, began = prospr_core.Protein(case.sequence, dim=dimensions), time.process_time()
    search(protein, *arguments)
    seconds, points = time.process_time() - began, [[0] * dimensions]
    for move in protein.hash_fold():
        points.append(points[-1].copy())
        points[-1][abs(move) - 1] += 1 if move > 0 else -1
    return naive_energy(case.sequence, case.lattice, points), seconds


def row(case: Case, limit: float) -> list[Any]:
    width, tries = 100, []
    while True:
        energy, seconds = solve(case, prospr_core.beam_search, width)
        tries.append((energy, width, seconds))
        if energy <= case.best or seconds > limit / 3:
            break
        width = int(width * min(8, 0.75 * limit / max(seconds, 1e-3)))
    exact = "not tried"
    if len(case.sequence) <= 25:
        exact = "{} in {:.1f} s".format(*solve(case, prospr_core.depth_first_bnb, "reach_prune"))
    cells = [case.name, case.lattice, case.best, min(tries)[0], width, f"{seconds:.1f}", exact]
    common.note(*cells)
    return cells


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--names", nargs="+", help="only these sequences, such as S1-8")
    asked = parser.parse_args()
    chosen = [c for c in cases() if c.lattice != "fcc" and c.name in (asked.names or [c.name])]
    header = ["Sequence", "Lattice", "Best known", "Beam", "Widest", "Its CPU s", "Exact search"]
    common.table(header, [row(case, asked.seconds) for case in chosen])
