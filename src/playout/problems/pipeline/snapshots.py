"""What a machine shows of itself when it is stepped: its latches, and each cycle's events."""

from typing import NamedTuple

from playout.problems.pipeline.fpu import FloatUnit
from playout.problems.pipeline.isa import Instruction
from playout.problems.pipeline.operation import MASK, REGISTER_NAMES, Kind

STAGES = ("IF", "ID", "EX", "MEM", "WB")

# The machine keeps its latches as plain tuples, for speed. Results are by register number, and
# `pending` is a mask of the registers that the instruction is yet to write.
IdEx = tuple[Instruction | None, tuple[int, ...]]
"""The instruction and its operands."""
ExMem = tuple[Instruction | None, dict[int, int], int, tuple[int, ...]]
"""The instruction, its results, `pending`, and for a load or store its operands."""
MemWb = tuple[Instruction | None, dict[int, int], int]
"""The instruction, its results and `pending`."""


class Latch(NamedTuple):
    """The pipeline register between two stages. Registers are named, as in `{"$t0": 5}`."""

    instruction: Instruction | None  # None is a bubble.
    operands: dict[str, int]  # As decode read them, before any forwarding; or a store's data.
    results: dict[str, int]  # Computed, and not yet written back.
    address: int | None  # Of a load or store that is about to happen.


class Cycle(NamedTuple):
    """What happened in one cycle."""

    number: int
    stages: dict[str, Instruction | None]
    stall: str | None  # Why decode held its instruction: "load_use", "data" or "float".
    flush: str | None  # "branch", "jump", "exit" or "error".
    flushed: tuple[str, ...]  # The stages whose instructions were discarded.
    forwards: tuple[tuple[str, str, str], ...]  # A register, from a latch or "FPU", to a stage.


def latches_of(
    if_id: Instruction | None, id_ex: IdEx, ex_mem: ExMem, mem_wb: MemWb
) -> dict[str, Latch]:
    (decoded, operands), (executed, results, _, held) = id_ex, ex_mem
    read = dict(zip(decoded.sources, operands, strict=True)) if decoded else {}
    data, address = {}, None
    if executed and executed.operation.size:
        data = dict(zip(executed.sources[1:], held[1:], strict=True))
        address = held[0] + executed.constant & MASK
    return {
        "IF/ID": Latch(if_id, {}, {}, None),
        "ID/EX": Latch(decoded, _by_name(read), {}, None),
        "EX/MEM": Latch(executed, _by_name(data), _by_name(results), address),
        "MEM/WB": Latch(mem_wb[0], {}, _by_name(mem_wb[1]), None),
    }


def forwards_of(
    id_ex: IdEx, ex_mem: ExMem, mem_wb: MemWb, fpu: FloatUnit, cycle: int
) -> tuple[tuple[str, str, str], ...]:
    """The forwards that these latches lead to in the coming `cycle`."""
    decoded, (executed, results, pending, _), (accessed, older, _) = id_ex[0], ex_mem, mem_wb
    finished, found = fpu.finished(cycle), []
    for register in dict.fromkeys(decoded.sources if decoded else ()):
        if register in results:
            found.append((register, "EX/MEM", "EX"))
        elif (register in older or register in finished) and not pending >> register & 1:
            found.append((register, "MEM/WB" if register in older else "FPU", "EX"))
    for register in executed.sources[1:] if executed and executed.operation.size else ():
        if register in older and accessed and accessed.kind is Kind.LOAD:
            found.append((register, "MEM/WB", "MEM"))
        elif register in finished and register not in fpu.finished(cycle - 1):
            found.append((register, "FPU", "MEM"))
    return tuple((f"${REGISTER_NAMES[number]}", latch, to) for number, latch, to in found)


def _by_name(values: dict[int, int]) -> dict[str, int]:
    return {f"${REGISTER_NAMES[number]}": value for number, value in values.items() if number}
