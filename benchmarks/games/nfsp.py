"""NFSP with its defaults: whole-process time to an exploitability that OpenSpiel confirms."""

import tempfile

from benchmarks.common import note, parser, playout, table
from benchmarks.games.measures import outside_exploitability, seconds_to

TASKS = {"kuhn": ([0.01], 1), "leduc": ([0.1, 0.06], 45)}  # Targets, and minutes for the last.


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--games", nargs="+", default=list(TASKS), choices=TASKS)
    flags.add_argument("--seeds", type=int, default=1, help="from 100; tuning used those below")
    flags.add_argument("--out", help="keep the runs in this folder")
    args, rows = flags.parse_args(), []
    for game in args.games:
        targets, minutes = TASKS[game]
        for seed in range(100, 100 + args.seeds):
            with tempfile.TemporaryDirectory() as folder:
                run = f"{args.out or folder}/{game}-{seed}"
                budget = ["--stop-at", targets[-1], "--minutes", minutes, "--seed", seed]
                result = playout("solve", game, "--algo", "nfsp", *budget, "--out", run)
                times = ", ".join(f"{t} at {seconds_to(result, t):.0f} s" for t in targets)
                judged = outside_exploitability(run, f"{game}_poker")
            rows.append([game, seed, times, result["iterations"], f"{judged:.4f}"])
            note(*rows[-1])
    table(["Game", "Seed", "Reached", "Iterations", "OpenSpiel's judgement"], rows)


if __name__ == "__main__":
    main()
