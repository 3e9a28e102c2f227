"""CarRacing-v3 from pixels, taught by the scripted driver, and judged in plain Gymnasium."""

import tempfile
from pathlib import Path

from benchmarks.common import ROOT, judge, note, parser, playout, table

ENV, DRIVER = "CarRacing-v3", "examples.coaching.driver:drive"


def main(scratch: str) -> None:
    flags = parser(__doc__)
    flags.add_argument("--forms", nargs="+", default=["enhanced", "basic"])
    flags.add_argument("--seeds", type=int, nargs="+", default=[100, 101])
    flags.add_argument("--steps", type=int, default=5000)
    flags.add_argument("--episodes", type=int, default=5)
    flags.add_argument("--keep", type=Path, default=Path(scratch), help="a folder for the runs")
    args = flags.parse_args()

    rows = []
    for form in args.forms:
        for seed in args.seeds:
            result = playout(
                "coach", ENV, "--teacher", DRIVER, "--autoencoder", form, "--seed", seed,
                "--steps", args.steps, "--eval-episodes", 0,
                "--out", args.keep.absolute() / f"{form}-{seed}", cwd=ROOT,
            )  # fmt: skip
            score = judge(result["run"], ENV, args.episodes)
            rows.append([form, seed, f"{result['steps']:,}", f"{result['corrections']:,}"])
            rows[-1].append(f"{score:.0f}")
            note(*rows[-1])
    table(["Form", "Seed", "Steps", "Corrections", "Return"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
