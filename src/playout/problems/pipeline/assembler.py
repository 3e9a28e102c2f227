"""The assembler: a first pass lays out labels and data, and a second makes the instructions."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from playout.errors import PlayoutError, did_you_mean
from playout.problems.pipeline.expansion import NAMES, Expansion, check_name
from playout.problems.pipeline.isa import DATA_WORD, OPERATIONS, Fields, Instruction, decode
from playout.problems.pipeline.labels import Labels
from playout.problems.pipeline.operands import REAL, Operand, Value, parse_operands
from playout.problems.pipeline.operation import MASK, REGISTERS, Operation
from playout.problems.pipeline.source import (
    HEX_WORD,
    NAME,
    Source,
    Span,
    Statement,
    quoted,
    statements_of,
)

TEXT, GLOBALS, DATA, HEAP = 0x00400000, 0x10000000, 0x10010000, 0x10020000
MAX_DATA = 16 * 2**20
_MAX_TEXT = 2**20

_SIZES = {".byte": 1, ".half": 2, ".word": 4, ".float": 4, ".double": 8}
_REALS = {".float": "s", ".double": "d"}
_STRINGS = {".ascii": b"", ".asciiz": b"\0", ".asciz": b"\0", ".string": b"\0"}
_DATUM = re.compile(r"-|[0-9]+")
_IGNORED = {".globl", ".global", ".set", ".ent", ".end", ".frame", ".mask", ".fmask", ".eqv"}
_OTHERS = {".text", ".data", ".rdata", ".sdata", ".space", ".align", ".extern", ".equ"}


_Resolve = Callable[[Value], int]
_Code = list[tuple[Operation, Fields]]


class Unit(NamedTuple):
    """What the scheduler moves as one: the instructions of a statement or of a macro call."""

    span: Span
    instructions: tuple[Instruction, ...]
    fixed: bool  # It cannot move: it is data, or a macro with labels or directives in it.


class Assembler:
    """Making one is the first pass. The second is `units`, and then `code` and `data`."""

    def __init__(self, source: Source) -> None:
        self.labels = Labels()
        self.block_starts: set[int] = set()
        self._source = source
        self._defined_at: dict[str, Span] = {}
        self._pending_labels: list[str] = []  # Labels whose data may still be moved by alignment.
        self._constants: dict[str, Value] = {}
        self._in_text, self._aligning = True, True
        self._last_directive = ""  # A list of data may go on over several lines.
        self._base = self._text_at = TEXT
        self._data_at, self._globals_at, self._data_size = DATA, GLOBALS, 0
        self._code: list[tuple[Span, Callable[[_Resolve], _Code], str]] = []
        self._data: list[tuple[Span, int, Callable[[], bytes]]] = []
        self._words: dict[int, int] = {}  # The text's `.word`s as written, by address.
        self._fixed: set[Span] = set()
        for statement in statements_of(source, NAMES):
            with self._at(statement.span):
                self._lay_out(statement)
        self._place_labels()
        if self._text_at == self._base:
            raise PlayoutError(f"{source.name} has no instructions. They go after .text.")
        self.heap = max(HEAP, self._data_at + 3 & ~3)

    def units(self) -> tuple[Unit, ...]:
        made: dict[Span, list[Instruction]] = {}
        address = self._base
        for span, make, label in self._code:
            with self._at(span):
                for operation, fields in make(self._resolve):
                    if (target := self._bad_target(fields, address)) is not None:
                        raise PlayoutError(
                            f"The target {target & MASK:#010x} is not an instruction within reach. "
                            "Name a label in .text."
                        )
                    instruction = Instruction(
                        operation, fields, address, self._source.place(span), label
                    )
                    made.setdefault(span, []).append(instruction)
                    address += 4
        return tuple(Unit(span, tuple(own), span in self._fixed) for span, own in made.items())

    def code(self, instructions: Sequence[Instruction]) -> bytes:
        """Text that is moved below its usual address is left out, as textbooks put data there."""
        words = (self._words.get(each.address, each.word) for each in instructions)
        return b"".join(word.to_bytes(4, "little") for word in words) * (self._base >= TEXT)

    def data(self) -> tuple[tuple[int, bytes], ...]:
        data = []
        for span, address, contents in self._data:
            with self._at(span):
                data.append((address, contents()))
        return tuple(data)

    @contextlib.contextmanager
    def _at(self, span: Span) -> Iterator[None]:
        try:
            yield
        except PlayoutError as error:
            hint = " A ; starts a new statement, and a # starts a comment." * self._is_later(span)
            raise self._source.place(span).error(f"{error}{hint}") from None

    def _is_later(self, span: Span) -> bool:
        return ";" in self._source.lines[span.line - 1][: span.start]

    def _lay_out(self, statement: Statement) -> None:
        span, (first, *rest) = statement
        name = first.lower()
        is_word = name == ".word" and self._in_text
        # In the text, a line that starts with a number goes on with the `.word` before it.
        is_more = self._last_directive and _DATUM.fullmatch(first) and not HEX_WORD.fullmatch(first)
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
        elif self._in_text and (is_word or is_more):
            return self._text_words(rest if is_word else statement.tokens, span)
        elif name.startswith(".") and not REAL.fullmatch(name):
            self._directive(name, rest, span)
        elif self._in_text:
            self._place_labels()
            self._last_directive = ""
            return self._instruction(name, rest, span)
        elif self._last_directive and name not in OPERATIONS and not _has_register(rest):
            self._directive(self._last_directive, statement.tokens, span)
        else:
            raise PlayoutError(
                f"{quoted(first)} is in the data segment. Put .text before instructions, "
                "and a directive such as .word before data."
            )
        self.block_starts.add(self._text_at)
        self._fixed.add(span)

    def _define(self, label: str, span: Span) -> None:
        if label in self._defined_at:
            first = self._source.place(self._defined_at[label])
            where = f"in {first}" if len(self._source.files) > 1 else f"on line {first.line}"
            if first == self._source.place(span) and self._defined_at[label].line != span.line:
                where += ". Include that file only once"
            raise PlayoutError(f"The label {quoted(label)} is already {where}.")
        if label in self._constants:
            raise PlayoutError(f"{quoted(label)} is both a constant and a label. Rename one.")
        self._defined_at[label] = span

    def _place_labels(self) -> None:
        address = self._text_at if self._in_text else self._data_at
        while self._pending_labels:
            self.labels.place(self._pending_labels.pop(), address)

    def _constant(self, name: str, tokens: Sequence[str]) -> None:
        operands = parse_operands(tokens, self._constants)
        if not NAME.fullmatch(name) or len(operands) != 1 or operands[0].value is None:
            raise PlayoutError("Write a constant as NAME = NUMBER.")
        if name in self._defined_at:
            raise PlayoutError(f"{quoted(name)} is both a label and a constant. Rename one.")
        self._constants[name] = operands[0].value

    def _resolve(self, value: Value) -> int:
        return value.number + sum(count * self._symbol(name) for count, name in value.labels)

    def _symbol(self, name: str) -> int:
        if name in self._constants:
            raise PlayoutError(f"The constant {quoted(name)} is used before it is defined.")
        return self.labels.address(name)

    def _instruction(self, name: str, tokens: list[str], span: Span) -> None:
        letter = ""
        more = [token for token in tokens if token != ","]
        jumps = name == "j" and len(more) > 1 and more[0].lower() in OPERATIONS
        if jumps or (name in ("r", "i") and more):
            letter, name, tokens = name, more[0].lower(), tokens[tokens.index(more[0]) + 1 :]
        if HEX_WORD.fullmatch(name) and not tokens:
            word = int(name, 2 if len(name) == 32 else 16)
            if not (decoded := self._decoded(word, self._text_at)):
                raise PlayoutError(f"{word:#010x} is not a supported MIPS32 instruction.")
            self._text_at += 4
            return self._code.append((span, lambda _: [decoded], ""))
        check_name(name, pseudo=not letter)
        operands = parse_operands(tokens, self._constants, reals=name in ("li.s", "li.d"))
        address, base = self._text_at, self._base

        def make(resolve: _Resolve) -> _Code:
            expansion = Expansion(address, base, resolve)
            if letter:
                expansion.destination_last(letter, name, operands)
            else:
                expansion.standard(name, operands)
            return expansion.instructions

        self._text_at += 4 * len(make(lambda value: 0 if value.labels else value.number))
        last = operands[-1] if operands else Operand("")
        named = last.value is not None and last.value.labels
        self._code.append((span, make, last.text.partition("@")[0] if named else ""))

    def _text_words(self, tokens: list[str], span: Span) -> None:
        self._place_labels()
        self._last_directive = ".word"
        is_code = all(token[:2].lower() in ("0x", "0b", ",") for token in tokens)
        for operand in parse_operands(tokens, self._constants):
            times = self._repeats(operand)
            if self._text_at - self._base + 4 * times > _MAX_TEXT:
                raise PlayoutError(
                    "The text is larger than the limit of 1 MiB. Use .data for data."
                )
            for _ in range(times):
                self._text_word(_value(operand._replace(repeat=None)), span, is_code)

    def _text_word(self, value: Value, span: Span, is_code: bool) -> None:
        """A `.word` in the text can be loaded, and run if it is an instruction.

        Unless it is written as code and is an instruction, it is data, which is never moved.
        """
        address = self._text_at
        self._text_at += 4

        def make(resolve: _Resolve) -> _Code:
            word = self._words[address] = resolve(value) & MASK
            decoded = self._decoded(word, address)
            if decoded and self._bad_target(decoded[1], address) is not None:
                decoded = None
            if not (decoded and is_code):
                self._fixed.add(span)
                self._data.append((span, address, lambda: word.to_bytes(4, "little")))
            return [decoded or (DATA_WORD, {"w": word})]

        self._code.append((span, make, ""))

    def _decoded(self, word: int, address: int) -> tuple[Operation, Fields] | None:
        decoded = decode(word, address)
        if decoded and decoded[1].get("j", self._base) < self._base:
            decoded[1]["j"] += self._base  # It was assembled to start at address 0.
        return decoded

    def _bad_target(self, fields: Fields, address: int) -> int | None:
        """The target of a branch or jump, if it cannot go there."""
        if (target := fields.get("b", fields.get("j"))) is None:
            return None
        reach = (
            abs(target - address - 2) <= 2**17 if "b" in fields else (target ^ address) >> 28 == 0
        )
        return target if not reach or target < self._base or target % 4 else None

    def _known(self, operand: Operand) -> int:
        """A number that the layout depends on, so that it cannot wait for the second pass."""
        return self._resolve(_value(operand))

    def _directive(self, name: str, tokens: Sequence[str], span: Span) -> None:
        if name in _IGNORED:
            return
        if name not in {*_SIZES, *_STRINGS, *_OTHERS}:
            remedy = did_you_mean(name[:40], [*_SIZES, *_STRINGS, *_OTHERS, *_IGNORED, ".macro"])
            if name in (".kdata", ".ktext"):
                remedy = " There is no kernel."
            elif name == ".include":
                raise PlayoutError(
                    '.include works only as `.include "FILE"` in a file that Program.read reads.'
                )
            raise PlayoutError(f"{quoted(name)} is not a supported directive.{remedy}")
        if name == ".equ" and tokens:
            return self._constant(tokens[0], tokens[1:])
        operands = parse_operands(tokens, self._constants, reals=name in _REALS)
        if name in (".text", ".data", ".rdata", ".sdata"):
            return self._segment(name == ".text", operands)
        if name == ".extern":
            if len(operands) != 2:
                raise PlayoutError("Write .extern LABEL SIZE.")
            if operands[0].text not in self.labels:
                self.labels.place(operands[0].text, self._globals_at)
            self._globals_at += self._count(operands[1:], name, 2**16) + 3 & ~3
        elif name == ".align":
            power = self._count(operands, name, 16)
            if not self._in_text:
                self._data_at += -self._data_at % 2**power
                self._aligning = power > 0
        elif self._in_text:
            raise PlayoutError(f"{name} is in the text segment. Put .data before it.")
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
            if self._code or self._base != TEXT or address % 4:
                raise PlayoutError("The text is contiguous, and starts at a multiple of 4.")
            self.labels |= {k: address for k, at in self.labels.items() if at == self._base}
            self._base = self._text_at = address

    def _count(self, operands: Sequence[Operand], name: str, most: int) -> int:
        if len(operands) != 1 or not 0 <= self._known(operands[0]) <= most:
            raise PlayoutError(f"{name} takes one number, from 0 to {most:,}.")
        return self._known(operands[0])

    def _repeats(self, operand: Operand) -> int:
        repeat = Operand("", value=operand.repeat or Value(1))
        return self._count([repeat], "A repeat", MAX_DATA)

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
        size, times = _SIZES[name], self._repeats(operand)

        def contents() -> bytes:
            if name in _REALS:
                words = operand.words(_REALS[name])
                return b"".join(word.to_bytes(4, "little", signed=True) for word in words) * times
            number = self._known(operand._replace(repeat=None))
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
