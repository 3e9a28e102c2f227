"""Deep CFR on Leduc with its defaults, until 0.04 or 3 minutes, beside OpenSpiel's solver."""

import statistics
import tempfile
from pathlib import Path

from benchmarks.common import note, parser, playout, table, timed
from benchmarks.games.measures import outside_exploitability, seconds_to

HERE = Path(__file__).resolve().parent
GAME = "openspiel:leduc_poker"  # So that both solvers see the same tensor.
MINUTES, TARGET = 3, 0.04


def ours(seed: int) -> list[float]:
    with tempfile.TemporaryDirectory() as run:
        budget = ["--stop-at", TARGET, "--minutes", MINUTES]
        result = playout("solve", GAME, "--algo=deep-cfr", *budget, "--seed", seed, "--out", run)
        judged = [
            outside_exploitability(run, "leduc_poker", f"--average={average}")
            for average in ("exact", "network")
        ]
        return [seconds_to(result, TARGET), result["wall"], result["iterations"], *judged]


def main() -> None:
    flags = parser(__doc__, peers=True)
    flags.add_argument("--seeds", type=int, default=3)
    flags.add_argument("--backends", nargs="*", default=["pytorch", "jax"])
    flags.add_argument("--peer-seconds", type=float, default=60 * MINUTES, help="of CPU time")
    args = flags.parse_args()
    results, rows = [], []
    for seed in range(args.seeds):
        results.append(ours(seed))
        note(seed, results[-1])
    named = {f"Playout, seed {seed}": result for seed, result in enumerate(results)}
    if results:
        named["Playout, median"] = list(map(statistics.median, zip(*results, strict=True)))
    for name, (reached, wall, count, exact, network) in named.items():
        rows.append(
            [name, f"{reached:.0f} s", f"{wall:.0f} s", count, f"{exact:.4f}", f"{network:.4f}"]
        )
    for backend in args.backends:
        peer = timed([args.peers, HERE / "peer.py", backend, args.peer_seconds])
        note(backend, peer)
        figures = [f"{peer['wall']:.0f} s", peer["iterations"], "", f"{peer['exploitability']:.4f}"]
        rows.append([f"OpenSpiel, {backend}", "", *figures])
    table(["Solver", "To 0.04", "In all", "Iterations", "Exact average", "Average network"], rows)


if __name__ == "__main__":
    main()
