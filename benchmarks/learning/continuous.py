"""Do the defaults of SAC and TD3 reach their targets? And does a pruned DQN still balance?

Only a budget is set, and for most tasks a return to stop at, a little above the target.
"""

import statistics
import tempfile

from benchmarks.common import judge, note, parser, playout, table

# environment, algorithms, flags, target, judged episodes, seeds
TASKS = {
    "pendulum": (
        "Pendulum-v1",
        ["sac", "td3"],
        ["--steps", 15_000, "--stop-at", -175],
        -200,
        100,
        10,
    ),
    "lander": (
        "LunarLanderContinuous-v3",
        ["sac", "td3"],
        ["--steps", 300_000, "--stop-at", 215],
        200,
        100,
        3,
    ),
    "car": ("MountainCarContinuous-v0", ["sac", "td3"], ["--stop-at", 91], 90, 100, 3),
    "cheetah": ("HalfCheetah-v5", ["sac"], ["--steps", 100_000], 3000, 20, 1),
    "pruned": ("CartPole-v1", ["dqn"], ["--sparsity", 0.8], 475, 100, 3),
}


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--only", nargs="+", choices=TASKS, default=list(TASKS))
    flags.add_argument("--first-seed", type=int, default=100, help="tuning used seeds below 100")
    args = flags.parse_args()
    rows = []
    for env, algos, settings, target, episodes, seeds in map(TASKS.get, args.only):
        for algo in algos:
            scores, steps = [], []
            for seed in range(args.first_seed, args.first_seed + seeds):
                with tempfile.TemporaryDirectory() as out:
                    run = playout(
                        "train", env, "--algo", algo, *settings, "--seed", seed, "--out", out
                    )
                    scores.append(judge(out, env, episodes))
                steps.append(run["steps"])
                note(
                    env, algo, seed, f"{scores[-1]:.1f}", steps[-1], "steps", run["sparsity"] or ""
                )
            passed = f"{sum(score >= target for score in scores)} of {seeds}"
            spread = [f"{f(scores):.4g}" for f in (min, max)]
            rows.append([env, algo, f"{statistics.median(steps):,.0f}", target, passed, *spread])
    table(["Environment", "Algorithm", "Median steps", "Target", "Pass", "Lowest", "Highest"], rows)


if __name__ == "__main__":
    main()
