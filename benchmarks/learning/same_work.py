"""Whole-process time for the same steps and updates, beside Stable-Baselines3 and SBX."""

import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.common import FIRST_SEED, PEERS, add_clock, note, parser, table, timed

HERE = Path(__file__).resolve().parent
# Playout's settings, the peers' script, and enough steps to compile everything.
TASKS = {
    "dqn": ("zoo_cartpole.toml", "peer_dqn.py", 1500),
    "sac": ("zoo_pendulum.toml", "peer_sac.py", 150),
}


def ours(config: str, width: int, seed: int, *more: Any) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--config", HERE / config, "--hidden", width, width, "--seed", seed]
        return timed(
            [sys.executable, HERE / "stopwatch.py", "train", *flags, "--out", folder, *more]
        )


def main() -> None:
    flags = parser(__doc__, peers=True)
    flags.add_argument("--seeds", type=int, default=3)
    flags.add_argument("--widths", type=int, nargs="+", default=[256, 64])
    flags.add_argument("--algo", choices=TASKS, default="dqn")
    flags.add_argument("--steps", type=int, help="in place of RL Zoo's budget")
    add_clock(flags)
    args = flags.parse_args()
    config, script, few = TASKS[args.algo]
    budget = ["--steps", args.steps] if args.steps else []
    rows = []
    with tempfile.TemporaryDirectory() as cache:
        warm = {
            "JAX_COMPILATION_CACHE_DIR": cache,
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
        for width in args.widths:
            peer = [args.peers, HERE / script, "--width", width]
            ours(config, width, 0, "--steps", few)
            timed([*peer, "sbx", "--steps", few], warm)
            runs: dict[str, list[dict[str, Any]]] = {}
            for seed in range(FIRST_SEED, FIRST_SEED + args.seeds):
                latest = {"playout": ours(config, width, seed, *budget)}
                latest |= {
                    name: timed([*peer, name, "--seed", seed, *budget], warm) for name in PEERS
                }
                assert len({(r["steps"], r["updates"]) for r in latest.values()}) == 1, latest
                for name, result in latest.items():
                    note(width, name, seed, f"{result[args.clock]:.1f} s")
                    runs.setdefault(name, []).append(result)
            wall = {name: statistics.median(r[args.clock] for r in runs[name]) for name in runs}
            shares = [
                statistics.median(run["inside"][part] / run[args.clock] for run in runs["playout"])
                for part in ("updates", "acting")
            ]
            rows.append(
                [f"{width}×{width}", f"{wall['playout']:.1f}"]
                + [f"{wall[name]:.1f} ({wall[name] / wall['playout']:.1f}×)" for name in PEERS]
                + [f"{share:.0%}" for share in shares]
            )
    table(["Network", "Playout s", *(f"{n} s" for n in PEERS.values()), "Updates", "Acting"], rows)


if __name__ == "__main__":
    main()
