"""The planners that decide step by step, on their defaults: 1,536 samples a decision, 100 steps."""

import statistics
import tempfile
import time
from pathlib import Path
from unittest import mock

import playout
from benchmarks.common import FIRST_SEED, parser, table
from benchmarks.planning.judged import judged

ENVS = ["HalfCheetah-v5", "Hopper-v5", "Walker2d-v5", "Swimmer-v5", "Acrobot-v1"]
ALGOS = ["icem", "fmc", "shooting", "uct"]


def mujoco_share(steps: int) -> float:
    """The share of a whole `plan` call's CPU time that passes inside `mj_step`.

    Reading the clock around each call counts against it.
    """
    import mujoco

    step, inside = mujoco.mj_step, 0.0

    def clocked(*arguments: object, **named: object) -> None:
        nonlocal inside
        began = time.thread_time()
        step(*arguments, **named)
        inside += time.thread_time() - began

    with tempfile.TemporaryDirectory() as folder, mock.patch.object(mujoco, "mj_step", clocked):
        began = time.thread_time()
        playout.plan(ENVS[0], "icem", max_episode_steps=steps, out=folder, quiet=True)
        return inside / (time.thread_time() - began)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--envs", nargs="*", default=ENVS)
    arguments.add_argument("--algos", nargs="+", default=ALGOS)
    arguments.add_argument("--seeds", type=int, default=3)
    arguments.add_argument("--steps", type=int, default=100)
    arguments.add_argument("--results", type=Path, help="keep each result here, and skip those")
    arguments.add_argument("--share", action="store_true", help="also time MuJoCo's share of icem")
    options = arguments.parse_args()

    def scores(env: str, algo: str) -> str:
        if algo == "icem" and env.startswith(("Acrobot", "CartPole")):
            return ""
        found = [
            judged(options.results, env, algo=algo, seed=seed, max_episode_steps=options.steps)
            for seed in range(FIRST_SEED, FIRST_SEED + options.seeds)
        ]
        each = [row["score"] for row in found]
        return f"{statistics.fmean(each):.0f} ({min(each):.0f} to {max(each):.0f})"

    rows = [[env, *(scores(env, algo) for algo in options.algos)] for env in options.envs]
    table(["Mean (range)", *options.algos], rows)
    if options.share:
        print(f"\nMuJoCo takes {mujoco_share(options.steps):.0%} of icem's time on {ENVS[0]}.")


if __name__ == "__main__":
    main()
