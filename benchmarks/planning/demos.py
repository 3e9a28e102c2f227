"""Learning from plans: offline on CartPole, as a head start on MountainCar, and Pong from RAM."""

import statistics
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.common import judge, note, parser, playout, table


def cartpole(folder: Path, seed: int) -> list[Any]:
    plan, run = folder / "plan", folder / "run"
    flags = ["--algo", "fmc", "--episodes", 5, "--seed", 10 * seed, "--out", plan]
    planned = statistics.fmean(playout("plan", "CartPole-v1", *flags)["scores"])
    playout("train", "CartPole-v1", "--demos", plan, "--steps", 0, "--seed", seed, "--out", run)
    return [f"{planned:.0f}", f"{judge(str(run), 'CartPole-v1', 100):.1f}"]


def mountain_car(folder: Path, seed: int) -> list[Any]:
    env, plan = "MountainCar-v0", folder / "plan"
    playout("plan", env, "--episodes", 5, "--seed", 10 * seed, "--out", plan)
    row = []
    for name, demos in {"alone": [], "shown": ["--demos", plan]}.items():
        flags = ["--steps", 200_000, "--stop-at", -110, "--eval-every", 2500, "--seed", seed]
        steps = playout("train", env, *demos, *flags, "--out", folder / name)["steps"]
        row += [f"{steps:,}", f"{judge(str(folder / name), env, 100):.1f}"]
    return row


def pong(folder: Path, seed: int, plans: list[str] | None = None) -> list[Any]:
    env, row = "ALE/Pong-v5", []
    if plans is None:
        plans = [str(folder / "plan")]
        playout("plan", env, "--episodes", 3, "--seed", seed, "--out", plans[0])
    common = ["--env-kwargs", '{"obs_type": "ram"}', "--eval-every", 50_000, "--eval-episodes", 2]
    shown = ["--demos", *plans]
    for index, flags in enumerate([[*shown, "--steps", 0], shown, []]):
        run = folder / str(index)
        playout("train", env, *common, *flags, "--seed", seed, "--out", run)
        row.append(f"{playout('eval', run, '--episodes', 10)['mean_return']:.1f}")
    return row


CHAINS = {
    "cartpole": (cartpole, 3, ["Plans' mean", "Offline policy"]),
    "mountain-car": (mountain_car, 3, ["Steps alone", "Return", "Steps with plans", "Return"]),
    "pong": (pong, 1, ["Offline", "100,000 steps with plans", "100,000 steps alone"]),
}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=CHAINS, default=list(CHAINS))
    arguments.add_argument("--pong-plans", nargs="+", help="plans that are made already")
    options = arguments.parse_args()
    for name in options.only:
        chain, seeds, header = CHAINS[name]
        rows = []
        for seed in range(seeds):
            with tempfile.TemporaryDirectory() as folder:
                more = [options.pong_plans] if name == "pong" else []
                rows.append([seed, *chain(Path(folder), seed, *more)])
            note(name, *rows[-1])
        table([f"{name}, seed", *header], rows)


if __name__ == "__main__":
    main()
