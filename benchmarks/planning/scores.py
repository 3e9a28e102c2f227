"""Scores of the planners, each confirmed by playing episode.json in plain Gymnasium."""

import statistics
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.common import note, parser, playout, table
from benchmarks.planning.judged import plain_score

# environment, flags, seeds
WAVE = [("MountainCar-v0", [], 3), ("Acrobot-v1", [], 3)]
DECIDING = [("CartPole-v1", [], 3), ("MountainCar-v0", [], 3), ("Pendulum-v1", [], 20)]


def run(env: str, algo: str, flags: list[Any], seed: int, keep: str | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(keep or scratch, f"{env.replace('/', '-')}-{algo}-{seed}")
        result = playout("plan", env, "--algo", algo, *flags, "--seed", seed, "--out", folder)
        assert abs(plain_score(Path(folder, "episode.json")) - result["score"]) < 1e-6
    note(env, algo, seed, {key: value for key, value in result.items() if key != "run"})
    return result


def main() -> None:
    arguments = parser(f"{__doc__} Other flags go to `playout plan`.")
    arguments.allow_abbrev = False
    arguments.add_argument("--envs", nargs="+", help="only these")
    arguments.add_argument("--algos", nargs="+", default=["wave", "fmc", "shooting", "uct"])
    arguments.add_argument("--keep", metavar="DIR", help="keep the plans here")
    options, more = arguments.parse_known_args()
    rows = []
    for algo in options.algos:
        for env, flags, seeds in WAVE if algo == "wave" else DECIDING:
            if options.envs and env not in options.envs:
                continue
            runs = [run(env, algo, flags + more, seed, options.keep) for seed in range(seeds)]
            scores = [result["score"] for result in runs]
            listed = ", ".join(f"{score:,.0f}" for score in scores)
            middle = [statistics.median(r[key] for r in runs) for key in ("samples", "wall")]
            shown = listed if seeds <= 3 else f"mean {statistics.fmean(scores):.0f} of {seeds}"
            rows.append([env, algo, shown, *(f"{value:,.0f}" for value in middle)])
    table(["Environment", "Planner", "Scores", "Median samples", "Median s"], rows)


if __name__ == "__main__":
    main()
