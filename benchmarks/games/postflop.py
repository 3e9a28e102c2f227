"""The reference spots: value, time and memory to 0.5% of the pot, and the gain from two threads."""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import playout
from benchmarks.common import parser, table
from playout.problems.poker.postflop.solver import compile_kernels

RANGES = {
    "oop": "22+,A2s+,K9s+,Q9s+,J9s+,T8s+,98s,87s,76s,ATo+,KJo+",
    "ip": "JJ-22,AQs-A2s,KTs+,QTs+,JTs,T9s,98s,87s,76s,65s,AQo-ATo,KQo,QJo:0.5",
}
# The stack, bets and raises; and postflop-solver's value, with the exploitability that it reached.
SPOTS = {
    "Ks8h5d2cJh": (400, "50%,100%,a", "2.5x", 57.640, 0.010),
    "Ks8h5d2c": (400, "50%,100%", "2.5x", 59.939, 0.019),
    "Qh7h4s": (300, "60%", "3x", 48.928, 0.048),
}


def solve(board: str, workers: int, stop_at: float) -> dict[str, float]:
    """The whole call, with its checkpoints, in a process that has loaded the kernels."""
    stack, bets, raises, *_ = SPOTS[board]
    spot = RANGES | {"pot": 100, "stack": stack, "bets": bets, "raises": raises}
    compile_kernels(print)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with tempfile.TemporaryDirectory() as out:
        cpu, wall = time.process_time(), time.perf_counter()
        run = playout.postflop(board, **spot, workers=workers, stop_at=stop_at, out=out, quiet=True)
        cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    peak = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - memory)
    return vars(run) | {"cpu": cpu, "wall": wall, "peak": peak}


def apart(copies: int, board: str, workers: int, stop_at: float) -> list[dict[str, float]]:
    with ProcessPoolExecutor(copies, get_context("spawn")) as pool:
        futures = [pool.submit(solve, board, workers, stop_at) for _ in range(copies)]
        return [future.result() for future in futures]


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--boards", nargs="+", default=list(SPOTS), choices=list(SPOTS))
    flags.add_argument("--stop-at", type=float, default=0.5)
    flags.add_argument("--threads", action="store_true", help="this needs two quiet cores")
    args, rows = flags.parse_args(), []
    for board in args.boards:
        (one,), (value, within) = apart(1, board, 1, args.stop_at), SPOTS[board][3:]
        agrees = abs(one["value"] - value) <= within + one["exploitability"]
        row = [board, f"{one['value']:.3f} ({one['exploitability']:.3f})", f"{value:.3f}", agrees]
        row += [one["iterations"], f"{one['cpu']:.3g}", f"{one['wall']:.3g}"]
        row += [f"{one['tree_bytes'] / 1e6:.1f}", f"{one['peak'] / 1e6:.0f}"]
        if args.threads:
            (two,), pair = apart(1, board, 2, args.stop_at), apart(2, board, 1, args.stop_at)
            separate = sum(one["wall"] / each["wall"] for each in pair)
            row += [f"{one['wall'] / two['wall']:.2f}×", f"{separate:.2f}×"]
        rows.append(row)
    header = ["Board", "Value", "Reference", "Agrees", "Iterations", "CPU s", "Wall s", "Tree MB"]
    table([*header, "Peak MB", *["Two threads", "Two solves"] * args.threads], rows)


if __name__ == "__main__":
    main()
