"""Do the defaults reach Gymnasium's reward thresholds? Only the step budget is set."""

import statistics
import tempfile

from benchmarks.common import judge, note, parser, playout, table

# environment, algorithm, steps, threshold, judged episodes, seeds
TASKS = [
    ("CartPole-v1", "dqn", 100_000, 475, 100, 10),
    ("Acrobot-v1", "dqn", 100_000, -100, 100, 10),
    ("MountainCar-v0", "dqn", 200_000, -110, 100, 10),
    ("LunarLander-v3", "dqn", 300_000, 200, 100, 10),
    ("Taxi-v4", "dqn", 200_000, 7.5, 1000, 3),
    ("CartPole-v1", "qrdqn", 100_000, 475, 100, 3),
    ("Acrobot-v1", "qrdqn", 100_000, -100, 100, 3),
]


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--envs", nargs="+", default=[task[0] for task in TASKS])
    flags.add_argument("--first-seed", type=int, default=100, help="tuning used seeds below 100")
    args = flags.parse_args()
    rows = []
    for env, algo, steps, threshold, episodes, seeds in TASKS:
        if env not in args.envs:
            continue
        scores = []
        for seed in range(args.first_seed, args.first_seed + seeds):
            with tempfile.TemporaryDirectory() as folder:
                settings = ["--algo", algo, "--steps", steps, "--seed", seed, "--out", folder]
                wall = playout("train", env, *settings)["wall"]
                scores.append(judge(folder, env, episodes))
            note(env, algo, seed, f"{scores[-1]:.2f} in {wall:.0f} s")
        passed = f"{sum(score >= threshold for score in scores)} of {seeds}"
        spread = [f"{f(scores):.4g}" for f in (min, statistics.median, max)]
        rows.append([env, algo, f"{steps:,}", threshold, passed, *spread])
    header = ["Environment", "Algorithm", "Steps", "Threshold", "Seeds that pass"]
    table([*header, "Lowest", "Median", "Highest"], rows)


if __name__ == "__main__":
    main()
