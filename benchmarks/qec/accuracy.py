"""Failures and CPU time a shot, beside the peers, on the same shots and one core.

It needs `pip install tesseract-decoder beliefmatching`. The slow peers are timed on the first
shots, and their answers to the rest are kept in `answers/`, so a later run takes a few minutes.
Where Tesseract is too slow for every shot, it decodes those that are likeliest to fail, and counts
as right on the others. That is a lower bound, in Tesseract's favour. `--every-shot` lifts it.
"""

import hashlib
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import note, parser, table
from benchmarks.qec.circuits import COLOUR, SURFACE, generated
from playout.decoding import peers
from playout.problems.qec import Decoder

BLOCKS = 20  # The decoders take turns, so that a change in the machine's speed reaches them all.
UNKNOWN = -1


class Case(NamedTuple):
    task: str
    distance: int
    p: float
    shots: int
    peers: dict[str, tuple[int, int]]  # On how many shots each is timed, and on how many counted.
    doubtful: float | None = None  # Tesseract skips shots that all get right, with this confidence.


def matchers(shots: int) -> dict[str, tuple[int, int]]:
    return dict.fromkeys(("matching", "correlated"), (shots, shots))


CASES = {
    "surface-5": Case(
        SURFACE,
        5,
        0.007,
        50_000,
        matchers(50_000) | {"belief-matching": (1000, 12_000), "tesseract": (400, 12_000)},
    ),
    "surface-7": Case(
        SURFACE,
        7,
        0.005,
        200_000,
        matchers(200_000) | {"belief-matching": (200, 200), "tesseract": (200, 70_000)},
        doubtful=0.999999,
    ),
    "colour-5": Case(
        COLOUR,
        5,
        0.002,
        200_000,
        {"bposd": (4000, 200_000), "tesseract": (1000, 100_000)},
        doubtful=0.9999,
    ),
}


class Answers:
    """A peer's flip of the one observable for each shot, in a file named after the shots.

    Stim draws other shots from a seed on some processors, and those get a file of their own.
    """

    def __init__(self, case: str, peer: str, detections: np.ndarray) -> None:
        self._detections = detections
        digest = hashlib.sha256(np.packbits(detections).tobytes()).hexdigest()[:8]
        self._path = Path(__file__).with_name("answers") / f"{case}-{peer}-{digest}.npz"
        self.flips = np.full(len(detections), UNKNOWN, np.int8)
        if self._path.exists():
            self.flips = np.load(self._path)["flips"]

    def complete(self, wanted: np.ndarray, predict: peers.Predictor) -> None:
        """Decode the wanted shots that have no answer yet. Equal ones are decoded once."""
        missing = np.flatnonzero(wanted & (self.flips == UNKNOWN))
        distinct, copies = np.unique(self._detections[missing], axis=0, return_inverse=True)
        for block in np.array_split(np.arange(len(distinct)), BLOCKS):
            if len(block):
                own = np.isin(copies, block)
                self.flips[missing[own]] = predict(distinct[block])[copies[own] - block[0], 0]
                self._path.parent.mkdir(exist_ok=True)
                np.savez_compressed(self._path, flips=self.flips)


def compare(name: str, seed: int, every_shot: bool) -> None:
    case = CASES[name]
    circuit = generated(*case[:3])
    sampler = circuit.compile_detector_sampler(seed=seed)
    detections, truth = sampler.sample(case.shots, separate_observables=True)
    decoder, plain = Decoder(circuit, workers=1), circuit.detector_error_model()
    decoder.decode(sampler.sample(2000))  # Compiles, and builds the members.
    others = {
        peer: peers.for_model(peer, plain if peer in ("tesseract", "bposd") else decoder.model)
        for peer in case.peers
    }
    counts = {"playout": (case.shots, case.shots)} | case.peers
    confidence: list[np.ndarray] = []

    def playout(shots: np.ndarray) -> np.ndarray:
        decoding = decoder.decode(shots)
        confidence.append(decoding.confidence)
        return decoding.flips

    wrong, seconds = {each: [] for each in counts}, dict.fromkeys(counts, 0.0)
    for block in range(BLOCKS):
        for each, predict in ({"playout": playout} | others).items():
            shots = np.array_split(np.arange(counts[each][0]), BLOCKS)[block]
            given, began = detections[shots], time.process_time()
            flips = predict(given)
            seconds[each] += time.process_time() - began
            wrong[each].append((flips != truth[shots]).any(axis=1))
    failed, sure = (
        {each: np.concatenate(w) for each, w in wrong.items()},
        np.concatenate(confidence),
    )
    ours, rows = failed["playout"], []
    for each, (timed, counted) in counts.items():
        bound = ""
        if counted > timed:
            answers, wanted = Answers(name, each, detections[:counted]), np.ones(counted, bool)
            if each == "tesseract" and case.doubtful and not every_shot:
                fails = [w[:counted] for w in failed.values() if len(w) >= counted]
                wanted = (sure[:counted] < case.doubtful) | np.any(fails, axis=0)
            answers.complete(wanted, others[each])
            known = answers.flips != UNKNOWN
            failed[each] = known & (answers.flips != truth[:counted, 0])
            bound = "at least " * (not known.all())
            alone = (failed[each] & ~ours[:counted]).sum(), (ours[:counted] & ~failed[each]).sum()
            note(f"{each} decoded {known.sum()}: it alone fails {alone[0]}, Playout {alone[1]}")
        microseconds = f"{1e6 * seconds[each] / timed:.1f}"
        rows.append(
            [each, counted, f"{bound}{failed[each].sum()}", ours[:counted].sum(), microseconds]
        )
    table(["Decoder", "Shots", "Failures", "Playout's on those", "µs a shot"], rows)
    for least in (0.9, 0.99, 0.9999):
        kept = sure >= least
        note(f"confidence of {least} or more: {kept.mean():.1%} kept, {ours[kept].sum()} fail")
    note(f"the confidences add up to {(1 - sure).sum():.0f} failures")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    arguments.add_argument("--seed", type=int, default=2027, help="tuning used those below 10")
    arguments.add_argument("--every-shot", action="store_true", help="over an hour at d = 7")
    chosen = arguments.parse_args()
    for name in chosen.cases:
        note(name)
        compare(name, chosen.seed, chosen.every_shot)
