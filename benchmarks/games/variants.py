"""CFR+, discounted and predictive CFR: the iterations and CPU time to an exploitability."""

import time

from benchmarks.common import parser, table
from playout.solving.cfr import VARIANTS, CFRPlus
from playout.solving.exploitability import evaluate_policy
from playout.solving.sources import open_game
from playout.solving.tree import GameTree, flatten

GAMES = ["leduc", "kuhn", "openspiel:liars_dice"]
STEP, MOST = 10, 20_000


def iterations_to(target: float, tree: GameTree, algo: str) -> int:
    solver = CFRPlus(tree, algo)
    while solver.iterations < MOST:
        solver.iterate(STEP)
        if evaluate_policy(tree, solver.policies()["exact"]["table"]).exploitability <= target:
            break
    return solver.iterations


def seconds_for(iterations: int, tree: GameTree, algo: str) -> float:
    """From the flattened tree on, with the merging of states and without evaluations."""
    began, solver = time.process_time(), CFRPlus(tree, algo)
    while solver.iterations < iterations:
        solver.iterate(iterations - solver.iterations)
    return time.process_time() - began


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--games", nargs="+", default=GAMES)
    flags.add_argument("--target", type=float, default=1e-4)
    args, rows = flags.parse_args(), []
    for name in args.games:
        tree, row = flatten(open_game(name), 10**6), [name]
        for algo in VARIANTS:
            count = iterations_to(args.target, tree, algo)
            seconds = min(seconds_for(count, tree, algo) for _ in range(3))
            row.append(f"{count:,}{'+' * (count >= MOST)} in {1000 * seconds:.3g} ms")
        rows.append(row)
    table(["Game", *VARIANTS], rows)


if __name__ == "__main__":
    main()
