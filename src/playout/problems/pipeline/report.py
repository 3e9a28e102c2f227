"""Runs and schedules, as text for the terminal."""

from pathlib import Path

import numpy as np

from playout.problems.pipeline.floating import from_words
from playout.problems.pipeline.machine import Pipeline
from playout.problems.pipeline.operation import F0, MASK, REGISTER_NAMES
from playout.problems.pipeline.scheduling import Schedule

_MAX_ROWS = 40


def summary(machine: Pipeline) -> list[str]:
    stalls, flushes = machine.stalls, machine.flushes
    cpi = "" if machine.cpi is None else f", CPI {machine.cpi:.2f}"
    floating = f", {stalls['float']:,} for floating point" if "float" in stalls else ""
    lines = [
        f"{_count(machine.instructions, 'instruction')} in {_count(machine.cycles, 'cycle')}{cpi}, "
        f"with{'' if machine.forwarding else 'out'} forwarding.",
        f"Stalls: {stalls['load_use']:,} for a load, {stalls['data']:,} for other data{floating}. "
        f"Flushed slots: {flushes['branch']:,} by branches, {flushes['jump']:,} by jumps.",
    ]
    return lines + [f"The exit code was {machine.exit_code}."] * bool(machine.exit_code)


def registers_text(machine: Pipeline) -> str:
    values = [*machine.registers, machine.hi, machine.lo]
    cells = [
        f"${name:2} = {value & MASK:#010x} {value:<11}"
        for name, value in zip(REGISTER_NAMES[:F0], values, strict=True)
        if value
    ]
    rows = -(-len(cells) // 2)
    lines = ["  ".join(cells[row::rows]).rstrip() for row in range(rows)]
    return "\n".join([*lines, *_float_lines(machine.float_registers), "The other registers are 0."])


def _float_lines(words: list[int]) -> list[str]:
    """A register does not record its format, so each is shown both ways."""
    lines = []
    for number, word in enumerate(words):
        pair = words[number : number + 2] if number % 2 == 0 else [word]
        if any(pair):
            single = f"single {np.float32(from_words('s', pair))!s:<15}"
            double = f" double {from_words('d', pair)!r}" if any(pair[1:]) else ""
            lines.append(f"$f{number:<2} = {word & MASK:#010x} {single}{double}".rstrip())
    return lines


def schedule_text(done: Schedule) -> str:
    """A row for each block that any method changes, and one for the whole run."""
    changed = [block for block in done.blocks if len({*block.cycles.values()} - {None}) > 1]
    rows = [["cycles", "instructions", "as written", "list", "swarm", "optimum"]]
    named = []
    for block in changed:
        where = "lines" if block.file == done.run.program.name else Path(block.file).name
        named.append(
            (f"{where} {block.first_line}-{block.last_line}", block.instructions, block.cycles)
        )
    named[_MAX_ROWS:] = [("whole run", done.run.instructions, done.cycles)]
    for name, size, cycles in named:
        counts = ("unknown" if count is None else f"{count:,}" for count in cycles.values())
        rows.append([name, f"{size:,}", *counts])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]
    if len(changed) > _MAX_ROWS:
        lines.insert(-1, f"and {len(changed) - _MAX_ROWS:,} more blocks, which --json lists")
    saved = (done.cycles["as_written"] or 0) - done.run.cycles
    outcome = f"The new order saves {_count(saved, 'cycle')}, and gives the same results."
    return "\n".join([*lines, "", outcome if saved else "No order that was found is faster."])


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
