"""Does a step cost more in a run ten times as long, and what share do checkpoints take?"""

import sys
import tempfile
from pathlib import Path

from benchmarks.common import parser, table, timed

HERE = Path(__file__).resolve().parent


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--steps", type=int, default=60_000, help="of the short run")
    args = flags.parse_args()
    rows = []
    for steps in (2000, args.steps, 10 * args.steps):  # The first only warms the caches.
        with tempfile.TemporaryDirectory() as folder:
            settings = ["--prioritized", "--eval-every", 10_000, "--steps", steps, "--out", folder]
            run = timed([sys.executable, HERE / "stopwatch.py", "train", "CartPole-v1", *settings])
        share = run["inside"]["checkpoints"] / run["seconds"]
        rows.append([f"{steps:,}", f"{run['seconds'] / steps * 1e6:.0f}", f"{share:.1%}"])
    table(["Steps", "µs a step", "Checkpoints"], rows[1:])


if __name__ == "__main__":
    main()
