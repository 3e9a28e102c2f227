"""Failures and CPU time a shot, beside the peers, on the same shots and one core.

It needs `pip install tesseract-decoder beliefmatching`. Slow peers decode the first shots only.
Where Tesseract is too slow for enough of them, it gets a random sample for its time, and the shots
that are likeliest to fail for its failures. That count is a lower bound, in Tesseract's favour.
"""

import time
from typing import NamedTuple

import numpy as np

from benchmarks.common import note, parser, table
from benchmarks.qec.circuits import COLOUR, SURFACE, generated
from playout.decoding import peers
from playout.problems.qec import Decoder

BLOCKS = 20  # The decoders take turns, so that a change in the machine's speed reaches them all.
DOUBTFUL = 0.99


class Case(NamedTuple):
    task: str
    distance: int
    p: float
    shots: int
    peers: dict[str, int]  # How many of the shots each decodes.
    bounded: int = 0  # On so many shots, Tesseract's failures get a lower bound.


CASES = {
    "surface-5": Case(
        SURFACE,
        5,
        0.007,
        50_000,
        {"matching": 50_000, "correlated": 50_000, "belief-matching": 12_000, "tesseract": 12_000},
    ),
    "surface-7": Case(
        SURFACE,
        7,
        0.005,
        100_000,
        {"matching": 100_000, "correlated": 100_000, "belief-matching": 200, "tesseract": 200},
        bounded=25_000,
    ),
    "colour-5": Case(COLOUR, 5, 0.002, 80_000, {"bposd": 80_000, "tesseract": 1000}, 80_000),
}


def compare(case: Case, seed: int) -> None:
    circuit = generated(*case[:3])
    sampler = circuit.compile_detector_sampler(seed=seed)
    detections, truth = sampler.sample(case.shots, separate_observables=True)
    decoder, plain = Decoder(circuit, workers=1), circuit.detector_error_model()
    decoder.decode(sampler.sample(2000))  # Compiles, and builds the members.
    others = {
        name: peers.for_model(name, plain if name in ("tesseract", "bposd") else decoder.model)
        for name in case.peers
    }
    confidence: list[np.ndarray] = []

    def playout(shots: np.ndarray) -> np.ndarray:
        decoding = decoder.decode(shots)
        confidence.append(decoding.confidence)
        return decoding.flips

    counts = {"playout": case.shots} | case.peers
    wrong, seconds = {name: [] for name in counts}, dict.fromkeys(counts, 0.0)
    for block in range(BLOCKS):
        for name, predict in ({"playout": playout} | others).items():
            shots = np.array_split(np.arange(counts[name]), BLOCKS)[block]
            given, began = detections[shots], time.process_time()
            flips = predict(given)
            seconds[name] += time.process_time() - began
            wrong[name].append((flips != truth[shots]).any(axis=1))
    failed, sure = (
        {name: np.concatenate(w) for name, w in wrong.items()},
        np.concatenate(confidence),
    )
    ours = failed["playout"]
    table(
        ["Decoder", "Shots", "Failures", "Playout's on those", "µs a shot"],
        [
            [
                name,
                count,
                failed[name].sum(),
                ours[:count].sum(),
                f"{1e6 * seconds[name] / count:.1f}",
            ]
            for name, count in counts.items()
        ],
    )
    for least in (0.9, 0.99, 0.9999):
        kept = sure >= least
        note(f"confidence of {least} or more: {kept.mean():.1%} kept, {ours[kept].sum()} fail")
    note(f"the confidences add up to {(1 - sure).sum():.0f} failures")
    if case.bounded:
        suspect = ours | (sure < DOUBTFUL) | failed.get("correlated", False)
        shots = np.flatnonzero(suspect[: case.bounded])
        least = (others["tesseract"](detections[shots]) != truth[shots]).any(axis=1).sum()
        note(
            f"of {case.bounded} shots, Playout fails {ours[: case.bounded].sum()}, and Tesseract "
            f"at least {least}, among the {len(shots)} that it decoded"
        )


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    arguments.add_argument("--seed", type=int, default=2026, help="tuning used those below 10")
    chosen = arguments.parse_args()
    for name in chosen.cases:
        note(name)
        compare(CASES[name], chosen.seed)
