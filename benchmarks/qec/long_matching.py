"""Ways to make one correlated matching of 110 rounds take ten times as long as one of 11.

At d = 11 and p = 0.001. The windows' time leaves out the work of passing corrections from one to
the next, so it is the least that they could take.
"""

import time

import numpy as np
import pymatching
import stim

from benchmarks.common import parser, table
from benchmarks.qec.circuits import SURFACE, generated
from playout.decoding.models import flat_lines

SHOTS, PIECES, RARE = 1000, 10, 1e-4
VOTERS = 3  # They can share the plain matching that finds where to cut.


def matcher(model: stim.DetectorErrorModel) -> pymatching.Matching:
    return pymatching.Matching.from_detector_error_model(model, enable_correlations=True)


def without_rare_correlations(model: stim.DetectorErrorModel) -> stim.DetectorErrorModel:
    """Each part of a rare mechanism becomes a mechanism of its own."""
    lines = []
    for line in flat_lines(model):
        head, _, targets = line.partition(" ")
        rare = "^" in line and float(head[6:-1]) < RARE
        lines += [f"{head} {part}" for part in targets.split(" ^ ")] if rare else [line]
    return stim.DetectorErrorModel("\n".join(lines))


def in_pieces(graph: pymatching.Matching, shots: np.ndarray) -> np.ndarray:
    """Every shot's first stretch of time, then its second... Plain matching's pairs stay whole."""
    pieces = np.zeros((PIECES, *shots.shape), bool)
    for index, shot in enumerate(shots):
        pairs = graph.decode_to_matched_dets_array(shot)
        piece = pairs.max(axis=1) * PIECES // len(shot)
        for ends in pairs.T:
            pieces[piece[ends >= 0], index, ends[ends >= 0]] = True
    return pieces.reshape(-1, shots.shape[1])


def main(seed: int) -> None:
    models = {
        rounds: generated(SURFACE, 11, 0.001, rounds).detector_error_model(decompose_errors=True)
        for rounds in (11, 15, 110)
    }

    def drawn(rounds: int, count: int) -> np.ndarray:
        return models[rounds].compile_sampler(seed=seed).sample(count)[0]

    whole, long, short = matcher(models[110]), drawn(110, SHOTS), drawn(11, 10 * SHOTS)
    ways = {
        "11 rounds": (matcher(models[11]), short),
        "Whole": (whole, long),
        "Nine windows of 15 rounds": (matcher(models[15]), drawn(15, 9 * SHOTS)),
        "Ten pieces": (whole, in_pieces(whole, long)),
        "Without rare correlations": (matcher(without_rare_correlations(models[110])), long),
    }
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(5):
        for name, (graph, shots) in ways.items():
            packed, began = np.packbits(shots, axis=1, bitorder="little"), time.process_time()
            graph.decode_batch(packed, bit_packed_shots=True, enable_correlations=True)
            seconds[name].append(time.process_time() - began)
        began = time.process_time()
        for shot in long:
            whole.decode_to_matched_dets_array(shot)
        cuts = (time.process_time() - began) / VOTERS
        seconds.setdefault("Ten pieces, with their cuts", []).append(
            seconds["Ten pieces"][-1] + cuts
        )
    base = np.array(seconds.pop("11 rounds")) / 10
    rows = [[name, f"{np.median(taken / base):.0f}×"] for name, taken in seconds.items()]
    table(["Way", "Time, over that of 11 rounds"], rows)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--seed", type=int, default=2026, help="tuning used those below 10")
    main(arguments.parse_args().seed)
