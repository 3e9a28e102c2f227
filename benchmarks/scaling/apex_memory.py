"""Resident memory of the learner and of two actors over a long run whose buffer fills early."""

import json
import subprocess
import sys
import tempfile
import time

import psutil

from benchmarks.common import parser, table


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--minutes", type=float, default=10)
    args = flags.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "playout", "train", "CartPole-v1", "--actors", "2"]
        command += ["--minutes", str(args.minutes), "--buffer", "50000", "--out", folder]
        run = subprocess.Popen([*command, "--quiet", "--json"], stdout=subprocess.PIPE)
        began, learner = time.monotonic(), psutil.Process(run.pid)
        for share in (0.2, 0.4, 0.6, 0.8, 1.0):
            time.sleep(began + 60 * args.minutes * share - time.monotonic())
            megabytes = [p.memory_info().rss / 1e6 for p in (learner, *learner.children())]
            rows.append([f"{args.minutes * share:g}", *(f"{size:.0f}" for size in megabytes)])
        steps = json.loads(run.communicate()[0])["steps"]
    table(["Minute", "Learner MB", "Actor MB", "Actor MB"], rows)
    print(f"\n{steps:,} steps")


if __name__ == "__main__":
    main()
