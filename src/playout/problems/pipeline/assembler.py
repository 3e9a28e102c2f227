"""The assembler: a first pass lays out labels and data, and a second makes the instructions."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from playout.errors import PlayoutError, did_you_mean
from playout.problems.pipeline.expansion import NAMES, Expansion, NameAndFields, check_name
from playout.problems.pipeline.isa import MASK, OPERATIONS, REGISTERS, Instruction, decode
from playout.problems.pipeline.operands import Operand, Value, parse_operands
from playout.problems.pipeline.source import (
    HEX_WORD,
    MAX_BYTES,
    NAME,
    Span,
    Statement,
    error_at,
    lines_of,
    quoted,
    read_source,
    statements_of,
)

TEXT, GLOBALS, DATA, HEAP = 0x00400000, 0x10000000, 0x10010000, 0x10020000
MAX_DATA = 16 * 2**20

_SIZES = {".byte": 1, ".half": 2, ".word": 4}
_STRINGS = {".ascii": b"", ".asciiz": b"\0", ".asciz": b"\0", ".string": b"\0"}
_IGNORED = {".globl", ".global", ".set", ".ent", ".end", ".frame", ".mask", ".fmask", ".eqv"}
_OTHERS = {".text", ".data", ".rdata", ".sdata", ".space", ".align", ".extern", ".equ"}


class Labels(dict[str, int]):
    """Addresses by name. Case matters only where two labels differ in nothing else."""

    def __init__(self) -> None:
        self._spellings: dict[str, set[str]] = {}

    def place(self, name: str, address: int) -> None:
        self[name] = address
        self._spellings.setdefault(name.lower(), set()).add(name)

    def find(self, name: str) -> int | None:
        alike = self._spellings.get(name.lower(), ())
        return self[min(alike)] if len(alike) == 1 else self.get(name)

    def address(self, name: str) -> int:
        if (address := self.find(name)) is None:
            remedy = did_you_mean(name[:40], list(self)[:2000])
            raise PlayoutError(f"There is no label {quoted(name)}.{remedy}")
        return address


class Unit(NamedTuple):
    """What the scheduler moves as one: the instructions of a statement or of a macro call."""

    span: Span
    instructions: tuple[Instruction, ...]
    fixed: bool  # It cannot move: it is a macro with labels or directives in it.


@dataclass(frozen=True, eq=False)
class Program:
    """An assembled program. `instructions` lie at consecutive addresses."""

    name: str
    source: str = field(repr=False)
    instructions: tuple[Instruction, ...] = field(repr=False)
    labels: Labels = field(repr=False)
    data: tuple[tuple[int, bytes], ...] = field(repr=False)
    heap: int = field(repr=False)
    units: tuple[Unit, ...] = field(repr=False)
    block_starts: frozenset[int] = field(repr=False)  # Addresses after a label or directive.

    @property
    def entry(self) -> int:
        """The address of `main`, or else of the first instruction."""
        first = self.instructions[0].address
        main = self.labels.find("main") or first
        return main if first <= main <= self.instructions[-1].address + 4 else first

    @staticmethod
    def read(path: str | os.PathLike[str]) -> "Program":
        """Assemble a file."""
        return assemble(read_source(path), os.fspath(path))


def assemble(source: str, name: str = "<source>") -> Program:
    """Assemble text. Errors call it `name`."""
    if not isinstance(source, str):
        raise PlayoutError("assemble takes source text. For a file, use Program.read(path).")
    if len(source) > MAX_BYTES:
        raise PlayoutError(f"{name} is larger than the limit of 1 MiB for a program.")
    return _Assembler(source, name).program()


def checked_program(program: object) -> Program:
    if not isinstance(program, Program):
        raise PlayoutError("Give a Program, from assemble(text) or Program.read(path).")
    return program


_Resolve = Callable[[Value], int]


class _Assembler:
    def __init__(self, source: str, name: str) -> None:
        self._source, self._name, self._lines = source, name, lines_of(source)
        self._labels = Labels()
        self._defined_on: dict[str, int] = {}
        self._pending_labels: list[str] = []  # Labels whose data may still be moved by alignment.
        self._constants: dict[str, Value] = {}
        self._in_text, self._aligning = True, True
        self._last_directive = ""  # A list of data may go on over several lines.
        self._base = self._text_at = TEXT
        self._data_at, self._globals_at, self._data_size = DATA, GLOBALS, 0
        self._code: list[tuple[Span, Callable[[_Resolve], list[NameAndFields]], str]] = []
        self._data: list[tuple[Span, int, Callable[[], bytes]]] = []
        self._block_starts: set[int] = set()
        self._fixed: set[Span] = set()

    def program(self) -> Program:
        for statement in statements_of(self._source, self._name, NAMES):
            with self._at(statement.span):
                self._lay_out(statement)
        self._place_labels()
        if self._text_at == self._base:
            raise PlayoutError(f"{self._name} has no instructions. They go after .text.")
        made: dict[Span, list[Instruction]] = {}
        address = self._base
        for span, make, label in self._code:
            with self._at(span):
                for name, fields in make(self._resolve):
                    instruction = Instruction(name, fields, address, span.line, label)
                    self._check_target(instruction)
                    made.setdefault(span, []).append(instruction)
                    address += 4
        data = []
        for span, address, contents in self._data:
            with self._at(span):
                data.append((address, contents()))
        units = tuple(Unit(span, tuple(own), span in self._fixed) for span, own in made.items())
        instructions = tuple(each for unit in units for each in unit.instructions)
        return Program(
            self._name,
            self._source,
            instructions,
            self._labels,
            tuple(data),
            max(HEAP, self._data_at + 3 & ~3),
            units,
            frozenset(self._block_starts),
        )

    @contextlib.contextmanager
    def _at(self, span: Span) -> Iterator[None]:
        try:
            yield
        except PlayoutError as error:
            hint = " A ; starts a new statement, and a # starts a comment." * self._is_later(span)
            raise error_at(self._name, span.line, f"{error}{hint}") from None

    def _is_later(self, span: Span) -> bool:
        return ";" in self._lines[span.line - 1][: span.start]

    def _lay_out(self, statement: Statement) -> None:
        span, (first, *rest) = statement
        name = first.lower()
        words = name == ".word" and all(t[:2].lower() in ("0x", "0b", ",") for t in rest)
        if rest == [":"] and name in (".text", ".data"):  # MARS lets the colon pass.
            self._directive(name, [], span)
        elif rest == [":"] and NAME.fullmatch(first):
            self._define(first, span)
            self._pending_labels.append(first)
        elif rest[:1] == ["="]:
            # After a `;`, even `R1 = 5` was meant as a comment.
            if name in REGISTERS and (name[0] == "$" or self._is_later(span)):
                raise PlayoutError(f"{quoted(first)} is a register, and cannot be a constant.")
            self._constant(first, rest[1:])
        elif name.startswith(".") and not (self._in_text and words):
            self._directive(name, rest, span)
        elif self._in_text:
            self._place_labels()
            return self._instruction(name, rest, span)
        elif self._last_directive and name not in OPERATIONS and not _has_register(rest):
            self._directive(self._last_directive, statement.tokens, span)
        else:
            raise PlayoutError(
                f"{quoted(first)} is in the data segment. Put .text before instructions, "
                "and a directive such as .word before data."
            )
        self._block_starts.add(self._text_at)
        self._fixed.add(span)

    def _define(self, label: str, span: Span) -> None:
        if label in self._defined_on:
            line = self._defined_on[label]
            raise PlayoutError(f"The label {quoted(label)} is already on line {line}.")
        if label in self._constants:
            raise PlayoutError(f"{quoted(label)} is both a constant and a label. Rename one.")
        self._defined_on[label] = span.line

    def _place_labels(self) -> None:
        address = self._text_at if self._in_text else self._data_at
        while self._pending_labels:
            self._labels.place(self._pending_labels.pop(), address)

    def _constant(self, name: str, tokens: Sequence[str]) -> None:
        operands = parse_operands(tokens, self._constants)
        if not NAME.fullmatch(name) or len(operands) != 1 or operands[0].value is None:
            raise PlayoutError("Write a constant as NAME = NUMBER.")
        if name in self._defined_on:
            raise PlayoutError(f"{quoted(name)} is both a label and a constant. Rename one.")
        self._constants[name] = operands[0].value

    def _resolve(self, value: Value) -> int:
        return value.number + sum(count * self._symbol(name) for count, name in value.labels)

    def _symbol(self, name: str) -> int:
        if name in self._constants:
            raise PlayoutError(f"The constant {quoted(name)} is used before it is defined.")
        return self._labels.address(name)

    def _instruction(self, name: str, tokens: list[str], span: Span) -> None:
        letter = ""
        more = [token for token in tokens if token != ","]
        jumps = name == "j" and len(more) > 1 and more[0].lower() in OPERATIONS
        if jumps or (name in ("r", "i") and more):
            letter, name, tokens = name, more[0].lower(), tokens[tokens.index(more[0]) + 1 :]
        if is_word := HEX_WORD.fullmatch(name) and not tokens:
            tokens = [f"0b{name}" if len(name) == 32 else f"0x{name.removeprefix('0x')}"]
        elif name != ".word":
            check_name(name, pseudo=not letter)
        operands = parse_operands(tokens, self._constants)
        address, base = self._text_at, self._base

        def make(resolve: _Resolve) -> list[NameAndFields]:
            expansion = Expansion(address, base, resolve)
            if is_word or name == ".word":
                for index, operand in enumerate(operands):
                    real, fields = decode(self._known(operand) & MASK, address + 4 * index)
                    if fields.get("j", base) < base:  # It was assembled to start at address 0.
                        fields["j"] += base
                    expansion.instructions.append((real, fields))
            elif letter:
                expansion.destination_last(letter, name, operands)
            else:
                expansion.standard(name, operands)
            return expansion.instructions

        self._text_at += 4 * len(make(lambda value: 0 if value.labels else value.number))
        last = operands[-1] if operands else Operand("")
        named = last.value is not None and last.value.labels
        self._code.append((span, make, last.text.partition("@")[0] if named else ""))

    def _check_target(self, instruction: Instruction) -> None:
        target, fields = instruction.target, instruction.fields
        if "b" in fields:
            reach = abs(target - instruction.address - 2) <= 2**17
        elif "j" in fields:
            reach = target >> 28 == instruction.address >> 28
        else:
            return
        if not reach or target < self._base or target % 4:
            raise PlayoutError(
                f"The target {target & MASK:#010x} is not an instruction within reach. "
                "Name a label in .text."
            )

    def _known(self, operand: Operand) -> int:
        """A number that the layout depends on, so that it cannot wait for the second pass."""
        return self._resolve(_value(operand))

    def _directive(self, name: str, tokens: Sequence[str], span: Span) -> None:
        if name in _IGNORED:
            return
        if name not in {*_SIZES, *_STRINGS, *_OTHERS}:
            remedy = did_you_mean(name[:40], [*_SIZES, *_STRINGS, *_OTHERS, *_IGNORED, ".macro"])
            if name in (".float", ".double", ".kdata", ".ktext", ".include"):
                remedy = " Programs are one file of integer code, with no kernel."
            raise PlayoutError(f"{quoted(name)} is not a supported directive.{remedy}")
        if name == ".equ" and tokens:
            return self._constant(tokens[0], tokens[1:])
        operands = parse_operands(tokens, self._constants)
        if name in (".text", ".data", ".rdata", ".sdata"):
            return self._segment(name == ".text", operands)
        if name == ".extern":
            if len(operands) != 2:
                raise PlayoutError("Write .extern LABEL SIZE.")
            if operands[0].text not in self._labels:
                self._labels.place(operands[0].text, self._globals_at)
            self._globals_at += self._count(operands[1:], name, 2**16) + 3 & ~3
        elif name == ".align":
            power = self._count(operands, name, 16)
            if not self._in_text:
                self._data_at += -self._data_at % 2**power
                self._aligning = power > 0
        elif self._in_text:
            code = " If it is an instruction, write it with 0x." * (name == ".word")
            raise PlayoutError(f"{name} is in the text segment. Put .data before it.{code}")
        elif name == ".space":
            self._reserve(self._count(operands, name, MAX_DATA))
        else:
            self._last_directive = name
            for operand in operands:
                self._datum(name, operand, span)

    def _segment(self, text: bool, operands: Sequence[Operand]) -> None:
        self._place_labels()
        self._in_text, self._aligning, self._last_directive = text, True, ""
        if not operands:
            return
        address = self._count(operands, "A segment", 2**31 - 2**24)
        if not text:
            self._data_at = address
        elif address != self._text_at:
            if self._code or address % 4:
                raise PlayoutError("The text is contiguous, and starts at a multiple of 4.")
            self._labels |= {k: address for k, at in self._labels.items() if at == self._base}
            self._base = self._text_at = address

    def _count(self, operands: Sequence[Operand], name: str, most: int) -> int:
        if len(operands) != 1 or not 0 <= self._known(operands[0]) <= most:
            raise PlayoutError(f"{name} takes one number, from 0 to {most:,}.")
        return self._known(operands[0])

    def _reserve(self, size: int) -> int:
        self._place_labels()
        self._data_size += size
        if self._data_size > MAX_DATA:
            raise PlayoutError("The data is larger than the limit of 16 MiB.")
        self._data_at += size
        return self._data_at - size

    def _datum(self, name: str, operand: Operand, span: Span) -> None:
        if name in _STRINGS:
            if operand.string is None:
                raise PlayoutError(f'{name} takes strings in double quotes, such as "hello".')
            text = operand.string + _STRINGS[name]
            return self._data.append((span, self._reserve(len(text)), lambda: text))
        size, times = _SIZES[name], 1
        if operand.repeat is not None:
            times = self._count([Operand("", value=operand.repeat)], "A repeat", MAX_DATA)
        value = _value(operand._replace(repeat=None))

        def contents() -> bytes:
            number = self._resolve(value)
            if not -(256**size) // 2 <= number < 256**size:
                raise PlayoutError(f"{number} does not fit in a {name[1:]}.")
            return (number % 256**size).to_bytes(size, "little") * times

        self._data_at += -self._data_at % size * self._aligning
        self._data.append((span, self._reserve(size * times), contents))


def _value(operand: Operand) -> Value:
    if operand.value is None or operand.base is not None or operand.repeat is not None:
        raise PlayoutError(f"{quoted(operand.text)} is not a number or a label.")
    return operand.value


def _has_register(tokens: Sequence[str]) -> bool:
    return any(token.startswith("$") for token in tokens)
