"""How much of the gap to a device's true model `qec train` closes, from the uniform model."""

import tempfile
import time
from pathlib import Path

from benchmarks.common import parser, table
from benchmarks.qec.circuits import SURFACE, device, generated
from playout.problems import qec


def measure(seed: int, each_round: bool, shots: int, folder: Path) -> list[object]:
    uniform = generated(SURFACE, 5, 0.005)
    true = device(uniform, seed, each_round)
    sampler, file = true.compile_detector_sampler(seed=seed), folder / "shots.b8"
    sampler.sample_write(200_000, filepath=str(file), format="b8", append_observables=True)
    began = time.process_time()
    run = qec.train(
        file, uniform, appended_observables=True, out=folder / "run", workers=1, quiet=True
    )
    seconds = time.process_time() - began
    detections, truth = sampler.sample(shots, separate_observables=True)
    before, after, best = (
        (qec.Decoder(model, workers=1).decode_batch(detections) != truth).sum()
        for model in (uniform, qec.Decoder.load(run).model, true)
    )
    closed = f"{(before - after) / (before - best):.0%}"
    return [
        seed,
        "each round" if each_round else "fixed",
        before,
        after,
        best,
        closed,
        f"{seconds:.0f}",
    ]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--shots", type=int, default=60_000, help="fresh ones, to judge by")
    arguments.add_argument("--seed", type=int, default=2026, help="tuning used those below 10")
    chosen, rows = arguments.parse_args(), []
    for index, each_round in enumerate((False, True)):
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(chosen.seed + index, each_round, chosen.shots, Path(folder)))
    table(["Seed", "Factors", "Uniform", "Fitted", "True", "Gap closed", "CPU seconds"], rows)
