"""The MIPS32 integer instructions: their encodings, their operands, and what they compute."""

import functools
import operator
import struct
from collections.abc import Callable, Iterable

from playout.errors import PlayoutError
from playout.problems.pipeline.memory import Memory, loader, storer
from playout.problems.pipeline.operation import MASK, SIGN, Kind, Operation, signed


def _add(a: int, b: int) -> int:
    if not -SIGN <= a + b < SIGN:
        raise PlayoutError(f"Signed overflow in {a} + {b}. To wrap round, use addu or addiu.")
    return a + b


def _sub(a: int, b: int) -> int:
    if not -SIGN <= a - b < SIGN:
        raise PlayoutError(f"Signed overflow in {a} - {b}. To wrap round, use subu.")
    return a - b


def _divide(a: int, b: int) -> int:
    """A divisor of 0 raises ZeroDivisionError, which the machine turns into a warning."""
    quotient = a // b if (a < 0) == (b < 0) else -(-a // b)
    return _pair(a - quotient * b, quotient)


def _pair(high: int, low: int) -> int:
    return high << 32 | low & MASK


def _trap(condition: Callable[..., int], cause: str) -> Callable[..., int]:
    def compute(*values: int) -> int:
        if condition(*values):
            raise PlayoutError(cause)
        return 0

    return compute


def _unsigned(compute: Callable[..., int]) -> Callable[..., int]:
    return lambda a, b: compute(a & MASK, b & MASK)


def integer_operations() -> Iterable[Operation]:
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

    loads = {"lb": (32, "<b"), "lh": (33, "<h"), "lw": (35, "<i"), "lbu": (36, "<B")}
    for name, (opcode, layout) in (loads | {"lhu": (37, "<H")}).items():
        size = struct.calcsize(layout)
        yield Operation(name, Kind.LOAD, opcode << 26, "tm", "s", "t", loader(layout), size)
        if not name.endswith("u"):
            bits = opcode + 8 << 26
            yield Operation(f"s{name[1]}", Kind.STORE, bits, "tm", "st", "", storer(size), size)
    for side, opcode in (("l", 34), ("r", 38)):
        load = functools.partial(_load_part, side == "l")
        store = functools.partial(_store_part, side == "l")
        yield Operation(f"lw{side}", Kind.LOAD, opcode << 26, "tm", "st", "t", load, 4)
        yield Operation(f"sw{side}", Kind.STORE, opcode + 8 << 26, "tm", "st", "", store, 4)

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

    yield Operation("syscall", Kind.SYSCALL, 12, "", "VABFG", "", operator.or_)
    stop = _trap(operator.eq, "The program reached a break.")
    yield Operation("break", alu, 13, "", "00", "", stop)
    traps: dict[str, tuple[int, Callable[..., int]]] = {
        "tge": (0, operator.ge),
        "tgeu": (1, _unsigned(operator.ge)),
        "tlt": (2, operator.lt),
        "tltu": (3, _unsigned(operator.lt)),
        "teq": (4, operator.eq),
        "tne": (6, operator.ne),
    }
    for name, (code, condition) in traps.items():
        overflow = " In mulo and mulou, that means overflow." * (name == "tne")
        trap = _trap(condition, f"The trap is taken.{overflow}")
        yield Operation(name, alu, 48 + code, "st", "st", "", trap)
        yield Operation(
            f"{name[:3]}i{name[3:]}", alu, 1 << 26 | 8 + code << 16, "si", "s", "", trap
        )


def _load_part(left: bool, memory: Memory, address: int, register: int) -> int:
    """`lwl` fills the top of a register from the start of a word up to `address`.

    `lwr` fills its bottom from `address` to the end of the word.
    """
    old, before = (register & MASK).to_bytes(4, "little"), address % 4
    word = memory.read(address - before, 4)
    new = old[: 3 - before] + word[: before + 1] if left else word[before:] + old[4 - before :]
    return int.from_bytes(new, "little", signed=True)


def _store_part(left: bool, memory: Memory, address: int, register: int) -> None:
    """`swl` and `swr`, which store the bytes that `lwl` and `lwr` would load."""
    data, before = (register & MASK).to_bytes(4, "little"), address % 4
    memory.write(address - before * left, data[3 - before :] if left else data[: 4 - before])


def _leading_bits(flip: int) -> Callable[[int, int], int]:
    """Counts leading zeros if `flip` is 0, and leading ones if it is -1."""
    return lambda value, _: 32 - ((value ^ flip) & MASK).bit_length()


def _accumulating(multiply: Callable[..., int], sign: int) -> Callable[..., int]:
    return lambda s, t, high, low: _pair(high, low) + sign * multiply(s, t)


def checked_division(operation: Operation) -> Operation:
    """`div` or `divu` as a pseudo-instruction uses it: SPIM and MARS trap a divisor of 0 there."""

    def compute(a: int, b: int) -> int:
        if b == 0:
            raise PlayoutError("Division by zero. Test the divisor first.")
        return operation.compute(a, b)

    return operation._replace(compute=compute)
