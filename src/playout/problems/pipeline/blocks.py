"""Basic blocks: finding them, the dependences within them, and writing them in a new order.

The scheduler moves `Unit`s, which are instructions as they are written. A pseudo-instruction is not
split, so the reordered source still runs in SPIM and MARS.
"""

import functools
import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from playout.problems.pipeline.assembler import Unit
from playout.problems.pipeline.operation import AT, HI, LO, MASK, Kind
from playout.problems.pipeline.program import Program
from playout.problems.pipeline.source import HEX_WORD, lines_of

MAX_BLOCK = 64
"""A set of units is a 64-bit mask. A longer block is cut into parts."""

Block = tuple[Unit, ...]

_ENDING = (Kind.BRANCH, Kind.JUMP, Kind.JUMP_REGISTER, Kind.SYSCALL)


class _Access(NamedTuple):
    """An address is an unknown value, which `origin` numbers, plus an offset."""

    store: bool
    origin: int
    offset: int
    size: int

    def conflicts(self, other: "_Access") -> bool:
        apart = self.origin == other.origin and (
            self.size <= (other.offset - self.offset) & MASK <= 2**32 - other.size
        )
        return (self.store or other.store) and not apart


def basic_blocks(program: Program) -> list[Block]:
    """A block starts at a label, directive or target, and ends at a branch, jump or system call."""
    starts = program.block_starts | {instruction.target for instruction in program.instructions}
    blocks: list[list[Unit]] = [[]]
    for unit in program.units:
        first, *rest = unit.instructions
        ends = [instruction.kind in _ENDING for instruction in unit.instructions]
        fixed = unit.fixed or any(ends[:-1]) or any(each.address in starts for each in rest)
        other_file = blocks[-1] and blocks[-1][0].instructions[0].file != first.file
        if first.address in starts or len(blocks[-1]) == MAX_BLOCK or other_file:
            blocks.append([])
        if not fixed:
            blocks[-1].append(unit)
        if fixed or ends[-1]:
            blocks.append([])
    return [tuple(block) for block in blocks if block]


def dependences(block: Block) -> list[int]:
    """For each unit, a mask of the earlier ones that it depends on."""
    reads, writes = map(list, zip(*map(_registers, block), strict=True))
    # Pseudo-instructions leave values in $at, HI and LO that nothing reads. If the block reads
    # none, then only the last write of each matters, and the others may pass one another.
    scratch = (1 << AT | 1 << HI | 1 << LO) & ~_union(reads)
    if any(unit.instructions[-1].operation.name in ("div", "divu") for unit in block):
        scratch &= 1 << AT  # A divisor of 0 would leave an earlier value in HI and LO.
    accesses = list(_accesses(block))
    needs = []
    for late in range(len(block)):
        rewritten = _union(writes[late + 1 :])
        kept = writes[late] & ~(scratch & rewritten)
        closes = block[late].instructions[-1].kind in _ENDING
        mask = 0
        for early in range(late):
            registers = writes[early] & (reads[late] | kept) | reads[early] & writes[late]
            pairs = itertools.product(accesses[early], accesses[late])
            if closes or registers or any(a.conflicts(b) for a, b in pairs):
                mask |= 1 << early
        needs.append(mask)
    return needs


def _union(masks: Iterable[int]) -> int:
    return functools.reduce(operator.or_, masks, 0)


def _registers(unit: Unit) -> tuple[int, int]:
    """Masks of the registers that a unit reads from outside itself, and that it writes."""
    reads = writes = 0
    for instruction in unit.instructions:
        reads |= instruction.reads & ~writes
        writes |= instruction.writes
    return reads, writes


def _accesses(block: Block) -> Iterator[list[_Access]]:
    """Each unit's loads and stores. Origin 0 is the value 0, so its addresses are known."""
    fresh = itertools.count(32)
    values = {register: (register, 0) for register in range(32)}
    for unit in block:
        found = []
        for instruction in unit.instructions:
            name, constant = instruction.operation.name, instruction.constant
            (origin, offset), (other, more) = (
                values[instruction.fields.get(letter, 0)] for letter in "st"
            )
            value = next(fresh), 0
            if size := instruction.operation.size:
                store = instruction.kind is Kind.STORE
                below = 3 * (name in ("lwl", "swl"))  # These end at their address.
                found.append(_Access(store, origin, offset + constant - below, size))
            elif name in ("addi", "addiu"):
                value = origin, offset + constant
            elif name in ("add", "addu") and 0 in (origin, other):
                value = origin + other, offset + more
            elif name == "lui":
                value = 0, constant << 16
            elif name == "ori" and origin == 0:
                value = 0, offset | constant
            if instruction.destination:
                values[instruction.destination] = value
        yield found


def rewritten(program: Program, orders: Iterable[tuple[Block, Sequence[int]]]) -> str:
    """The source, with each block in its order. A comment moves with the instruction before it."""
    lines = lines_of(program.source)
    last_on = {unit.span.line: unit.span for unit in program.units}

    def text_of(unit: Unit) -> tuple[str, str]:
        line, start, end = unit.span
        rest = lines[line - 1][end:].rstrip("\r\n")
        commented = last_on[line] == unit.span and rest.lstrip(" \t;,").startswith(("#", "//"))
        return lines[line - 1][start:end], rest * commented

    edits = []
    for block, order in orders:
        for place, index in zip(block, order, strict=True):
            if block[index] is not place:
                edits.append((place.span, len(text_of(place)[1]), *text_of(block[index])))
    for (line, start, end), old_comment, code, comment in sorted(edits, reverse=True):
        before, after = lines[line - 1][:start], lines[line - 1][end + old_comment :]
        if not HEX_WORD.fullmatch(code):  # Only machine words can share a line with no `;`.
            code = "; " * before.rstrip(" \t,")[-1:].isalnum() + code
            code += ";" * (not comment and after.lstrip(" \t,")[:1].isalnum())
        if comment and after.strip():  # It must not swallow what follows on the line.
            after = "\n" + after.lstrip(" \t;,")
        lines[line - 1] = before + code + comment + after
    return "".join(lines)


def random_block(rng: np.random.Generator, size: int) -> str:
    """Source that never traps: 30% loads, 15% stores and 55% arithmetic, on eight registers."""
    lines = []
    for _ in range(size):
        d, s, t = (f"$t{number}" for number in rng.integers(8, size=3))
        kind, slot = rng.random(), -4 * rng.integers(8)
        if kind < 0.45:
            lines.append(f"{'lw' if kind < 0.3 else 'sw'} {d}, {slot}($sp)")
        elif kind < 0.6:
            lines.append(f"addiu {d}, {s}, {rng.integers(1, 100)}")
        else:
            lines.append(f"{rng.choice(['addu', 'subu', 'and', 'or', 'xor', 'slt'])} {d}, {s}, {t}")
    return "\n".join(lines) + "\n"
