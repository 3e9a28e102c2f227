"""Train the toric decoder with two actors, and compare it with matching on fresh shots."""

import tempfile

from benchmarks.common import parser, playout, table


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--steps", type=int, default=100_000)
    steps = arguments.parse_args().steps
    with tempfile.TemporaryDirectory() as run:
        flags = ["--distance", 5, "--actors", 2, "--steps", steps, "--out", run]
        trained = playout("toric", "train", *flags)
        shots = ["--p", 0.1, 0.15, "--shots", 100_000, "--seed", 1]
        found = playout(
            "toric", "bench", "--run", run, *shots, "--decoders", "playout", "correlated"
        )
    table(
        ["Decoder", "p", "Success"],
        [[row["decoder"], row["p"], f"{row['success']:.4f}"] for row in found["results"]],
    )
    print(f"\n{trained['steps']:,} steps in {trained['wall']:.0f} s")


if __name__ == "__main__":
    main()
