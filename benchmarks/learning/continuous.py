"""Do the defaults of SAC and TD3 reach their targets? And does a pruned DQN still balance?

Only a budget is set, and a return to stop at, a little above the target. Each run has one thread.
"""

import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import judge, note, parser, playout, table


class Task(NamedTuple):
    env: str
    steps: int
    target: float
    stop_at: float | None
    seeds: int = 3
    algos: tuple[str, ...] = ("sac",)
    episodes: int = 20  # That confirm a stop, and as many again that judge the policy.
    flags: tuple[object, ...] = ()


BOTH = ("sac", "td3")
TASKS = {
    "pendulum": Task("Pendulum-v1", 15_000, -200, -175, 10, BOTH, 100),
    "lander": Task("LunarLanderContinuous-v3", 300_000, 200, 215, 3, BOTH, 100),
    "car": Task("MountainCarContinuous-v0", 100_000, 90, 91, 3, BOTH, 100),
    "reacher": Task("Reacher-v5", 50_000, -4.5, -4.1, episodes=100),
    "hopper": Task("Hopper-v5", 100_000, 2700, 2850, seeds=5),
    "cheetah": Task("HalfCheetah-v5", 100_000, 8000, 8150),
    "walker": Task("Walker2d-v5", 100_000, 3900, 4000),
    "ant": Task("Ant-v5", 100_000, 2500, 2700, seeds=1),
    "humanoid": Task("Humanoid-v5", 150_000, 3000, 3300, seeds=1),
    "biped": Task("BipedalWalker-v3", 150_000, 300, 302, seeds=1),
    "pruned": Task("CartPole-v1", 100_000, 475, None, 3, ("dqn",), 100, ("--sparsity", 0.8)),
}


def trial(task: Task, algo: str, seed: int, whole: bool, folder: Path) -> tuple[float, int, float]:
    """One run's judged return, its steps and its CPU seconds."""
    out = folder / f"{task.env}-{algo}-{seed}"
    flags = ["--algo", algo, "--steps", task.steps, "--seed", seed, "--out", out, *task.flags]
    if task.stop_at is not None and not whole:
        flags += ["--stop-at", task.stop_at, "--confirm-episodes", task.episodes]
    run = playout("train", task.env, *flags, env={"PJRT_NPROC": "1"})
    score = judge(str(out), task.env, task.episodes)
    note(out.name, f"{score:.2f}", run["steps"], f"steps {run['cpu']:.0f} s", run["sparsity"] or "")
    return score, run["steps"], run["cpu"]


def main(scratch: Path) -> None:
    flags = parser(__doc__)
    flags.add_argument("--only", nargs="+", choices=TASKS, default=list(TASKS))
    flags.add_argument("--first-seed", type=int, default=300, help="tuning used seeds below 300")
    flags.add_argument("--seeds", type=int, help="in place of each task's own number")
    flags.add_argument("--whole", action="store_true", help="use the whole budget, with no stop")
    flags.add_argument("--out", type=Path, default=scratch, help="a folder to keep the runs in")
    args = flags.parse_args()
    rows = []
    for task in (TASKS[name] for name in args.only):
        seeds = range(args.first_seed, args.first_seed + (args.seeds or task.seeds))
        for algo in task.algos:
            trials = [trial(task, algo, seed, args.whole, args.out) for seed in seeds]
            scores, *costs = zip(*trials, strict=True)
            passed = f"{sum(score >= task.target for score in scores)} of {len(seeds)}"
            medians = [f"{statistics.median(cost):,.0f}" for cost in costs]
            spread = [f"{f(scores):.4g}" for f in (min, max)]
            rows.append([task.env, algo, *medians, task.target, passed, *spread])
    costs_and_target = ["Median steps", "Median CPU seconds", "Target"]
    table(["Environment", "Algorithm", *costs_and_target, "Pass", "Lowest", "Highest"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
