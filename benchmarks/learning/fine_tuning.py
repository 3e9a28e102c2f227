"""LunarLander with wind: a fresh start, and fine-tuning a calm-air policy in a third of the steps.

Returns are over 100 episodes with wind, on seeds that chose no policy.
"""

import tempfile
from pathlib import Path

from benchmarks.common import note, parser, playout, table

WIND = ["--env-kwargs", '{"enable_wind": true}']


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--seeds", type=int, nargs="+", default=[100, 101, 102])
    flags.add_argument("--steps", type=int, default=400_000, help="of the fresh start")
    args, rows = flags.parse_args(), []
    for seed in args.seeds:
        with tempfile.TemporaryDirectory() as folder:
            runs = calm, tuned, fresh = [Path(folder, name) for name in ("calm", "tuned", "fresh")]
            train = ["train", "LunarLander-v3", "--seed", seed, "--steps"]
            playout(*train, 300_000, "--out", calm)
            playout(*train, args.steps // 3, *WIND, "--start-from", calm, "--out", tuned)
            playout(*train, args.steps, *WIND, "--out", fresh)
            rows.append([seed, *(round(playout("eval", r, *WIND)["mean_return"]) for r in runs)])
        note(*rows[-1])
    table(["Seed", "Calm-air policy", "Fine-tuned", "Fresh start"], rows)


if __name__ == "__main__":
    main()
