"""The arguments and the result that both pipeline commands have."""

import contextlib
import io
import sys
from pathlib import Path
from typing import IO, TextIO

from playout.cli.parser import Parser
from playout.errors import PlayoutError
from playout.problems.pipeline.machine import Pipeline
from playout.runs.reading import encoding_of


def add_files(parser: Parser) -> None:
    parser.add_argument("source", metavar="FILE", help="MIPS assembly, or hex words")
    parser.add_argument(
        "--input", metavar="FILE", help="what the program reads (default: standard input)"
    )


def opened_input(name: str) -> contextlib.AbstractContextManager[IO[bytes] | IO[str]]:
    if name == "-":
        return contextlib.nullcontext(sys.stdin.buffer if sys.stdin else io.BytesIO())
    try:
        file = Path(name).expanduser().open("rb")
    except OSError as error:
        raise PlayoutError(f"Cannot read {name}: {error.strerror}.") from None
    wide = encoding_of(file.peek(2)) == "utf-16"
    return io.TextIOWrapper(file, "utf-16", "replace") if wide else file


def echo(stream: TextIO, text: bytes) -> None:
    stream.buffer.write(text)
    stream.buffer.flush()  # A prompt must show before its answer is read.


def result_of(machine: Pipeline) -> dict[str, object]:
    names = ["instructions", "cycles", "cpi", "stalls", "flushes", "forwarding", "registers"]
    names += ["hi", "lo", "output", "exit_code", "stop_reason", "float_registers", "warnings"]
    return {name: getattr(machine, name) for name in names}


def print_warnings(machine: Pipeline) -> None:
    for warning in machine.warnings:
        print(f"playout: {warning}", file=sys.stderr)
