"""Where a plan's time goes, what workers gain, and how memory grows with the budget."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from gymnasium.spaces import Box

import playout as library
from benchmarks.common import parser, playout, table

GAME = "ALE/MsPacman-v5"
CHEAP = "benchmarks.planning.speed:cheap"


def cheap() -> library.BatchSimulator:
    """A point in the plane, paid for staying near 0."""

    def step(states: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
        states = states + 0.1 * actions
        return states, -np.abs(states).sum(axis=1), False

    return library.BatchSimulator(step, np.ones(2), Box(-1, 1, (2,)))


def emulator_share(samples: int) -> float:
    """The share of a whole `plan` call that passes inside the emulator's own methods."""
    import ale_py

    spent = 0.0

    def clocked(method: Any) -> Any:
        def call(*arguments: Any) -> Any:
            nonlocal spent
            began = time.perf_counter()
            result = method(*arguments)
            spent += time.perf_counter() - began
            return result

        return call

    for name in ("act", "cloneState", "restoreState", "loadROM", "reset_game", "getScreenRGB"):
        setattr(ale_py.ALEInterface, name, clocked(getattr(ale_py.ALEInterface, name)))
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        library.plan(GAME, samples=samples, out=folder, quiet=True)
        return spent / (time.perf_counter() - began)


def timed_plan(*flags: object) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        return playout("plan", *flags, "--out", folder)


def peak_megabytes(samples: int, *flags: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "playout", "plan", CHEAP, "--quiet", *flags]
        command += ["--walkers=1000", "--dt-mean=1", f"--samples={samples}", "--out", folder]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return f"{usage.ru_maxrss / 1024:.0f}"


def on_a_cheap_function() -> None:
    rows = []
    for n in (1_000_000, 10_000_000):
        rows.append([f"{n:,}", peak_megabytes(n), peak_megabytes(n, "--no-prune")])
    table(["Samples", "Peak MB", "Without pruning"], rows)
    rows = []
    for name, flags in {"its defaults": [], "--dt-mean 1": ["--dt-mean", 1]}.items():
        result = timed_plan(CHEAP, "--walkers", 1000, "--samples", 3_000_000, *flags)
        rows.append([name, f"{result['samples'] / result['seconds']:,.0f}"])
    table(["A cheap function, 1,000 walkers", "Samples a second"], rows)


def on_atari(frames: int, flags: list[str]) -> None:
    def rate(workers: int) -> float:
        result = timed_plan(GAME, "--samples", frames, "--workers", workers, *flags)
        outcomes.add((result["score"], result["samples"]))
        return result["samples"] / result["seconds"]

    outcomes: set[tuple[float, float]] = set()
    alone, shared = rate(0), rate(2)
    with ThreadPoolExecutor(2) as threads:  # What the machine's second core can add at best.
        separate = sum(threads.map(rate, [0, 0]))
    rates = {"One process": alone, "Two workers": shared, "Two separate plans at once": separate}
    rows = [[name, f"{value:,.0f}", f"{value / alone:.2f}×"] for name, value in rates.items()]
    assert len(outcomes) == 1
    table(["Stepped by", "Frames a second", "Gain"], rows)
    print(f"\nTwo workers give {shared / separate:.0%} of that gain.")
    if not flags:
        print(f"The emulator takes {emulator_share(frames):.0%} of the time.")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--frames", type=int, default=200_000)
    arguments.add_argument("--only", choices=["cheap", "atari"])
    arguments.add_argument("--walkers", help="on Atari, in place of the default")
    options = arguments.parse_args()
    if options.only != "atari":
        on_a_cheap_function()
    if options.only != "cheap":
        on_atari(options.frames, ["--walkers", options.walkers] if options.walkers else [])


if __name__ == "__main__":
    main()
