"""Whole-process time to a confirmed return, beside Stable-Baselines3 and SBX."""

import statistics
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.common import (
    FIRST_SEED,
    PEERS,
    add_clock,
    judge,
    note,
    parser,
    playout,
    table,
    timed,
)

HERE = Path(__file__).resolve().parent


class Task(NamedTuple):
    env: str
    target: float
    eval_every: int  # On 16 episodes.
    peer: str
    warming_steps: int  # Enough for a peer to compile all that it needs.


TASKS = {
    "dqn": Task("CartPole-v1", 475, 2500, "peer_dqn.py", 2600),
    "sac": Task("Pendulum-v1", -200, 1000, "peer_sac.py", 150),
}


def ours(task: Task, seed: int, cold: bool) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        empty = {"PLAYOUT_CACHE": f"{folder}/jax", "NUMBA_CACHE_DIR": f"{folder}/numba"}
        flags = ["--seed", seed, "--stop-at", task.target, "--eval-every", task.eval_every]
        flags += ["--out", f"{folder}/run"]
        result = playout("train", task.env, *flags, env=empty if cold else None)
        score = judge(result["run"], task.env, 100)
    return result | {"confirmed": score if score >= task.target else None}


def main() -> None:
    flags = parser(__doc__, peers=True)
    flags.add_argument("--seeds", type=int, default=5)
    flags.add_argument("--algo", choices=TASKS, default="dqn")
    add_clock(flags)
    args = flags.parse_args()
    task = TASKS[args.algo]
    results: dict[str, list[dict[str, Any]]] = {}
    with tempfile.TemporaryDirectory() as cache:
        # SBX is given the disk cache that Playout turns on for itself.
        warm = {
            "JAX_COMPILATION_CACHE_DIR": cache,
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }

        def peer(library: str, *more: Any) -> dict[str, Any]:
            script = [args.peers, HERE / task.peer, library, "--eval-every", task.eval_every]
            return timed([*script, *more], warm)

        ours(task, 0, cold=False)
        for library in PEERS:
            peer(library, "--steps", task.warming_steps, "--eval-every", task.warming_steps)
        for seed in range(FIRST_SEED, FIRST_SEED + args.seeds):
            latest = {
                "Playout": ours(task, seed, False),
                "Playout, cold caches": ours(task, seed, True),
            }
            latest |= {name: peer(library, "--seed", seed) for library, name in PEERS.items()}
            for name, result in latest.items():
                note(
                    name, seed, f"{result[args.clock]:.1f} s", result["steps"], result["confirmed"]
                )
                results.setdefault(name, []).append(result)

    median = {
        name: statistics.median(r[args.clock] for r in runs) for name, runs in results.items()
    }
    table(
        ["Library", "Median s", "Each seed", "Median steps", "Confirmed", "Over warm", "Over cold"],
        [
            [
                name,
                f"{median[name]:.1f}",
                ", ".join(f"{run[args.clock]:.1f}" for run in runs),
                f"{statistics.median(run['steps'] for run in runs):,.0f}",
                f"{sum(run['confirmed'] is not None for run in runs)} of {len(runs)}",
                f"{median[name] / median['Playout']:.1f}×",
                f"{median[name] / median['Playout, cold caches']:.1f}×",
            ]
            for name, runs in results.items()
        ],
    )


if __name__ == "__main__":
    main()
