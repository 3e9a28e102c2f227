"""Learning from plans: offline on CartPole, as a head start on MountainCar, and on DoorKey.

For Pong, run `benchmarks.learning.atari Pong` with and without `--demos`.
"""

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


def door_key(folder: Path, seed: int) -> list[Any]:
    env, plan, row = "minigrid:MiniGrid-DoorKey-8x8-v0", folder / "plan", []
    playout("plan", env, "--episodes", 10, "--stop-at", 0.1, "--seed", 10 * seed, "--out", plan)
    for name, demos in {"alone": [], "shown": ["--demos", plan]}.items():
        playout("train", env, *demos, "--steps", 200_000, "--seed", seed, "--out", folder / name)
        row.append(f"{judge(str(folder / name), env, 100):.2f}")
    return row


CHAINS = {
    "cartpole": (cartpole, 3, ["Plans' mean", "Offline policy"]),
    "mountain-car": (mountain_car, 3, ["Steps alone", "Return", "Steps with plans", "Return"]),
    "door-key": (door_key, 1, ["Alone", "With plans"]),
}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=CHAINS, default=list(CHAINS))
    options = arguments.parse_args()
    for name in options.only:
        chain, seeds, header = CHAINS[name]
        rows = []
        for seed in range(seeds):
            with tempfile.TemporaryDirectory() as folder:
                rows.append([seed, *chain(Path(folder), seed)])
            note(name, *rows[-1])
        table([f"{name}, seed", *header], rows)


if __name__ == "__main__":
    main()
