"""An assembled program, and the ways to get one."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from playout.errors import PlayoutError
from playout.problems.pipeline.assembler import Assembler, Unit
from playout.problems.pipeline.includes import read_source
from playout.problems.pipeline.isa import Instruction
from playout.problems.pipeline.labels import Labels
from playout.problems.pipeline.source import MAX_BYTES, Source

_ENTRY_LABELS = ("__start", "main", "_start")


@dataclass(frozen=True, eq=False)
class Program:
    """An assembled program. `instructions` lie at consecutive addresses."""

    name: str
    source: str = field(repr=False)  # With the text of each included file in place.
    files: tuple[Path, ...] = field(repr=False)  # Those that were read.
    instructions: tuple[Instruction, ...] = field(repr=False)
    labels: Labels = field(repr=False)
    code: bytes = field(repr=False)  # The text segment, as far as loads can read it.
    data: tuple[tuple[int, bytes], ...] = field(repr=False)
    heap: int = field(repr=False)
    units: tuple[Unit, ...] = field(repr=False)
    block_starts: frozenset[int] = field(repr=False)  # Addresses after a label or directive.

    @property
    def entry(self) -> int:
        """The address of `__start`, `main` or `_start`, or else of the first instruction."""
        first, end = self.instructions[0].address, self.instructions[-1].address + 4
        found = map(self.labels.find, _ENTRY_LABELS)
        return next((at for at in found if at is not None and first <= at <= end), first)

    @staticmethod
    def read(path: str | os.PathLike[str]) -> "Program":
        """Assemble a file, and those that it includes."""
        return _assembled(read_source(path))


def assemble(source: str, name: str = "<source>") -> Program:
    """Assemble text. Errors call it `name`."""
    if not isinstance(source, str):
        raise PlayoutError("assemble takes source text. For a file, use Program.read(path).")
    if len(source) > MAX_BYTES:
        raise PlayoutError(f"{name} is larger than the limit of 1 MiB for a program.")
    return _assembled(Source.of(source, name))


def checked_program(program: object) -> Program:
    if not isinstance(program, Program):
        raise PlayoutError("Give a Program, from assemble(text) or Program.read(path).")
    return program


def _assembled(source: Source) -> Program:
    assembler = Assembler(source)
    units = assembler.units()
    instructions = tuple(each for unit in units for each in unit.instructions)
    return Program(
        source.name,
        "".join(source.lines),
        tuple(source.files),
        instructions,
        assembler.labels,
        assembler.code(instructions),
        assembler.data(),
        assembler.heap,
        units,
        frozenset(assembler.block_starts),
    )
