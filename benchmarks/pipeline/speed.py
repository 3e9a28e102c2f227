"""Cycles a second and peak memory of `playout pipeline run`, as a whole process, on Linux."""

import json
import os
import statistics
import subprocess
import sys
import time

from benchmarks import common

FIBONACCI = common.ROOT / "examples/pipeline/fibonacci.s"


def measure(n: int, flags: list[str]) -> tuple[int, float, float]:
    """The cycles, the seconds and the peak MiB."""
    command = [sys.executable, "-m", "playout", "pipeline", "run", FIBONACCI, "--json", "--quiet"]
    began = time.perf_counter()
    process = subprocess.Popen([*command, *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdin.write(f"{n}\n".encode())
    process.stdin.close()
    cycles = json.load(process.stdout)["cycles"]
    usage = os.wait4(process.pid, 0)[2]
    return cycles, time.perf_counter() - began, usage.ru_maxrss / 1024


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats, rows = parser.parse_args().repeats, []
    for n, flags in [(5, []), (20, []), (25, []), (25, ["--no-forwarding"])]:
        cycles, seconds, peaks = zip(*(measure(n, flags) for _ in range(repeats)), strict=True)
        wall, name = statistics.median(seconds), " ".join([f"n = {n}", *flags])
        rate = f"{round(cycles[0] / wall, -2):,.0f}"
        rows.append([name, f"{cycles[0]:,}", f"{wall:.2f}", rate, f"{max(peaks):.1f}"])
    common.table(["Run", "Cycles", "Seconds", "Cycles a second", "Peak MiB"], rows)
