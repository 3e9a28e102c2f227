"""Success of the toric decoders that ship, beside matching and BP+OSD on the same shots."""

import itertools

import numpy as np

from benchmarks.common import note, parser, playout, table
from playout.problems.toric import Decoder
from playout.problems.toric.bench import DECODERS, Row
from playout.problems.toric.lattice import join, lattice_of
from playout.problems.toric.pictures import plot_comparison

HEADLINE = (0.1, 0.15)
SWEEP = (0.01, 0.02, 0.03, 0.05, 0.08, 0.12, 0.18)


def bench(
    distance: int, rates: tuple[float, ...], decoders: tuple[str, ...], shots: int
) -> list[Row]:
    flags = ["--distance", distance, "--p", *rates, "--decoders", *decoders, "--shots", shots]
    rows = [Row(**row) for row in playout("toric", "bench", *flags, "--seed", 1)["results"]]
    note(*rows)
    return rows


def light_errors(distance: int, shots: int) -> tuple[int, int]:
    """How many errors of weight below d/2 were tried, and how many were not corrected.

    Random ones are easy, so this adds the hard ones: all that lie along a logical operator.
    """
    lattice, rng, most = lattice_of(distance), np.random.default_rng(1), (distance - 1) // 2
    places = [q for loop in lattice.loops for q in itertools.combinations(loop, most)]
    paulis = list(itertools.product((1, 2, 3), repeat=most))
    cases = list(itertools.product(places, paulis))
    for weight in rng.integers(1, most + 1, shots):
        cases.append(
            (rng.choice(lattice.qubits, weight, replace=False), rng.integers(1, 4, weight))
        )
    errors = np.zeros((len(cases), lattice.qubits), np.uint8)
    for error, (qubits, values) in zip(errors, cases, strict=True):
        error[list(qubits)] = values
    corrections = join(*Decoder.pretrained(distance).correct(lattice.syndromes(errors)))
    return len(errors), int((~lattice.succeeded(errors, corrections)).sum())


def exact_at_distance_3(p: float) -> tuple[float, float]:
    """The success of maximum likelihood and of the decoder, summed over all 4¹⁸ errors."""
    lattice = lattice_of(3)
    singles = lattice.single_errors()
    effects = np.hstack([lattice.syndromes(singles), lattice.observables(singles)])
    codes = np.arange(2**22)
    chances = (codes == 0).astype(float)
    for three in (effects @ (1 << np.arange(22))).reshape(18, 3):
        chances = (1 - p) * chances + p / 3 * sum(chances[codes ^ code] for code in three)
    by_class = chances.reshape(16, -1)
    possible = np.flatnonzero(by_class.any(axis=0))
    corrections = join(*Decoder.pretrained(3).correct(possible[:, None] >> np.arange(18) & 1))
    chosen = lattice.observables(corrections) @ (1 << np.arange(4))
    return by_class.max(axis=0).sum(), by_class[chosen, possible].sum()


def report(rows: list[Row], distances: list[int]) -> None:
    at = {(row.decoder, row.distance, row.p): row for row in rows}
    lines = [(name, "success") for name in DECODERS]
    lines += [(n, f) for n in DECODERS[:2] for f in ("fallback", "success_without_fallback")]
    table(
        ["p = 0.10 / 0.15", *(f"d = {d}" for d in distances)],
        [
            [f"{name}: {field}"]
            + [
                " / ".join(f"{getattr(at[name, d, p], field):.4f}" for p in HEADLINE)
                for d in distances
            ]
            for name, field in lines
        ],
    )
    print()
    failures = {key: f"{(1 - row.success) * row.shots:,.0f}" for key, row in at.items()}
    table(
        ["Failures, playout / correlated", *(f"d = {d}" for d in distances)],
        [
            [
                p,
                *(
                    f"{failures['playout', d, p]} / {failures['correlated', d, p]}"
                    for d in distances
                ),
            ]
            for p in sorted(HEADLINE + SWEEP)
        ],
    )


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--distance", type=int, nargs="+", default=[3, 5, 7, 9])
    arguments.add_argument("--shots", type=int, default=100_000)
    arguments.add_argument("--slow-shots", type=int, default=10_000, help="for stepwise and bposd")
    arguments.add_argument("--plot", help="draw the comparison into this file")
    options = arguments.parse_args()
    rows = []
    for d in options.distance:
        rows += bench(d, HEADLINE + SWEEP, ("playout", "matching", "correlated"), options.shots)
        rows += bench(d, HEADLINE, ("stepwise", "bposd"), options.slow_shots)
    report(rows, options.distance)
    if options.plot:
        plot_comparison([row for row in rows if row.decoder != "stepwise"]).savefig(options.plot)
    print()
    table(
        ["d", "Errors of weight below d/2", "Not corrected"],
        [[d, *light_errors(d, options.shots)] for d in options.distance],
    )
    if 3 in options.distance:
        print()
        exact = {p: exact_at_distance_3(p) for p in (0.05, 0.1, 0.15, 0.18)}
        table(
            ["p", "Maximum likelihood", "playout", "Gap"],
            [[p, f"{a:.4f}", f"{b:.4f}", f"{a - b:.4f}"] for p, (a, b) in exact.items()],
        )


if __name__ == "__main__":
    main()
