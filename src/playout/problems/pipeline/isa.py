"""The MIPS32 integer instructions: their encodings, their operands, and what they compute.

Values are signed 32-bit integers throughout. HI and LO are registers 32 and 33.
"""

import enum
import operator
from collections.abc import Callable, Iterable
from typing import NamedTuple

from playout.errors import PlayoutError

REGISTER_NAMES = (
    *("zero", "at", "v0", "v1", "a0", "a1", "a2", "a3"),
    *(f"t{n}" for n in range(8)),
    *(f"s{n}" for n in range(8)),
    *("t8", "t9", "k0", "k1", "gp", "sp", "fp", "ra", "hi", "lo"),
)
REGISTERS = {
    spelling: number
    for number, name in [*enumerate(REGISTER_NAMES[:32]), (30, "s8")]
    for spelling in (name, f"${name}", f"${number}", f"r{number}", f"$r{number}")
}
AT, V0, A0, A1, GP, SP, RA, HI, LO = 1, 2, 4, 5, 28, 29, 31, 32, 33
MASK, SIGN = 2**32 - 1, 2**31


class Kind(enum.IntEnum):
    """The class of an instruction, which decides what each stage does with it."""

    ALU = enum.auto()
    HI_LO = enum.auto()  # A multiply or divide, whose 64-bit result goes to HI and LO.
    LOAD = enum.auto()
    STORE = enum.auto()
    BRANCH = enum.auto()
    JUMP = enum.auto()
    JUMP_REGISTER = enum.auto()
    SYSCALL = enum.auto()


class Operation(NamedTuple):
    """One row of the instruction set.

    `syntax` has a letter for each operand as it is written: the registers d, s and t, a signed or
    unsigned immediate i or u, a shift amount h, an address m, a branch target b, a jump target j.
    `reads` and `writes` name registers by those letters, or by those of `_FIXED`.
    """

    name: str
    kind: Kind
    bits: int  # The encoding, with every operand 0.
    syntax: str
    reads: str
    writes: str
    compute: Callable[..., int]  # Of the registers read, and then the immediate if there is one.
    size: int = 0  # The bytes of a load or store.


def signed(value: int) -> int:
    """The low 32 bits, as a signed number."""
    return ((value + SIGN) & MASK) - SIGN


def _add(a: int, b: int) -> int:
    if not -SIGN <= a + b < SIGN:
        raise PlayoutError(f"Signed overflow in {a} + {b}. To wrap round, use addu or addiu.")
    return a + b


def _sub(a: int, b: int) -> int:
    if not -SIGN <= a - b < SIGN:
        raise PlayoutError(f"Signed overflow in {a} - {b}. To wrap round, use subu.")
    return a - b


def _divide(a: int, b: int) -> int:
    if b == 0:
        raise PlayoutError("Division by zero. Test the divisor first.")
    quotient = a // b if (a < 0) == (b < 0) else -(-a // b)
    return _pair(a - quotient * b, quotient)


def _pair(high: int, low: int) -> int:
    return high << 32 | low & MASK


def _trap(condition: Callable[..., bool], cause: str) -> Callable[..., int]:
    def compute(*values: int) -> int:
        if condition(*values):
            raise PlayoutError(cause)
        return 0

    return compute


def _unsigned(compute: Callable[..., int]) -> Callable[..., int]:
    return lambda a, b: compute(a & MASK, b & MASK)


def _operations() -> Iterable[Operation]:
    alu, hi_lo, special2 = Kind.ALU, Kind.HI_LO, 28 << 26
    # The function code, and the name and opcode of the form that takes an immediate.
    arithmetic: dict[str, tuple[int, str | None, int, Callable[[int, int], int]]] = {
        "add": (32, "addi", 8, _add),
        "addu": (33, "addiu", 9, lambda a, b: ((a + b + SIGN) & MASK) - SIGN),
        "sub": (34, None, 0, _sub),
        "subu": (35, None, 0, lambda a, b: signed(a - b)),
        "and": (36, "andi", 12, operator.and_),
        "or": (37, "ori", 13, operator.or_),
        "xor": (38, "xori", 14, operator.xor),
        "nor": (39, None, 0, lambda a, b: ~(a | b)),
        "slt": (42, "slti", 10, lambda a, b: 1 if a < b else 0),
        "sltu": (43, "sltiu", 11, lambda a, b: 1 if a & MASK < b & MASK else 0),
    }
    for name, (code, immediate_name, opcode, compute) in arithmetic.items():
        yield Operation(name, alu, code, "dst", "st", "d", compute)
        if immediate_name:
            syntax = "tsu" if opcode >= 12 else "tsi"
            yield Operation(immediate_name, alu, opcode << 26, syntax, "s", "t", compute)
    shifts: dict[str, tuple[int, Callable[[int, int], int]]] = {
        "sll": (0, lambda a, n: signed(a << (n & 31))),
        "srl": (2, lambda a, n: signed((a & MASK) >> (n & 31))),
        "sra": (3, lambda a, n: a >> (n & 31)),
    }
    for name, (code, compute) in shifts.items():
        yield Operation(name, alu, code, "dth", "t", "d", compute)
        yield Operation(f"{name}v", alu, code + 4, "dts", "ts", "d", compute)
    yield Operation("lui", alu, 15 << 26, "tu", "0", "t", lambda _, u: signed(u << 16))
    yield Operation("movz", alu, 10, "dst", "std", "d", lambda s, t, d: d if t else s)
    yield Operation("movn", alu, 11, "dst", "std", "d", lambda s, t, d: s if t else d)
    for name, code, flip in (("clz", 32, 0), ("clo", 33, -1)):
        yield Operation(name, alu, special2 | code, "ds", "s0", "d", _leading_bits(flip))

    yield Operation("mfhi", alu, 16, "d", "H0", "d", operator.or_)
    yield Operation("mthi", alu, 17, "s", "s0", "H", operator.or_)
    yield Operation("mflo", alu, 18, "d", "L0", "d", operator.or_)
    yield Operation("mtlo", alu, 19, "s", "s0", "L", operator.or_)
    # As in SPIM and MARS, mul leaves the whole product in HI and LO as well.
    yield Operation("mul", hi_lo, special2 | 2, "dst", "st", "dHL", operator.mul)
    for suffix, code, cast in (("", 0, lambda compute: compute), ("u", 1, _unsigned)):
        yield Operation(f"mult{suffix}", hi_lo, 24 + code, "st", "st", "HL", cast(operator.mul))
        yield Operation(f"div{suffix}", hi_lo, 26 + code, "st", "st", "HL", cast(_divide))
        for name, more, sign in (("madd", 0, 1), ("msub", 4, -1)):
            compute = _accumulating(cast(operator.mul), sign)
            bits = special2 | more + code
            yield Operation(name + suffix, hi_lo, bits, "st", "stHL", "HL", compute)

    # A load or store computes its address.
    sizes = {"lb": (32, 1), "lh": (33, 2), "lw": (35, 4), "lbu": (36, 1), "lhu": (37, 2)}
    for name, (opcode, size) in sizes.items():
        yield Operation(name, Kind.LOAD, opcode << 26, "tm", "s", "t", operator.add, size)
        if not name.endswith("u"):
            bits = opcode + 8 << 26
            yield Operation(f"s{name[1]}", Kind.STORE, bits, "tm", "st", "", operator.add, size)

    # A branch computes whether it is taken.
    yield Operation("beq", Kind.BRANCH, 4 << 26, "stb", "st", "", operator.eq)
    yield Operation("bne", Kind.BRANCH, 5 << 26, "stb", "st", "", operator.ne)
    yield Operation("blez", Kind.BRANCH, 6 << 26, "sb", "s0", "", operator.le)
    yield Operation("bgtz", Kind.BRANCH, 7 << 26, "sb", "s0", "", operator.gt)
    for name, code, compute in (("bltz", 0, operator.lt), ("bgez", 1, operator.ge)):
        bits = 1 << 26 | code << 16
        yield Operation(name, Kind.BRANCH, bits, "sb", "s0", "", compute)
        yield Operation(f"{name}al", Kind.BRANCH, bits | 16 << 16, "sb", "s0", "R", compute)
    yield Operation("j", Kind.JUMP, 2 << 26, "j", "00", "", operator.or_)
    yield Operation("jal", Kind.JUMP, 3 << 26, "j", "00", "R", operator.or_)
    yield Operation("jr", Kind.JUMP_REGISTER, 8, "s", "s0", "", operator.or_)
    yield Operation("jalr", Kind.JUMP_REGISTER, 9, "ds", "s0", "d", operator.or_)

    yield Operation("syscall", Kind.SYSCALL, 12, "", "VAB", "", operator.or_)
    stop = _trap(operator.eq, "The program reached a break.")
    yield Operation("break", alu, 13, "", "00", "", stop)
    yield Operation("teq", alu, 52, "st", "st", "", _trap(operator.eq, "The trap is taken."))
    differ = _trap(operator.ne, "The trap is taken. In mulo and mulou, that means overflow.")
    yield Operation("tne", alu, 54, "st", "st", "", differ)


def _leading_bits(flip: int) -> Callable[[int, int], int]:
    """Counts leading zeros if `flip` is 0, and leading ones if it is -1."""
    return lambda value, _: 32 - ((value ^ flip) & MASK).bit_length()


def _accumulating(multiply: Callable[..., int], sign: int) -> Callable[..., int]:
    return lambda s, t, high, low: _pair(high, low) + sign * multiply(s, t)


OPERATIONS = {operation.name: operation for operation in _operations()}
_BY_BITS = {operation.bits: operation for operation in OPERATIONS.values()}
_FIXED = {"0": 0, "V": V0, "A": A0, "B": A1, "R": RA, "H": HI, "L": LO}
_SHIFTS = {"s": 21, "t": 16, "d": 11}


def mask_of(registers: Iterable[int]) -> int:
    """A bit for each register except `$0`, which never causes a hazard."""
    return sum(1 << register for register in set(registers) - {0})


class Instruction:
    """A machine instruction: its `address`, its `word`, its source `line`, and its `text`.

    `fields` has a value for each letter of the operation's syntax, and `s` for an address's base.
    A target is an address. The other attributes are what the decode stage would work out:
    `reads`, `urgent` and `writes` are masks of registers, and `read(registers)` gives the values
    of the `sources`. If `immediate` is set, the second operand is the `constant` instead.
    """

    __slots__ = (
        *("address", "compute", "constant", "destination", "fields", "kind", "label", "line"),
        *("immediate", "operation", "read", "reads", "sources", "target", "urgent", "writes"),
    )

    def __init__(
        self, name: str, fields: dict[str, int], address: int, line: int, label: str = ""
    ) -> None:
        self.operation = operation = OPERATIONS[name]
        self.fields, self.address, self.line, self.label = fields, address, line, label
        self.kind, self.compute = operation.kind, operation.compute
        registers = _FIXED | fields
        # With a second source, even `$0`, `read` always gives a tuple.
        self.sources = tuple(registers[letter] for letter in operation.reads.ljust(2, "0"))
        self.immediate = len(operation.reads) == 1
        written = [registers[letter] for letter in operation.writes]
        self.destination = 0 if operation.writes in ("", "HL") else written[0]
        self.reads, self.writes = mask_of(self.sources), mask_of(written)
        # A store's data is not needed until the memory stage.
        self.urgent = mask_of(self.sources[:1]) if self.kind is Kind.STORE else self.reads
        self.constant = next((fields[letter] for letter in "iuhm" if letter in fields), 0)
        self.target = fields.get("b", fields.get("j", -1))
        self.read: Callable[[dict[int, int]], tuple[int, ...]] = operator.itemgetter(*self.sources)

    @property
    def word(self) -> int:
        word = self.operation.bits
        for letter, value in self.fields.items():
            if letter in _SHIFTS:
                word |= value << _SHIFTS[letter]
            elif letter == "h":
                word |= value << 6
            elif letter == "j":
                word |= value >> 2 & 2**26 - 1
            else:
                word |= (value - self.address - 4 >> 2 if letter == "b" else value) & 0xFFFF
        if self.operation.name in ("clz", "clo"):  # These name their destination twice.
            word |= self.fields["d"] << 16
        return word

    @property
    def text(self) -> str:
        if self.word == 0:
            return "nop"
        operands = ", ".join(map(self._operand, self.operation.syntax))
        return f"{self.operation.name} {operands}".rstrip()

    def _operand(self, letter: str) -> str:
        value = self.fields[letter]
        if letter in _SHIFTS:
            return f"${REGISTER_NAMES[value]}"
        if letter == "m":
            return f"{value}(${REGISTER_NAMES[self.fields['s']]})"
        if letter == "b":
            return self.label or str(value - self.address - 4 >> 2)
        if letter == "j":
            return self.label or f"{value:#010x}"
        return hex(value) if letter == "u" and value > 255 else str(value)

    def __repr__(self) -> str:
        return f"<{self.address:#010x} {self.text}>"


def decode(word: int, address: int) -> tuple[str, dict[str, int]]:
    """The name and the fields of the instruction that a word encodes."""
    opcode = word >> 26
    selector = 63 if opcode in (0, 28) else 31 << 16 if opcode == 1 else 0
    if operation := _BY_BITS.get(word & (63 << 26 | selector)):
        half = signed(word << 16) >> 16
        every = {letter: word >> shift & 31 for letter, shift in _SHIFTS.items()}
        every |= {"i": half, "m": half, "u": word & 0xFFFF, "h": word >> 6 & 31}
        every |= {"b": address + 4 + 4 * half, "j": address & 15 << 28 | word << 2 & 2**28 - 1}
        fields = {letter: every[letter] for letter in operation.syntax.replace("m", "ms")}
        coded = operation.name in ("syscall", "break", "teq", "tne", "clz", "clo")
        if coded or Instruction(operation.name, fields, address, 0).word == word:
            return operation.name, fields
    raise PlayoutError(f"{word:#010x} is not a supported MIPS32 integer instruction.")
