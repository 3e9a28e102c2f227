"""CFR+ beside OpenSpiel's C++ solver: the same exploitability, and the time of an iteration."""

import tempfile
import time

import pyspiel

from benchmarks.common import parser, playout, table
from benchmarks.games.measures import outside_exploitability
from playout.solving.cfr import CFRPlus
from playout.solving.sources import open_game
from playout.solving.tree import flatten

GAMES = {"kuhn": "kuhn_poker", "leduc": "leduc_poker", "openspiel:liars_dice": "liars_dice"}
ITERATIONS = 100


def our_milliseconds(name: str) -> tuple[float, float]:
    """Of flattening the tree, and of an iteration."""
    began = time.perf_counter()
    solver = CFRPlus(flatten(open_game(name), 10**6))
    flattening = time.perf_counter() - began
    solver.iterate(1)
    began = time.perf_counter()
    while solver.iterations <= 10 * ITERATIONS:
        solver.iterate(ITERATIONS)
    return 1000 * flattening, 1000 * (time.perf_counter() - began) / (solver.iterations - 1)


def main() -> None:
    parser(__doc__).parse_args()
    rows = []
    for name, theirs in GAMES.items():
        game = pyspiel.load_game(theirs)
        peer, began = pyspiel.CFRPlusSolver(game), time.perf_counter()
        for _ in range(ITERATIONS):
            peer.evaluate_and_update_policy()
        slow = 1000 * (time.perf_counter() - began) / ITERATIONS
        flattening, fast = our_milliseconds(name)
        with tempfile.TemporaryDirectory() as run:
            result = playout("solve", name, "--iterations", ITERATIONS, "--out", run)
            ours = outside_exploitability(run, theirs)
        rows.append(
            [name, f"{ours:.6g}", f"{pyspiel.exploitability(game, peer.average_policy()):.6g}"]
            + [f"{figure:.3g}" for figure in (fast, slow)]
            + [f"{slow / fast:.0f}×", f"{flattening / 1000:.2f} s", f"{result['wall']:.1f} s"]
        )
    header = ["Game", "After 100", "OpenSpiel's", "ms an iteration", "OpenSpiel's", "Ratio"]
    table([*header, "Flattening", "Whole command"], rows)


if __name__ == "__main__":
    main()
