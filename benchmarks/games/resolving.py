"""What local best response wins from a hold'em run with and without re-solving, and its speed."""

import time

import numpy as np

from benchmarks.common import note, parser, table
from playout.problems.poker.local_best_response import local_best_response
from playout.problems.poker.postflop.solver import compile_kernels
from playout.problems.poker.range_response import range_response
from playout.problems.poker.resolving import Resolver
from playout.runs.folder import RunFolder
from playout.solving.matches import summary
from playout.solving.stored import StoredPolicy

SECONDS: dict[int, list[float]] = {4: [], 5: []}  # Of each solve, by the cards on the board.


class TimedResolver(Resolver):
    def _solve(self, seat, cards, moves):
        began = time.process_time()
        solved = super()._solve(seat, cards, moves)
        SECONDS[len(cards)].append(time.process_time() - began)
        return solved


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("run", help="a run of playout solve holdem")
    flags.add_argument("--boards", type=int, default=100, help="for the means over both ranges")
    flags.add_argument("--deals", type=int, default=2000, help="for dealt hands")
    flags.add_argument("--seed", type=int, default=100)
    args, rows = flags.parse_args(), []
    trained = StoredPolicy(RunFolder(args.run)).player()
    compile_kernels(note)
    for name, respond, bot, count in (
        ("Re-solving, over both ranges", range_response, TimedResolver(trained), args.boards),
        ("Trained, over both ranges", range_response, trained, args.boards),
        ("Trained, with dealt hands", local_best_response, trained, args.deals),
    ):
        match = summary(name, respond(bot, count, args.seed, int))
        rows.append(
            [name, count, f"{match.mean_return:.2f}", f"{match.low:.2f} to {match.high:.2f}"]
        )
        note(*rows[-1])
    table(["Bot", "Deals", "The responder's chips a hand", "95% interval"], rows)
    for street, seconds in zip(("turn", "river"), SECONDS.values(), strict=True):
        print(
            f"{len(seconds)} {street}s: mean {np.mean(seconds):.3f}, most {max(seconds):.3f} CPU s"
        )


if __name__ == "__main__":
    main()
