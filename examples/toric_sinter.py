"""Compare the pretrained toric decoders with PyMatching, through sinter. Needs the `qec` extra."""

import subprocess
import sys

import sinter
import stim

from playout.problems.toric import SinterDecoder


def toric_circuit(distance: int, p: float) -> stim.Circuit:
    command = ["-m", "playout", "toric", "circuit", f"--distance={distance}", f"--p={p}"]
    return stim.Circuit(subprocess.check_output([sys.executable, *command], text=True))


def compare(distances: list[int], shots: int) -> list[sinter.TaskStats]:
    return sinter.collect(
        num_workers=2,
        tasks=[
            sinter.Task(circuit=toric_circuit(d, 0.1), json_metadata={"d": d}) for d in distances
        ],
        decoders=["playout", "pymatching"],
        custom_decoders={"playout": SinterDecoder()},
        max_shots=shots,
    )


if __name__ == "__main__":  # sinter's workers import this file.
    for row in sorted(compare([3, 5, 7], 10_000), key=lambda r: (r.json_metadata["d"], r.decoder)):
        print(f"d = {row.json_metadata['d']}  {row.decoder:10}  {1 - row.errors / row.shots:.4f}")
