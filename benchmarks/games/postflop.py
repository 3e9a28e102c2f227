"""The reference spots: value, time and memory to 0.5% of the pot, and the gain from two threads."""

import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from multiprocessing.synchronize import Barrier

import playout
from benchmarks.common import parser, table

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


_together: Barrier | None = None  # So that separate solves start at the same time.


def _share(barrier: Barrier) -> None:
    global _together
    _together = barrier


def solve(board: str, workers: int, stop_at: float) -> dict[str, float]:
    """The whole call, with its checkpoints, in a process that has made its imports."""
    stack, bets, raises, *_ = SPOTS[board]
    spot = RANGES | {"pot": 100, "stack": stack, "bets": bets, "raises": raises}
    with tempfile.TemporaryDirectory() as out:
        playout.postflop(board, oop="AA", ip="33", pot=1, stack=0, out=out, quiet=True)
    if _together:
        _together.wait()
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with tempfile.TemporaryDirectory() as out:
        cpu, wall = time.process_time(), time.perf_counter()
        run = playout.postflop(board, **spot, workers=workers, stop_at=stop_at, out=out, quiet=True)
        cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    peak = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - memory)
    return vars(run) | {"cpu": cpu, "wall": wall, "peak": peak}


def apart(copies: int, board: str, workers: int, stop_at: float) -> list[dict[str, float]]:
    context = get_context("spawn")
    with ProcessPoolExecutor(copies, context, _share, (context.Barrier(copies),)) as pool:
        futures = [pool.submit(solve, board, workers, stop_at) for _ in range(copies)]
        return [future.result() for future in futures]


def figures(board: str, stop_at: float) -> list[object]:
    (one,), (value, within) = apart(1, board, 1, stop_at), SPOTS[board][3:]
    agrees = abs(one["value"] - value) <= within + one["exploitability"]
    row = [board, f"{one['value']:.3f} ({one['exploitability']:.3f})", f"{value:.3f}", agrees]
    row += [one["iterations"], f"{one['cpu']:.3g}", f"{one['wall']:.3g}"]
    return [*row, f"{one['tree_bytes'] / 1e6:.1f}", f"{one['peak'] / 1e6:.0f}"]


def gains(board: str, stop_at: float, repeats: int) -> list[list[object]]:
    """From the median times: of the solving that the run reports, and of the whole call."""
    ways = [(1, 1), (1, 2), (2, 1)]  # Processes, and the threads of each.
    runs = [[apart(n, board, threads, stop_at) for n, threads in ways] for _ in range(repeats)]
    rows = []
    for name, key in (("Solving", "seconds"), ("Whole call", "wall")):
        one, two, pair = (
            statistics.median(run[key] for each in way for run in each)
            for way in zip(*runs, strict=True)
        )
        shown = f"{one / two:.2f}×", f"{2 * one / pair:.2f}×", f"{pair / two / 2:.0%}"
        rows.append([board, name, f"{one:.3g}", *shown])
    return rows


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--boards", nargs="+", default=list(SPOTS), choices=list(SPOTS))
    flags.add_argument("--stop-at", type=float, default=0.5)
    flags.add_argument("--threads", action="store_true", help="this needs two quiet cores")
    flags.add_argument("--repeats", type=int, default=3, help="for --threads")
    args = flags.parse_args()
    if args.threads:
        rows = [row for board in args.boards for row in gains(board, args.stop_at, args.repeats)]
        table(["Board", "Time of", "One thread, s", "Two threads", "Two solves", "Share"], rows)
    else:
        header = ["Board", "Value", "Reference", "Agrees", "Iterations", "CPU s", "Wall s"]
        rows = [figures(board, args.stop_at) for board in args.boards]
        table([*header, "Tree MB", "Peak MB"], rows)


if __name__ == "__main__":
    main()
