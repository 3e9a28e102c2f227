"""Does `--her` reach its targets with the defaults, and in what time beside Stable-Baselines3?

Success is the share of 200 fresh episodes that end at the goal. Times are of whole processes.
"""

import functools
import statistics
import tempfile

from benchmarks.common import ROOT, note, parser, playout, table, timed
from benchmarks.learning.goal_tasks import BitFlip, Reach, success_rate
from playout import load

# The algorithm, the bits if it flips them, the steps, and the target.
TASKS = {
    "bits-12": ("dqn", 12, 20_000, 0.95),
    "bits-30": ("dqn", 30, 200_000, 0.9),
    "reach-sac": ("sac", None, 30_000, 0.9),
    "reach-td3": ("td3", None, 30_000, 0.9),
}


def ours(algo: str, bits: int | None, steps: int, seed: int) -> dict[str, float]:
    env = BitFlip(bits) if bits else Reach()
    flags = ["--algo", algo, "--steps", steps, "--seed", seed, "--her"]
    flags += ["--env-kwargs", f'{{"bits": {bits}}}'] if bits else []
    with tempfile.TemporaryDirectory() as out:
        name = f"benchmarks.learning.goal_tasks:{type(env).__name__}"
        run = playout("train", name, *flags, "--out", out, cwd=ROOT)
        return run | {"success": success_rate(load(out).act, env)}


def theirs(python: str, _algo: str, bits: int | None, steps: int, seed: int) -> dict[str, float]:
    flags = ["--steps", steps, "--seed", seed, *(["--bits", bits] if bits else [])]
    return timed([python, ROOT / "benchmarks/learning/peer_her.py", *flags])


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--peers", help="the Python of the peers' venv, to run them too")
    flags.add_argument("--only", nargs="+", choices=TASKS, default=list(TASKS))
    flags.add_argument("--seeds", type=int, default=3)
    flags.add_argument("--first-seed", type=int, default=100, help="tuning used seeds below 100")
    args = flags.parse_args()
    rows = []
    for task in args.only:
        algo, bits, steps, target = TASKS[task]
        libraries = {"Playout": ours}
        if args.peers and algo != "td3":
            libraries["Stable-Baselines3"] = functools.partial(theirs, args.peers)
        for library, train in libraries.items():
            runs = []
            for seed in range(args.first_seed, args.first_seed + args.seeds):
                runs.append(train(algo, bits, steps, seed))
                note(task, library, seed, runs[-1]["success"], f"{runs[-1]['cpu']:.0f} CPU s")
            success = ", ".join(f"{run['success']:.1%}" for run in runs)
            seconds = f"{statistics.median(run['cpu'] for run in runs):.0f}"
            rows.append([task, library, f"{steps:,}", f"{target:.0%}", success, seconds])
    table(["Task", "Library", "Steps", "Target", "Success", "Median CPU s"], rows)


if __name__ == "__main__":
    main()
