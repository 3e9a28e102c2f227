"""Does `--data` beat the policy that made the log, from 50,000 steps and with no simulator?

A `mixed` log is half random steps, and half those of a mediocre controller. In a `poor` log, every
step takes one useless action with chance 0.6, and is otherwise random or the controller's.
`imitation` is the same run with the imitation term outweighing all else. A `narrow` log is the
controller's alone, with no noise, so there is nothing better in it to find.
"""

import statistics
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np

from benchmarks.common import judge, note, parser, playout, table

STEPS, EPISODES = 50_000, 100
ARRAYS = "observations", "actions", "rewards", "next_observations", "terminations", "truncations"


def balance(observation):
    """Pushes towards the pole's fall, and ignores the cart and the pole's angle."""
    return int(observation[3] > 0)


def swing(observation):
    """Pumps energy with a quarter of the torque that it has, and then holds the pendulum up."""
    cos, sin, speed = observation
    if cos > 0.95:
        return np.float32([np.clip(-8 * sin - speed, -2, 2)])
    energy = speed**2 / 2 + 15 * (cos - 1)
    return np.float32([0.5 if speed * energy < 0 else -0.5])


# The controller, the useless action, and the algorithms.
TASKS = {
    "CartPole-v1": (balance, 0, ["dqn"]),
    "Pendulum-v1": (swing, np.float32([2]), ["sac", "td3"]),
}


def record(env_id: str, kind: str, seed: int) -> dict[str, np.ndarray]:
    env, rng, (controller, useless, _) = (
        gym.make(env_id),
        np.random.default_rng(seed),
        TASKS[env_id],
    )
    env.action_space.seed(seed)
    rows, observation = [], env.reset(seed=seed)[0]
    for step in range(STEPS):
        random = kind != "narrow" and step < STEPS // 2
        action = env.action_space.sample() if random else controller(observation)
        if kind == "poor" and rng.random() < 0.6:
            action = useless
        following, reward, terminated, truncated, _ = env.step(action)
        rows.append((observation, action, reward, following, terminated, truncated))
        observation = env.reset()[0] if terminated or truncated else following
    return dict(zip(ARRAYS, map(np.array, zip(*rows, strict=True)), strict=True))


def controller_return(env_id: str) -> float:
    """On the seeds that `judge` uses."""
    from playout import evaluate

    return evaluate(TASKS[env_id][0], EPISODES, 1_000_000, env=env_id).mean_return


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--envs", nargs="+", choices=TASKS, default=list(TASKS))
    flags.add_argument("--logs", nargs="+", default=["mixed", "poor", "imitation", "narrow"])
    flags.add_argument("--algo", help="only this one")
    flags.add_argument("--seeds", type=int, default=3)
    flags.add_argument("--first-seed", type=int, default=103, help="tuning saw seeds below 103")
    args = flags.parse_args()
    rows = []
    cases = [(env, log, algo) for env in args.envs for log in args.logs for algo in TASKS[env][2]]
    for env, log, algo in cases:
        if args.algo not in (None, algo):
            continue
        scores, seconds = [], []
        for seed in range(args.first_seed, args.first_seed + args.seeds):
            with tempfile.TemporaryDirectory() as folder:
                data, out = Path(folder, "log.npz"), f"{folder}/run"
                np.savez(data, **record(env, "poor" if log == "imitation" else log, seed))
                more = ["--imitation", 1000, "--pretrain-updates", 3000] * (log == "imitation")
                run = playout(
                    "train", "--data", data, "--algo", algo, "--seed", seed, "--out", out, *more
                )
                scores.append(f"{judge(out, env, EPISODES):.0f}")
            seconds.append(run["cpu"])
            note(env, log, algo, seed, scores[-1], f"{seconds[-1]:.0f} CPU s")
        found = ", ".join(scores), f"{statistics.median(seconds):.0f}"
        rows.append([env, log, algo, f"{controller_return(env):.0f}", *found])
    table(["Environment", "Log", "Algorithm", "Controller", "Learned", "CPU s"], rows)


if __name__ == "__main__":
    main()
