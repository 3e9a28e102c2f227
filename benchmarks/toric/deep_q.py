"""Train the deep-Q decoder from nothing, and measure it on fresh shots."""

import tempfile

from benchmarks.common import note, parser, playout, table


def main() -> None:
    arguments = parser(f"{__doc__} Other flags go to `playout toric train`.")
    arguments.allow_abbrev = False
    arguments.add_argument("--distance", type=int, nargs="+", default=[5, 7])
    arguments.add_argument("--shots", type=int, default=100_000)
    options, flags = arguments.parse_known_args()
    rows = []
    for d in options.distance:
        with tempfile.TemporaryDirectory() as run:
            trained = playout(
                "toric", "train", "--distance", d, "--algo", "dqn", *flags, "--out", run
            )
            shots = ["--p", 0.1, 0.15, "--shots", options.shots, "--seed", 1]
            results = playout("toric", "bench", "--run", run, *shots, "--decoders", "playout")
        figures = [
            " / ".join(f"{row[name]:.4f}" for row in results["results"])
            for name in ("success", "success_without_fallback", "fallback")
        ]
        rows.append([d, f"{trained['wall'] / 60:.1f}", *figures])
        note(*rows[-1])
    table(["d", "Minutes", "Success at p = 0.10 / 0.15", "Without fallbacks", "Fallbacks"], rows)


if __name__ == "__main__":
    main()
