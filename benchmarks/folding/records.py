"""How long `playout fold` takes to reach the best known energies. Times are of whole processes.

short: up to 64 residues, 30 s each.   long: the 85- and 100-mers, 10 minutes each.
swarm: the swarm on square chains up to 36 residues.   plain: as short, with no flag but the seed.
tripled: S1-10 written three times over, for 2 minutes, against one less than three times its best.
"""

from typing import Any

from benchmarks import common
from benchmarks.folding.cases import Case, cases, folded

MODES = {  # Which cases, the algorithm, minutes and seeds.
    "short": (lambda case: len(case.sequence) <= 64, "remc", 0.5, [100, 101, 102]),
    "plain": (lambda case: len(case.sequence) <= 64, None, None, [100]),
    "long": (lambda case: len(case.sequence) > 64, "remc", 10, [100]),
    "tripled": (lambda case: case.name == "S1-10", "remc", 2, [100]),
    "swarm": (lambda case: len(case.sequence) <= 36, "swarm", 0.5, [100, 101, 102]),
}


def tripled(case: Case) -> Case:
    return Case(f"3 × {case.name}", case.lattice, 3 * case.sequence, 3 * case.best - 1)


def row(case: Case, flags: list[Any], seeds: list[int]) -> list[Any]:
    runs = [folded(case, *flags, "--seed", seed) for seed in seeds]
    cells = [
        *(case.name, case.lattice, len(case.sequence), case.best),
        f"{sum(run['energy'] <= case.best for run in runs)} of {len(runs)}",
        ", ".join(str(run["energy"]) for run in runs),
        ", ".join(f"{run['steps'] / 1e6:.3g}" for run in runs),
        *(", ".join(f"{run[clock]:.1f}" for run in runs) for clock in ("cpu", "wall")),
    ]
    common.note(*cells)
    return cells


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("mode", choices=MODES)
    parser.add_argument("--seeds", type=int, nargs="+")
    parser.add_argument("--names", nargs="+", help="only these sequences, such as S1-8")
    parser.add_argument("--lattices", nargs="+", help="only these lattices")
    parser.add_argument("--steps", type=float, help="a budget of steps in place of the time")
    asked = parser.parse_args()
    wanted, algo, minutes, seeds = MODES[asked.mode]
    budget = ["--steps", asked.steps] if asked.steps else ["--minutes", minutes]
    folded(cases()[0], "--steps", 1)  # The first run on a machine compiles.
    chosen = [tripled(c) if asked.mode == "tripled" else c for c in filter(wanted, cases())]
    rows = [
        row(
            case,
            ["--algo", algo, "--stop-at", case.best, *budget] if algo else [],
            asked.seeds or seeds,
        )
        for case in chosen
        if case.name in (asked.names or [case.name])
        and case.lattice in (asked.lattices or [case.lattice])
    ]
    header = ["Sequence", "Lattice", "Residues", "Best known", "Reached", "Energy"]
    common.table([*header, "Million steps", "CPU s", "Wall s"], rows)
