"""Machine instructions: what the pipeline needs to know of each, and their words and text."""

import operator
from collections.abc import Callable, Iterable

from playout.errors import PlayoutError
from playout.problems.pipeline.floating import DIVIDE_CYCLES, float_operations
from playout.problems.pipeline.integer import integer_operations
from playout.problems.pipeline.operation import (
    A0,
    A1,
    DIVIDER,
    F0,
    FCC0,
    HI,
    LO,
    RA,
    REGISTER_NAMES,
    V0,
    Kind,
    Operation,
    signed,
)
from playout.problems.pipeline.source import Place

OPERATIONS = {each.name: each for each in (*integer_operations(), *float_operations())}
FIXED = {"0": 0, "V": V0, "A": A0, "B": A1, "R": RA, "H": HI, "L": LO, "F": F0 + 12, "G": F0 + 13}
"""The registers that an operation uses without naming them."""

Fields = dict[str, int]

# The lowest bit and the width of each field.
_FIELDS = {"s": (21, 5), "t": (16, 5), "d": (11, 5), "h": (6, 5), "j": (0, 26), "w": (0, 32)}
_FIELDS |= {"T": (16, 5), "S": (11, 5), "D": (6, 5), "c": (8, 3), "k": (18, 3)}
_FIELDS |= dict.fromkeys("iumb", (0, 16))
# The field that names each register, and the register that a field of 0 names.
_NAMED_BY = {letter: (letter, 0) for letter in "std"} | {"c": ("c", FCC0), "k": ("k", FCC0)}
_NAMED_BY |= {letter: (letter, F0) for letter in "STD"}
_NAMED_BY |= {"X": ("S", F0 + 1), "Y": ("T", F0 + 1), "Z": ("D", F0 + 1)}


def _run_data(*_: int) -> int:
    raise PlayoutError(
        "The program has run into a .word that is not an instruction. "
        "End the program before its data, or write a machine word with 0x."
    )


DATA_WORD = Operation(".word", Kind.ALU, 0, "w", "00", "", _run_data)
"""Takes the place of an instruction where the text segment holds data."""


def mask_of(registers: Iterable[int]) -> int:
    """A bit for each register except `$0`, which never causes a hazard."""
    return sum(1 << register for register in set(registers) - {0})


def odd_double(operation: Operation, fields: Fields) -> int | None:
    """The odd floating-point register that is given for a double, if there is one."""
    named = (
        fields[_NAMED_BY[high][0]] for high in operation.reads + operation.writes if high in "XYZ"
    )
    return next((number for number in named if number % 2), None)


class Instruction:
    """A machine instruction: its `address`, its `word`, its source `file` and `line`, its `text`.

    `fields` has a value for each letter of the operation's syntax, and `s` for an address's base.
    A target is an address. The other attributes are what the decode stage would work out.
    `read(registers)` gives the values of the `sources`. If `immediate` is set, the second operand
    is the `constant` instead. These are masks of registers: `reads`; `urgent`, those that it needs
    in execute; `writes`; and `claims`, which no operation in the floating-point unit may hold.
    """

    __slots__ = (
        *("address", "claims", "compute", "constant", "destination", "destinations", "fields"),
        *("file", "immediate", "kind", "label", "line", "operation", "read", "reads", "sources"),
        *("target", "urgent", "writes"),
    )

    def __init__(
        self, operation: Operation, fields: Fields, address: int, place: Place, label: str = ""
    ) -> None:
        self.operation, self.fields, self.address, self.label = operation, fields, address, label
        self.file, self.line = place
        self.kind, self.compute = operation.kind, operation.compute
        # With a second source, even `$0`, `read` always gives a tuple.
        self.sources = tuple(map(self._register, operation.reads.ljust(2, "0")))
        self.immediate = len(operation.reads) == 1
        self.destinations = tuple(map(self._register, operation.writes))
        self.destination = 0 if operation.writes in ("", "HL") else self.destinations[0]
        self.reads, self.writes = mask_of(self.sources), mask_of(self.destinations)
        # Only the base of a load or store is needed before the memory stage.
        self.urgent = mask_of(self.sources[:1]) if operation.size else self.reads
        self.claims = self.writes | (operation.latency == DIVIDE_CYCLES) << DIVIDER
        if self.kind is Kind.SYSCALL:
            self.claims = (2 << DIVIDER) - 1
        self.constant = next((fields[letter] for letter in "iuhm" if letter in fields), 0)
        self.target = fields.get("b", fields.get("j", -1))
        self.read: Callable[[dict[int, int]], tuple[int, ...]] = operator.itemgetter(*self.sources)

    def _register(self, letter: str) -> int:
        if letter in FIXED:
            return FIXED[letter]
        field, first = _NAMED_BY[letter]
        return first + self.fields[field]

    @property
    def place(self) -> Place:
        return Place(self.file, self.line)

    @property
    def word(self) -> int:
        word = self.operation.bits
        for letter, value in self.fields.items():
            if letter in "bj":
                value = value - (self.address + 4) * (letter == "b") >> 2
            shift, width = _FIELDS[letter]
            word |= value % (1 << width) << shift
        if self.operation.name in ("clz", "clo"):  # These name their destination twice.
            word |= self.fields["d"] << 16
        return word

    @property
    def text(self) -> str:
        if self.word == 0:
            return "nop"
        # Condition flag 0 is not written.
        written = (each for each in self.operation.syntax if each not in "ck" or self.fields[each])
        return f"{self.operation.name} {', '.join(map(self._operand, written))}".rstrip()

    def _operand(self, letter: str) -> str:
        value = self.fields[letter]
        if letter in "stdSTD":
            return f"${REGISTER_NAMES[self._register(letter)]}"
        if letter == "m":
            return f"{value}(${REGISTER_NAMES[self.fields['s']]})"
        if letter == "b":
            return self.label or str(value - self.address - 4 >> 2)
        if letter == "j":
            return self.label or f"{value:#010x}"
        return hex(value) if letter in "uw" and value > 255 else str(value)

    def __repr__(self) -> str:
        return f"<{self.address:#010x} {self.text}>"


def _by_opcode() -> dict[int, list[tuple[int, Operation]]]:
    """Each opcode's operations, with a mask of the bits that no operand changes."""
    table: dict[int, list[tuple[int, Operation]]] = {}
    for operation in OPERATIONS.values():
        free = operation.syntax.replace("m", "ms")
        if operation.name in ("syscall", "break", "clz", "clo") or operation.bits >> 3 == 6:
            free = "stdh"  # These and the traps ignore the fields that they do not use.
        mask = ~sum((1 << _FIELDS[letter][1]) - 1 << _FIELDS[letter][0] for letter in free)
        table.setdefault(operation.bits >> 26, []).append((mask, operation))
    return table


_BY_OPCODE = _by_opcode()


def decode(word: int, address: int) -> tuple[Operation, Fields] | None:
    """The operation and the fields that a word encodes, if it is an instruction."""
    for mask, operation in _BY_OPCODE.get(word >> 26, ()):
        if word & mask == operation.bits:
            half = signed(word << 16) >> 16
            every = {name: (word >> low) % (1 << width) for name, (low, width) in _FIELDS.items()}
            every |= {"i": half, "m": half, "b": address + 4 + 4 * half}
            every["j"] = address & 15 << 28 | every["j"] << 2
            fields = {letter: every[letter] for letter in operation.syntax.replace("m", "ms")}
            return None if odd_double(operation, fields) else (operation, fields)
    return None
