"""What do PPO's defaults score? No setting that affects learning is given, but the step budget.

Short runs are not evaluated, so their last policy is judged. A run of a million steps stops once
it confirms a return 5% above its target, unless --whole is given.
"""

import statistics
import tempfile
import time

import playout
from benchmarks.common import judge, note, parser, table
from playout.nets.threads import allow_process_settings

HIDDEN = "benchmarks.learning.no_velocity:"
MUJOCO = {"eval_episodes": 4, "confirm_episodes": 16}
# environment, steps, target, judged episodes, seeds, settings
TASKS = {
    "CartPole": ("CartPole-v1", 100_000, 475, 100, 10, {}),
    "Acrobot": ("Acrobot-v1", 200_000, -100, 100, 10, {}),
    "Pendulum": ("Pendulum-v1", 200_000, -200, 100, 3, {}),
    "DoorKey": ("minigrid:MiniGrid-DoorKey-5x5-v0", 100_000, 0.95, 100, 3, {}),
    "LunarLander": ("LunarLander-v3", 1_000_000, 200, 100, 3, {}),
    "MountainCar": ("MountainCar-v0", 1_000_000, -110, 100, 3, {}),
    "Hopper": ("Hopper-v5", 1_000_000, 2400, 20, 3, MUJOCO),
    "Walker2d": ("Walker2d-v5", 1_000_000, 3400, 20, 3, MUJOCO),
    "HalfCheetah": ("HalfCheetah-v5", 1_000_000, 4500, 20, 3, MUJOCO),
    "CartPoleNoVelocity": (f"{HIDDEN}CartPoleNoVelocity-v1", 200_000, 475, 100, 3, {}),
    "PendulumNoVelocity": (f"{HIDDEN}PendulumNoVelocity-v1", 200_000, -250, 100, 3, {}),
}


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    flags.add_argument("--seeds", type=int, help="in place of each task's own number")
    flags.add_argument("--first-seed", type=int, default=100, help="tuning used seeds below 100")
    flags.add_argument("--whole", action="store_true", help="never stop early")
    args = flags.parse_args()
    allow_process_settings()
    rows = []
    for name in args.tasks:
        env, steps, target, episodes, seeds, settings = TASKS[name]
        settings = settings | {"steps": steps, "recurrent": env.startswith(HIDDEN), "quiet": True}
        if steps < 1_000_000:
            settings["eval"] = False
        elif not args.whole:
            settings["stop_at"] = target + 0.05 * abs(target)
        runs = []
        for seed in range(args.first_seed, args.first_seed + (args.seeds or seeds)):
            with tempfile.TemporaryDirectory() as folder:
                began = time.process_time()
                taken = playout.train(env, "ppo", seed=seed, out=folder, **settings).steps
                seconds = time.process_time() - began
                runs.append((judge(folder, env, episodes), taken, seconds))
            note(name, seed, "{:.4g} after {:,} steps and {:.0f} CPU s".format(*runs[-1]))
        score, taken, seconds = map(statistics.median, zip(*runs, strict=True))
        passed = f"{sum(run[0] >= target for run in runs)} of {len(runs)}"
        rows.append([name, f"{steps:,}", target, passed, f"{score:.4g}", taken, f"{seconds:.0f}"])
    table(["Task", "Budget", "Target", "Seeds that pass", "Return", "Steps", "CPU s"], rows)


if __name__ == "__main__":
    main()
