"""Whole-process time to a confirmed 475 on CartPole: the single loop beside Ape-X."""

import json
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.common import FIRST_SEED, add_clock, judge, note, parser, playout, table

SLOW = "benchmarks.scaling.slow_env:Slow"


def run(env: str, *flags: Any) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        result = playout("train", env, *flags, "--out", folder)
        rows = [json.loads(line) for line in Path(folder, "metrics.jsonl").read_text().splitlines()]
        score = judge(folder, "CartPole-v1", 100)
    return result | {"score": score, "rows": rows}


def collection_rate(
    actors: int, env: str = SLOW, steps: int = 4000, more: Sequence[str] = ()
) -> float:
    """Steps a second with learning on, between the first and last rows that are logged."""
    flags = ["--steps", steps * actors, "--eval-every", steps * actors, "--eval-episodes", 1]
    rows = run(env, "--actors", actors, *flags, *more)["rows"]
    first, *_, last = (row for row in rows if row["event"] == "training")
    return (last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"])


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--slow", action="store_true", help="wait 2 ms in every step")
    flags.add_argument("--actors", type=int, nargs="+", default=[0, 2])
    flags.add_argument("--seeds", type=int, default=5)
    flags.add_argument("--ray", help="the address of a running cluster, for the actors")
    add_clock(flags)
    args = flags.parse_args()
    env, rows = SLOW if args.slow else "CartPole-v1", []
    run("CartPole-v1", "--actors", 1, "--steps", 2000)  # Warms the caches.
    if args.slow:
        one, eight = collection_rate(1), collection_rate(8)
        print(
            f"Steps a second: {one:,.0f} with 1 actor, {eight:,.0f} with 8 ({eight / one:.1f}×)\n"
        )
    elif not args.ray:
        ceiling = collection_rate(2, env, 20_000)
        print(f"Steps a second when the learner is the limit: {ceiling:,.0f}\n")
    for actors in args.actors:
        where = ["--actors", actors, *(["--ray", args.ray] if args.ray and actors else [])]
        runs = []
        for seed in range(FIRST_SEED, FIRST_SEED + args.seeds):
            runs.append(run(env, *where, "--seed", seed, "--stop-at", 475, "--eval-every", 2500))
            note(
                actors, seed, f"{runs[-1][args.clock]:.1f} s", runs[-1]["steps"], runs[-1]["score"]
            )
        rows.append(
            [
                actors or "single loop",
                f"{sum(r['score'] >= 475 for r in runs)} of {len(runs)}",
                f"{statistics.median(r[args.clock] for r in runs):.1f}",
                f"{statistics.median(r['steps'] for r in runs):,.0f}",
            ]
        )
    table(["Actors", "Solved", "Median s", "Median steps"], rows)


if __name__ == "__main__":
    main()
