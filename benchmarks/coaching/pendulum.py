"""InvertedPendulum-v5: return against corrections from a simulated teacher, and SAC beside it.

The teachers are SAC runs, trained here until they pass the threshold. Seeds take them in turn.
"""

import statistics
import tempfile
from pathlib import Path

import gymnasium as gym

import playout
from benchmarks.common import note, parser, table
from playout.nets.threads import allow_process_settings

ENV = "InvertedPendulum-v5"
THRESHOLD = gym.spec(ENV).reward_threshold
MARKS = (250, 500, 1000)


def lesson(folder: Path, teacher: Path, episodes: int, **settings) -> list[tuple[float, int]]:
    """The return and the steps at each mark of corrections, in one lesson that is extended."""
    points, config = [], folder / "config.toml"
    result = playout.coach(
        ENV, teacher, out=folder, corrections=MARKS[0], eval_episodes=0, quiet=True, **settings
    )
    for mark, following in zip(MARKS, [*MARKS[1:], None], strict=True):
        assert result.corrections == mark
        points.append((playout.evaluate(folder, episodes, 1_000_000).mean_return, result.steps))
        if following:
            limits = (f"\ncorrections = {count}\n" for count in (mark, following))
            config.write_text(config.read_text().replace(*limits))
            result = playout.resume(folder, quiet=True)
    return points


def main(folder: Path) -> None:
    flags = parser(__doc__)
    flags.add_argument("--seeds", type=int, default=10)
    flags.add_argument("--teachers", type=int, default=3)
    flags.add_argument("--episodes", type=int, default=5)
    flags.add_argument("--loss", choices=["sign", "squared"], default="sign")
    flags.add_argument("--replay", nargs="+", choices=["on", "off"], default=["on", "off"])
    flags.add_argument("--wrong-signs", nargs="+", type=float, default=[0.0, 0.1, 0.2])
    args = flags.parse_args()
    allow_process_settings()

    sac = {"stop_at": THRESHOLD, "eval_every": 1000, "eval_episodes": 8, "confirm_episodes": 16}
    teachers = [
        playout.train(ENV, "sac", seed=100 + i, out=folder / f"sac{i}", quiet=True, **sac)
        for i in range(args.teachers)
    ]
    note(f"SAC reaches {THRESHOLD:g} after", [(t.steps, t.stop_reason) for t in teachers])

    rows = []
    for replay in args.replay:
        for wrong in args.wrong_signs:
            curves = [
                lesson(
                    folder / f"{replay}-{wrong}-{i}", Path(teachers[i % len(teachers)]),
                    args.episodes, seed=100 + i, replay=replay == "on", wrong_signs=wrong,
                    loss=args.loss,
                )
                for i in range(args.seeds)
            ]  # fmt: skip
            note(replay, wrong, curves)
            means = [
                statistics.fmean(value for value, _ in mark) for mark in zip(*curves, strict=True)
            ]
            firsts = [
                next((steps for value, steps in c if value >= THRESHOLD), None) for c in curves
            ]
            reached = [steps for steps in firsts if steps is not None]
            row = [replay, f"{wrong:.0%}", *(f"{mean:.0f}" for mean in means)]
            row += [len(reached), sum(curve[-1][0] >= THRESHOLD for curve in curves)]
            rows.append([*row, f"{statistics.median(reached):,.0f}" if reached else "-"])
    marks = [f"Return at {mark:,}" for mark in MARKS]
    table(
        ["Replay", "Wrong signs", *marks, "Pass by 1,000", "Pass at 1,000", "Steps to pass"], rows
    )
    print("SAC's steps to pass:", ", ".join(f"{teacher.steps:,}" for teacher in teachers))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
