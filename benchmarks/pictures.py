"""Draw pictures of the manual from real runs. `atari` needs runs of `learning/atari.py --out`."""

import json
import tempfile
import tomllib
from pathlib import Path

import gymnasium as gym
from matplotlib.figure import Figure

from benchmarks.common import parser, playout
from benchmarks.learning.atari import curve

DOCS = Path(__file__).parents[1] / "docs"


def atari(figure: Figure, *runs: Path) -> None:
    configs = {run: tomllib.loads((run / "config.toml").read_text()) for run in runs}
    games = list(dict.fromkeys(config["env"] for config in configs.values()))
    panels = figure.subplot_mosaic([games])
    for run, config in configs.items():
        rows = curve(run)
        points = [row["seconds"] / 60 for row in rows], [row["eval_return"] for row in rows]
        panels[config["env"]].plot(*points, ".-", label=f"Seed {config['seed']}")
    for game, axes in panels.items():
        axes.set(title=game, xlabel="Minutes on two cores", xlim=0)
        axes.legend()
        axes.grid(alpha=0.3)
    panels[games[0]].set_ylabel("Mean score of 4 games")


def plan(figure: Figure, run: Path) -> None:
    playout("plan", "ALE/Boxing-v5", "--out", run)
    episode = json.loads((run / "episode.json").read_text())
    env = gym.make(f"ale_py:{episode['env']}", **episode["env_kwargs"], render_mode="rgb_array")
    env.reset(seed=episode["seed"])
    frames = []
    for action in episode["actions"]:
        env.step(action)
        frames.append(env.render())
    for k, axes in enumerate(figure.subplots(1, 5)):
        step = k * (len(frames) - 1) // 4
        axes.imshow(frames[step])
        axes.set_title(f"Frame {step + 1:,}", fontsize=10)
        axes.set_axis_off()


def solve(figure: Figure, run: Path) -> None:
    axes = figure.subplots()
    for algo, label, iterations in [("cfr", "CFR+", 1000), ("deep-cfr", "Deep CFR", 200)]:
        playout("solve", "leduc", "--algo", algo, "--iterations", iterations, "--out", run / algo)
        rows = [row for row in curve(run / algo) if row["iterations"]]
        points = [[row[key] for row in rows] for key in ("iterations", "exploitability")]
        axes.loglog(*points, ".-", label=label)
    axes.set(xlabel="Iterations on Leduc poker", ylabel="Exploitability, in chips")
    axes.grid(alpha=0.3)
    axes.legend()


def main() -> None:
    pictures = {draw.__name__: draw for draw in (atari, plan, solve)}
    flags = parser(__doc__)
    flags.add_argument("picture", choices=pictures)
    flags.add_argument("--run", type=Path, nargs="+")
    args = flags.parse_args()
    if args.picture == "atari" and not args.run:
        flags.error("atari needs --run")
    figure = Figure(figsize=(9, 2.7), layout="constrained")
    with tempfile.TemporaryDirectory() as scratch:
        pictures[args.picture](figure, *args.run or [Path(scratch, "run")])
    figure.savefig(DOCS / f"{args.picture}.png", dpi=100)


if __name__ == "__main__":
    main()
