"""Atari games from pixels, on the defaults of Playout and of ALE, sticky actions included.

The judge is Gymnasium's own Atari preprocessing, which needs OpenCV.
"""

import json
import statistics
import tempfile
from pathlib import Path

import gymnasium as gym

from benchmarks.common import parser, playout, table
from playout import load

# The score to reach, one to stop at, and the minutes that it may take.
TARGETS = {"Pong": (15, 15, 10), "Boxing": (80, 83, 20), "Breakout": (150, 175, 45)}


def judge(run: Path, name: str, games: int) -> list[float]:
    plain = gym.make(f"ale_py:{name}", frameskip=1)
    env = gym.wrappers.FrameStackObservation(gym.wrappers.AtariPreprocessing(plain), 4)
    policy, scores = load(run), []
    for game in range(games):
        stack, over, score = env.reset(seed=1_000_000 + game)[0], False, 0.0
        while not over:
            stack, reward, *ends, _ = env.step(policy.act(stack))
            score, over = score + float(reward), any(ends)
        scores.append(score)
    return scores


def curve(run: Path) -> list[dict[str, float]]:
    rows = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [row for row in rows if row["event"] == "evaluation"]


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("game", choices=TARGETS)
    flags.add_argument("--seed", type=int, default=300, help="tuning used seeds below 300")
    flags.add_argument("--demos", action="store_true", help="plan one game, and start from it")
    flags.add_argument("--games", type=int, default=10)
    flags.add_argument("--out", type=Path, help="keep the run here")
    args, more = flags.parse_known_args()
    name, (target, stop_at, minutes) = f"ALE/{args.game}-v5", TARGETS[args.game]
    with tempfile.TemporaryDirectory() as scratch:
        run = args.out or Path(scratch, "run")
        if args.demos:
            plan = playout("plan", name, "--seed", args.seed, "--out", Path(scratch, "plan"))
            print(f"The plan scores {plan['score']:g}, and took {plan['samples']:,} frames.")
            more += ["--demos", plan["run"]]
        budget = [] if args.game == "Pong" else ["--minutes", minutes]  # Pong needs no more steps.
        settings = [*budget, "--stop-at", stop_at, "--seed", args.seed]
        result = playout("train", name, *settings, *more, "--out", run)
        rows = [[f"{r['steps']:,}", f"{r['seconds']:.0f}", r["eval_return"]] for r in curve(run)]
        table(["Steps", "Seconds", "Evaluation"], rows)
        scores = judge(run, name, args.games)
    print(
        f"{result['steps']:,} steps in {result['wall']:.0f} s, with {result['cpu']:.0f} CPU s. "
        f"The judge's games: {scores}, {statistics.fmean(scores):.1f} on average. "
        f"The target is {target} within {minutes} minutes."
    )


if __name__ == "__main__":
    main()
