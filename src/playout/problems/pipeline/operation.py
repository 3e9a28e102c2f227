"""The registers, and what the instruction set says about each operation.

Every register holds a signed 32-bit integer. A floating-point register holds a number's bits, and a
double takes an even register for its low half and the next one for its high half.
"""

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

REGISTER_NAMES = (
    *("zero", "at", "v0", "v1", "a0", "a1", "a2", "a3"),
    *(f"t{n}" for n in range(8)),
    *(f"s{n}" for n in range(8)),
    *("t8", "t9", "k0", "k1", "gp", "sp", "fp", "ra", "hi", "lo"),
    *(f"f{n}" for n in range(32)),
    *(f"fcc{n}" for n in range(8)),
)
REGISTERS = {
    spelling: number
    for number, name in [*enumerate(REGISTER_NAMES[:32]), (30, "s8")]
    for spelling in (name, f"${name}", f"${number}", f"r{number}", f"$r{number}")
}
FLOAT_REGISTERS = {f"{dollar}f{number}": number for number in range(32) for dollar in ("", "$")}
AT, V0, A0, A1, GP, SP, RA, HI, LO, F0, FCC0 = 1, 2, 4, 5, 28, 29, 31, 32, 33, 34, 66
DIVIDER = len(REGISTER_NAMES)
"""The floating-point divider's bit in a mask of registers."""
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
    FLOAT = enum.auto()


class Operation(NamedTuple):
    """One row of the instruction set.

    `syntax` has a letter for each operand as it is written: the registers d, s and t, a signed or
    unsigned immediate i or u, a shift amount h, an address m, a branch target b, a jump target j,
    the floating-point registers D, S and T, and a condition flag that is set, c, or tested, k.
    `reads` and `writes` name registers by those letters; by X, Y and Z for the high halves of S, T
    and D; or by those of `isa.FIXED`.

    `compute` takes the registers read, and then the immediate if there is one. It gives an integer,
    or for `Kind.FLOAT` a tuple with one for each register written. For a load or a store it takes
    the memory, the address and the registers read after the base.
    """

    name: str
    kind: Kind
    bits: int  # The encoding, with every operand 0.
    syntax: str
    reads: str
    writes: str
    compute: Callable[..., Any]
    size: int = 0  # The bytes of a load or store.
    latency: int = 1  # The cycles that it spends in execute.


def signed(value: int) -> int:
    """The low 32 bits, as a signed number."""
    return ((value + SIGN) & MASK) - SIGN


def halves(value: int) -> tuple[int, int]:
    """The low and the high word of 64 bits."""
    return signed(value), signed(value >> 32)
