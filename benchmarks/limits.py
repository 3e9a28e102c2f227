"""Input at its limits, and at ten times its usual size. Figures are of whole processes, on Linux.

refusals: each input is past a limit. It must be refused in 2 s, with 1 GB of memory allowed.
growth: each command runs on a tiny input, a usual one, and one of ten times that size.
"""

import os
import random
import resource
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import common

CAP_BYTES = 10**9
Content = Callable[[Path], object]  # Writes the input, which the command calls `in`.


def text(*parts: tuple[str, int]) -> Content:
    """Each piece of text, that many times."""

    def write(path: Path) -> None:
        with path.open("w") as file:
            for piece, count in parts:
                for start in range(0, count, 10_000):
                    file.write(piece * min(10_000, count - start))

    return write


def zeros(size: int) -> Content:
    return lambda path: (path.touch(), os.truncate(path, size))


def lines(rows: list[str]) -> Content:
    return lambda path: path.write_text("".join(f"{row}\n" for row in rows))


NOTHING = text()
DEFINED = [f".eqv a {'x' * 1000}", f".eqv b {'a ' * 64}"]
MACROS = [f".macro m{n + 1}\nm{n}\nm{n}\nm{n}\n.end_macro" for n in range(30)]
MIPS, MODEL = "pipeline run in", "qec decode /dev/null --in-format 01 --dem in"
SPOT = "postflop Ks8h5d --oop any --ip any --pot 10"
REFUSALS: dict[str, tuple[str, Content]] = {
    "A program of 10 GB": (MIPS, zeros(10**10)),
    "`.eqv` names that multiply": (MIPS, lines([*DEFINED, "b " * 50_000])),
    "Macros that multiply": (MIPS, lines([".macro m0\nnop\n.end_macro", *MACROS, "m30"])),
    "100,001 statements": (MIPS, text(("nop\n", 100_001))),
    "1 GB of MIPS data": (MIPS, lines([".data", ".word 1:250000000", ".text", "nop"])),
    "An `.include` of itself": (MIPS, lines(['.include "in"'])),
    "10,001 instructions to schedule": ("pipeline schedule in", text(("nop\n", 10_001))),
    "A FASTA file of 10 GB": ("fold in", zeros(10**10)),
    "1,001 sequences": ("fold in", text((f">a\n{'MKVLAWGFDE' * 200}\n", 1001))),
    "A chain of 10¹² residues": ("fold '(((HP)9999)9999)9999'", NOTHING),
    "A config of 10 GB": ("train --config in", zeros(10**10)),
    "A key of 400,000 parts": ("train --config in", text(("a.", 400_000), ("a = 1", 1))),
    "A list nested 400,000 deep": ("train --config in", text(("a = ", 1), ("[", 400_000))),
    "A network of 800 million weights": (
        "train CartPole-v1 --hidden 16384,16384,16384,16384",
        NOTHING,
    ),
    "A replay of 2 billion rows": ("train CartPole-v1 --buffer 2e9", NOTHING),
    "A burst of a billion rows": ("train CartPole-v1 --updates 5e4 --batch-size 2e4", NOTHING),
    "1,001 seeds": ("train CartPole-v1 --seeds 1001", NOTHING),
    "A billion walkers": ("plan CartPole-v1 --walkers 1e9", NOTHING),
    "The tree of chess": ("solve openspiel:chess --algo cfr", NOTHING),
    "The tree of Oshi-Zumo": ("solve openspiel:oshi_zumo --algo cfr", NOTHING),
    "The tree of hold'em": ("solve holdem --algo cfr", NOTHING),
    "A poker tree of terabytes": (f"{SPOT} --stack 1e5 --bets 25%,50%,100%", NOTHING),
    "A toric code of distance 1,000": ("toric train --distance 1000", NOTHING),
    "An error model of 10 GB": (MODEL, zeros(10**10)),
    "`repeat 1000000000`": (MODEL, lines(["repeat 1000000000 {", "error(0.1) D0", "}"])),
    "`repeat` nested 50,000 deep": (MODEL, text(("repeat 2 {\n", 50_000), ("}\n", 50_000))),
    "10 million `repeat` blocks": (MODEL, text(("repeat 1 {\n}\n", 10**7))),
    "A billion detectors": (MODEL, lines(["error(0.1) D1000000000"])),
    "2,000,001 mechanisms": (MODEL, text(("error(0.001) D0 D1\n", 2_000_001))),
    "21 million targets": (MODEL, text(("error(0.1)", 1), (" D0", 21_000_000))),
    "A line of 200 million bits": ("toric decode in --distance 5", text(("0", 2 * 10**8))),
}


def program(size: int) -> Content:
    block = "lw $t0, 0($sp)\nadd $t1, $t0, $t0\nsw $t1, 4($sp)\naddi $t2, $t2, 1\n"
    return text((block, size // 4))


def sequences(size: int) -> Content:
    draw = random.Random(0)
    return lines(["".join(draw.choices("HP", k=size))])


def logged_steps(size: int) -> Content:
    def write(path: Path) -> None:
        rng, ends = np.random.default_rng(0), np.arange(size) % 100 == 99
        seen = rng.normal(size=(size + 1, 8)).astype(np.float32)
        with path.open("wb") as file:
            np.savez(
                file, observations=seen[:-1], next_observations=seen[1:], truncations=ends,
                actions=rng.integers(4, size=size), rewards=seen[1:, 0], terminations=ends & False,
            )  # fmt: skip

    return write


def chain_model(size: int) -> Content:
    """A repetition code of that many detectors, and 100 shots of it."""

    def write(path: Path) -> None:
        edges = [f"error(0.01) D{n} D{n + 1}" for n in range(size - 1)]
        lines(["error(0.01) D0 L0", *edges, f"error(0.01) D{size - 1}"])(path)
        errors = np.random.default_rng(0).random((100, size + 1)) < 0.01
        np.savetxt(path.with_name("shots.01"), errors[:, 1:] ^ errors[:, :-1], "%d", "")

    return write


def repeated_target(size: int) -> Content:
    def write(path: Path) -> None:
        text(("error(0.1) L0", 1), (" D0", size + 1))(path)
        lines(["1"])(path.with_name("shots.01"))

    return write


def toric_shots(size: int) -> Content:
    return text(("10000100" + "0" * 42 + "\n", size))


QEC = "qec decode shots.01 --dem in --workers 1"
GROWTH: dict[str, tuple[str, Callable[[int], Content], int, int]] = {  # With tiny and usual sizes.
    "Instructions to assemble and run": ("pipeline run in", program, 4, 5000),
    "Instructions to schedule": ("pipeline schedule in --waves 1", program, 4, 320),
    "Residues, with 2 million moves": ("fold in --steps 2e6 --workers 1", sequences, 10, 500),
    "Logged steps": ("train --data in --pretrain-updates 32", logged_steps, 200, 200_000),
    "Toric shots": ("toric decode in --distance 5", toric_shots, 1, 100_000),
    "Detectors, with 100 shots": (QEC, chain_model, 10, 5000),
    "Targets in one mechanism": (QEC, repeated_target, 10, 500_000),
    "Iterations on Leduc": ("solve leduc --iterations {size}", lambda _: NOTHING, 1, 5000),
}


class Outcome(NamedTuple):
    status: int
    cpu: float
    megabytes: float
    message: str


def measured(command: str, content: Content, cap: int = resource.RLIM_INFINITY) -> Outcome:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as errors:
        content(Path(folder, "in"))
        process = subprocess.Popen(
            [sys.executable, "-m", "playout", *shlex.split(command)],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (cap, cap)),
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        cpu, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
        outcome = Outcome(process.returncode, cpu, megabytes, errors.read().strip()[-200:])
    common.note(command, outcome)
    return outcome


def refusal(name: str) -> list[str]:
    status, cpu, megabytes, _ = measured(*REFUSALS[name], CAP_BYTES)
    return [name, "Yes" if status == 2 else "No", f"{cpu:.1f}", f"{megabytes:.0f}"]


def growth(name: str) -> list[str]:
    command, content, tiny, usual = GROWTH[name]
    sizes = (tiny, tiny, usual, 10 * usual)  # The first run may compile.
    _, *runs = [measured(command.format(size=size), content(size)) for size in sizes]
    assert not any(run.status for run in runs), runs
    cpu, memory = [f"{run.cpu:.1f}" for run in runs], [f"{run.megabytes:.0f}" for run in runs]
    return [name, " / ".join(f"{size:,}" for size in sizes[1:]),
            " / ".join(cpu), " / ".join(memory)]  # fmt: skip


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("mode", choices=("refusals", "growth"))
    parser.add_argument("--only", nargs="+", default=[""], help="rows with any of these words")
    asked = parser.parse_args()
    names, row, header = {
        "refusals": (REFUSALS, refusal, ["Input", "Refused", "CPU s", "Peak MB"]),
        "growth": (GROWTH, growth, ["Input", "Size", "CPU s", "Peak MB"]),
    }[asked.mode]
    common.table(header, [row(name) for name in names if any(w in name for w in asked.only)])
