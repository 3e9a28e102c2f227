"""CPU time and memory at d = 11 and p = 0.001, as the rounds grow; and the `ensemble` setting."""

import time

import psutil

from benchmarks.common import parser, table
from benchmarks.qec.circuits import SURFACE, generated
from playout.decoding import peers
from playout.problems.qec import Decoder


def by_rounds(rounds: int, shots: int, seed: int) -> list[object]:
    circuit = generated(SURFACE, 11, 0.001, rounds)
    sampler, process = circuit.compile_detector_sampler(seed=seed), psutil.Process()
    memory, began = process.memory_info().rss, time.process_time()
    decoder = Decoder(circuit, workers=1)
    decoder.decode(sampler.sample(shots // 10))
    start, memory = time.process_time() - began, process.memory_info().rss - memory
    correlated = peers.matching(decoder.model, correlated=True)
    correlated(sampler.sample(10))
    seconds = [0.0, 0.0]
    for _ in range(10):
        detections = sampler.sample(shots // 10)
        for index, predict in enumerate((decoder.decode_batch, correlated)):
            began = time.process_time()
            predict(detections)
            seconds[index] += time.process_time() - began
    times = [f"{1e6 * taken / shots:.0f}" for taken in seconds]
    return [rounds, *times, f"{seconds[0] / seconds[1]:.1f}", f"{start:.1f}", memory // 10**6]


def by_ensemble(size: int, shots: int, seed: int) -> list[object]:
    circuit = generated(SURFACE, 5, 0.007)
    sampler = circuit.compile_detector_sampler(seed=seed)
    detections, truth = sampler.sample(shots, separate_observables=True)
    decoder = Decoder(circuit, ensemble=size, workers=1)
    decoder.decode(sampler.sample(500))
    began = time.process_time()
    failures = (decoder.decode_batch(detections) != truth).sum()
    return [size, failures, f"{1e6 * (time.process_time() - began) / shots:.0f}"]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("table", choices=("rounds", "ensemble"))
    arguments.add_argument("--seed", type=int, default=2026, help="tuning used those below 10")
    chosen = arguments.parse_args()
    by_ensemble(4, 100, 0)  # Loads the libraries and the compiled code.
    if chosen.table == "rounds":
        header = ["Rounds", "Playout, µs", "Correlated, µs", "Ratio", "Start, s", "MB"]
        table(header, [by_rounds(n, 550_000 // n, chosen.seed) for n in (11, 110)])
    else:
        rows = [by_ensemble(size, 20_000, chosen.seed) for size in (1, 4, 12, 32, 96)]
        table(["Ensemble", "Failures", "µs a shot"], rows)
