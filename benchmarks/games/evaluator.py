"""The seven-card evaluator on one core, through `hand_value`: all hands, and shuffled ones."""

import itertools
import time

import numpy as np

from benchmarks.common import parser, table
from playout.problems.poker import evaluator, hand_value


def clocked(hands: np.ndarray) -> tuple[np.ndarray, float]:
    began = time.perf_counter()
    return hand_value(hands), time.perf_counter() - began


def main() -> None:
    parser(__doc__).parse_args()
    seeds = np.random.default_rng(0).bit_generator.random_raw(4_000_000)
    shuffled = evaluator.deal(seeds)[:, :7].astype(np.uint8)
    hand_value(shuffled[:1])
    shuffled_seconds = np.median([clocked(shuffled)[1] for _ in range(5)])

    fives = np.array(list(itertools.combinations(range(49, -1, -1), 5)), np.uint8)[::-1]
    hands, seconds = np.pad(fives, ((0, 0), (0, 2))), 0.0
    counts = np.zeros(9 << evaluator.CATEGORY_SHIFT, np.int64)
    for top in itertools.combinations(range(5, 52), 2):
        some = hands[: np.searchsorted(fives[:, 0], top[0])]
        some[:, 5:] = top
        values, took = clocked(some)
        np.add.at(counts, values, 1)
        seconds += took
    totals = counts.reshape(9, -1).sum(axis=1)
    table(["Category", "Hands"], zip(evaluator.CATEGORIES, map("{:,}".format, totals), strict=True))
    print(
        f"\n{counts.sum():,} hands have {np.count_nonzero(counts):,} distinct values. Millions a "
        f"second: {counts.sum() / seconds / 1e6:.0f} over all of them, and "
        f"{len(shuffled) / shuffled_seconds / 1e6:.0f} on shuffled hands."
    )


if __name__ == "__main__":
    main()
