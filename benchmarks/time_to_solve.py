"""Whole-process time to a confirmed 475 on CartPole, beside Stable-Baselines3 and SBX."""

import statistics
import tempfile
from typing import Any

from common import HERE, PEERS, judge, note, parser, playout, table, timed

SCHEDULE = ["--eval-every", 2500, "--eval-episodes", 16]


def ours(seed: int, cold: bool) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        empty = {"PLAYOUT_CACHE": f"{folder}/jax", "NUMBA_CACHE_DIR": f"{folder}/numba"}
        flags = ["--seed", seed, "--stop-at", 475, *SCHEDULE, "--out", f"{folder}/run"]
        result = playout("train", "CartPole-v1", *flags, env=empty if cold else None)
        score = judge(result["run"], "CartPole-v1", 100)
    return result | {"confirmed": score if score >= 475 else None}


def main() -> None:
    flags = parser(__doc__, peers=True)
    flags.add_argument("--seeds", type=int, default=5)
    args = flags.parse_args()
    results: dict[str, list[dict[str, Any]]] = {}
    with tempfile.TemporaryDirectory() as cache:
        # SBX is given the disk cache that Playout turns on for itself.
        warm = {
            "JAX_COMPILATION_CACHE_DIR": cache,
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }

        def peer(library: str, *more: Any) -> dict[str, Any]:
            return timed([args.peers, HERE / "peer_dqn.py", library, *SCHEDULE, *more], warm)

        ours(0, cold=False)
        for library in PEERS:
            peer(library, "--steps", 2600)
        for seed in range(args.seeds):
            latest = {"Playout": ours(seed, False), "Playout, cold caches": ours(seed, True)}
            latest |= {name: peer(library, "--seed", seed) for library, name in PEERS.items()}
            for name, result in latest.items():
                note(name, seed, f"{result['wall']:.1f} s", result["steps"], result["confirmed"])
                results.setdefault(name, []).append(result)

    median = {name: statistics.median(r["wall"] for r in runs) for name, runs in results.items()}
    table(
        ["Library", "Median s", "Each seed", "Median steps", "Confirmed", "Over warm", "Over cold"],
        [
            [
                name,
                f"{median[name]:.1f}",
                ", ".join(f"{run['wall']:.1f}" for run in runs),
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
