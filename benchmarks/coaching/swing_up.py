"""Pendulum-v1: does the default lesson of 10,000 steps, from a SAC policy, reach −250?"""

import tempfile
from pathlib import Path

import playout
from benchmarks.common import judge, note, parser, table
from playout.nets.threads import allow_process_settings

ENV, TARGET = "Pendulum-v1", -250


def main(folder: Path) -> None:
    flags = parser(__doc__)
    flags.add_argument("--seeds", type=int, default=5)
    flags.add_argument("--episodes", type=int, default=50)
    flags.add_argument("--loss", choices=["sign", "squared"], default="sign")
    flags.add_argument("--wrong-signs", type=float, default=0.0)
    args = flags.parse_args()
    allow_process_settings()

    teacher = playout.train(
        ENV, seed=100, steps=15_000, stop_at=-175, out=folder / "sac", quiet=True
    )
    note(f"The teacher scores {judge(teacher.run, ENV, args.episodes):.1f}")
    settings = {"loss": args.loss, "wrong_signs": args.wrong_signs, "eval_episodes": 0}
    rows = []
    for seed in range(100, 100 + args.seeds):
        run = playout.coach(ENV, teacher, seed=seed, out=folder / str(seed), quiet=True, **settings)
        score = judge(run.run, ENV, args.episodes)
        rows.append([seed, run.corrections, f"{score:.1f}", "yes" if score >= TARGET else "no"])
    table(["Seed", "Corrections", "Mean return", f"Reaches {TARGET}"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
