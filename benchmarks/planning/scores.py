"""Scores of the planners, each confirmed by playing episode.json in plain Gymnasium."""

import json
import statistics
import tempfile
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from benchmarks.common import note, parser, playout, table

# environment, flags, seeds
WAVE = [
    ("MountainCar-v0", [], 3),
    ("Acrobot-v1", [], 3),
    ("ALE/Boxing-v5", ["--samples", 150_000], 3),
    ("ALE/Pong-v5", [], 3),
    ("ALE/MsPacman-v5", ["--samples", 730_000], 3),
    *((f"ALE/{game}-v5", [], 1) for game in ("Breakout", "Qbert", "Seaquest", "SpaceInvaders")),
]
DECIDING = [("CartPole-v1", [], 3), ("Pendulum-v1", [], 20), ("ALE/Boxing-v5", [], 1)]


def plain_score(path: Path) -> float:
    episode = json.loads(path.read_text())
    prefix = "ale_py:" if episode["env"].startswith("ALE/") else ""
    env, score = gymnasium.make(prefix + episode["env"], **episode["env_kwargs"]), 0.0
    env.reset(seed=episode["seed"])
    for action in episode["actions"]:
        score += float(env.step(np.float32(action) if isinstance(action, list) else action)[1])
    return score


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
