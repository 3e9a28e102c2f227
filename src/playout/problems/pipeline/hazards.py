"""The pipeline's timing rules as tables, from which a block's stalls follow without running it.

An instruction causes hazards, each of which lasts some cycles, and waits for hazards. It may go on
when one has no more than its `slack` left.
"""

from typing import NamedTuple

import numpy as np

from playout.problems.pipeline.blocks import Block
from playout.problems.pipeline.isa import Instruction
from playout.problems.pipeline.operation import Kind

FPU_BUSY = 0
"""The column of the hazard that lasts until the floating-point unit is empty."""
UNUSED = 100
"""The slack that pads a table. It is longer than any hazard."""

_Hazard = tuple[str, int]  # "result" or "claim" and a register, or `_BUSY`.
_BUSY = ("busy", 0)


class HazardTable(NamedTuple):
    """For the k-th machine instruction of each unit. Each hazard has a column."""

    columns: np.ndarray  # `[k, slot, unit]`: the hazards that it waits for.
    slacks: np.ndarray  # `[k, slot, unit]`
    causes: np.ndarray  # `[k, unit, column]`: the stalls that each hazard would cause next.


def hazard_table(block: Block, forwarding: bool) -> HazardTable:
    places = [
        (k, u, each) for u, unit in enumerate(block) for k, each in enumerate(unit.instructions)
    ]
    waits = [_waits_for(each, forwarding) for _, _, each in places]
    causes = [_causes(each, forwarding) for _, _, each in places]
    possible = set().union(*waits) & set().union(*causes)
    column_of = {
        hazard: column for column, hazard in enumerate([_BUSY, *sorted(possible - {_BUSY})])
    }
    waits = [{hazard: own[hazard] for hazard in own if hazard in possible} for own in waits]
    shape = (1 + max(k for k, _, _ in places), max(1, *map(len, waits)), len(block))
    table = HazardTable(
        np.zeros(shape, np.intp),
        np.full(shape, UNUSED, np.int8),
        np.zeros((shape[0], len(block), len(column_of) + 7 & ~7), np.int8),
    )
    for (k, unit, _), own_waits, own_causes in zip(places, waits, causes, strict=True):
        for slot, (hazard, slack) in enumerate(own_waits.items()):
            table.columns[k, slot, unit], table.slacks[k, slot, unit] = column_of[hazard], slack
        for hazard in own_causes.keys() & column_of.keys():
            table.causes[k, unit, column_of[hazard]] = own_causes[hazard]
    return table


def _waits_for(instruction: Instruction, forwarding: bool) -> dict[_Hazard, int]:
    late = instruction.reads & ~instruction.urgent if forwarding else 0
    waits = {("result", register): late >> register & 1 for register in _bits(instruction.reads)}
    if instruction.kind is Kind.SYSCALL:
        return waits | {_BUSY: 0}
    return waits | {("claim", register): 0 for register in _bits(instruction.claims)}


def _causes(instruction: Instruction, forwarding: bool) -> dict[_Hazard, int]:
    extra = instruction.operation.latency - 1
    stalls = extra + (instruction.kind is Kind.LOAD if forwarding else 2)
    causes = {("result", register): stalls for register in _bits(instruction.writes) if stalls}
    if extra:
        causes |= {("claim", register): extra for register in _bits(instruction.claims)}
        causes[_BUSY] = extra
    return causes


def _bits(mask: int) -> list[int]:
    return [bit for bit in range(mask.bit_length()) if mask >> bit & 1]
