"""Cost of toric decoding beside its peers, memory of a long file, and speed of the environment.

Run it on one core: taskset -c 0 python -m benchmarks.toric.speed
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import parser, playout, table
from playout.problems.toric.circuit import circuit_text
from playout.problems.toric.config import CodeConfig, GameConfig
from playout.problems.toric.env import ToricEnv


def cost_row(distance: int, p: float, shots: int) -> list[object]:
    result = playout("toric", "bench", "--distance", distance, "--p", p, "--shots", shots)
    cost = {row["decoder"]: row["microseconds"] for row in result["results"]}
    ratios = [f"{cost['playout'] / cost[peer]:.2f}" for peer in ("bposd", "matching", "correlated")]
    return [distance, p, *(f"{value:,.1f}" for value in cost.values()), *ratios]


def memory_row(distance: int, shots: int) -> list[object]:
    import stim

    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "shots.b8"), Path(folder, "corrections.b8")
        circuit = stim.Circuit(circuit_text(CodeConfig(distance=distance), 0.1))
        circuit.compile_detector_sampler(seed=0).sample_write(shots, filepath=source, format="b8")
        flags = ["toric", "decode", source, f"--distance={distance}", "--out", out, "--quiet"]
        process = subprocess.Popen([sys.executable, "-m", "playout", *flags], stdout=sys.stderr)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0 and out.stat().st_size == shots * -(-4 * distance**2 // 8)
    return [distance, f"{shots:,}", f"{usage.ru_maxrss / 1024:.0f}"]


def environment_row(guided: bool, size: int, steps: int = 5000) -> list[object]:
    """Whole steps, with their resets, masks, labels and fresh arrays."""
    env = ToricEnv(GameConfig(distance=9, p_start=0.1, p_final=0.1), size)
    random = np.random.default_rng(0).integers(3 * env.lattice.qubits, size=(steps, size))
    view = env.step(env.reset(0)["guide"]).view
    began = time.perf_counter()
    for actions in random:
        view = env.step(view["guide"] if guided else actions).view
    speed = size * steps / (time.perf_counter() - began)
    return ["guided" if guided else "random", size, f"{speed / 1e6:.1f}"]


def main() -> None:
    parts = ["environment", "cost", "memory"]
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments.add_argument("--shots", type=int, default=5000)
    options = arguments.parse_args()
    if "environment" in options.only:
        rows = [environment_row(guided, size) for guided in (True, False) for size in (256, 1024)]
        table(["Actions", "Environments", "Million steps a second"], rows)
    if "cost" in options.only:
        header = ["d", "p", "playout, µs", "matching", "correlated", "BP+OSD"]
        table(
            [*header, "÷ BP+OSD", "÷ matching", "÷ correlated"],
            [cost_row(d, p, options.shots) for d in (7, 9) for p in (0.01, 0.05, 0.1, 0.15)],
        )
    if "memory" in options.only:
        table(["d", "Shots", "Peak MB"], [memory_row(5, shots) for shots in (10**5, 10**6)])


if __name__ == "__main__":
    main()
