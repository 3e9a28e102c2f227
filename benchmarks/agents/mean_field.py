"""Does the mean action help? `--algo mean-field` with it and without, on its defaults otherwise.

The last policy of each run plays 20 fresh episodes. A figure is the interquartile mean over seeds
of the reward for each step, with its 95% bootstrap interval.
"""

import tempfile
import time

import playout
from benchmarks.agents import crowds
from benchmarks.common import note, parser, table
from playout.nets.threads import allow_process_settings
from playout.runs.statistics import bootstrap_interval, iqm

TASKS = {  # environment, steps
    "Foraging": (crowds.Foraging, 6000),
    "Squeeze": (crowds.Squeeze, 2000),
    "Ising": (crowds.Ising, 1000),
}


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    flags.add_argument("--seeds", type=int, default=5)
    flags.add_argument("--first-seed", type=int, default=200, help="tuning used seeds below 200")
    flags.add_argument("--steps", type=int, help="in place of each task's own")
    flags.add_argument("--gamma", type=float, help="in place of the default, for both")
    args = flags.parse_args()
    allow_process_settings()
    rows = []
    for name in args.tasks:
        env, steps = TASKS[name][0], args.steps or TASKS[name][1]
        row, began = [name, env.size, f"{steps:,}"], time.process_time()
        for mean_action in (True, False):
            settings = {"steps": steps, "mean_action": mean_action, "gamma": args.gamma}
            settings |= {"eval": False}
            scores = []
            for seed in range(args.first_seed, args.first_seed + args.seeds):
                with tempfile.TemporaryDirectory() as folder:
                    playout.train(env, "mean-field", seed=seed, out=folder, quiet=True, **settings)
                    scores.append(playout.evaluate(folder, 20, 10**6, env=env).mean_return / 10)
                note(name, mean_action, seed, f"{scores[-1]:.4g}")
            row.append("{:.3g} ({:.3g} to {:.3g})".format(iqm(scores), *bootstrap_interval(scores)))
        rows.append([*row, f"{(time.process_time() - began) / args.seeds / 2:.1f}"])
    table(["Task", "Agents", "Steps", "With the mean action", "Without", "CPU s each"], rows)


if __name__ == "__main__":
    main()
