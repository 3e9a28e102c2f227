"""The instruction-by-cycle chart: recording some cycles of a run, and showing them as text."""

import dataclasses
import itertools
from pathlib import Path

from playout.problems.pipeline.floating import DIVIDE_CYCLES
from playout.problems.pipeline.isa import Instruction
from playout.problems.pipeline.machine import Pipeline
from playout.problems.pipeline.operation import REGISTER_NAMES
from playout.problems.pipeline.snapshots import STAGES, Cycle

MAX_CHART = 200
HELD, FLUSHED = "--", "xx"


@dataclasses.dataclass
class Row:
    """One fetch of an instruction. `cells` has a stage, `HELD` or `FLUSHED` for each cycle."""

    instruction: Instruction
    cells: dict[int, str] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass
class Chart:
    """Cycles `first` to `last`. A forward is (from row, to row, the cycle in which it is used)."""

    rows: list[Row] = dataclasses.field(default_factory=list)
    forwards: list[tuple[int, int, int]] = dataclasses.field(default_factory=list)
    first: int = 1
    last: int = 0
    file: str = ""  # The main file. The lines of any other are shown with its name.
    _float_writers: dict[str, int] = dataclasses.field(default_factory=dict)  # Rows by register.

    def record(self, machine: Pipeline, first: int, last: int) -> None:
        """Run the machine up to cycle `last`. Rows that end before `first` are not kept."""
        self.first, self.file = first, machine.program.name
        # Earlier cycles say what is held, flushed or in the floating-point unit in the first.
        machine.advance(first - DIVIDE_CYCLES - 3 if first <= last else last)
        places: dict[str, int] = {}
        held: tuple[str, ...] = ()
        while not machine.done and machine.cycles < last:
            cycle = machine.trace_cycle()
            self._add(cycle, places, held)
            held = STAGES[:2] if cycle.stall else ()
            for stage in cycle.flushed:
                if stage in places:
                    self.rows[places.pop(stage)].cells[cycle.number + 1] = FLUSHED
            moves = [(a, b) for a, b in itertools.pairwise(STAGES) if a not in held]
            moves += zip(held, held, strict=True)
            places = {after: places[before] for before, after in moves if before in places}
        kept = [index for index, row in enumerate(self.rows) if max(row.cells) >= first]
        self.rows = [self.rows[index] for index in kept]
        self.forwards = [(kept.index(a), kept.index(b), cycle) for a, b, cycle in self.forwards]

    def _add(self, cycle: Cycle, places: dict[str, int], held: tuple[str, ...]) -> None:
        self.last = cycle.number
        for stage, instruction in reversed(cycle.stages.items()):
            if instruction:
                if stage not in places:
                    places[stage] = len(self.rows)
                    self.rows.append(Row(instruction))
                cells = self.rows[places[stage]].cells
                cells.setdefault(cycle.number, HELD if stage in held else stage)
        for register, latch, stage in cycle.forwards if cycle.number >= self.first else ():
            source = (
                self._float_writers[register] if latch == "FPU" else places[latch.partition("/")[2]]
            )
            self.forwards.append((source, places[stage], cycle.number))
        executed = cycle.stages["EX"]
        if executed and executed.operation.latency > 1 and "EX" not in cycle.flushed:
            stages = ["EX"] * executed.operation.latency + ["MEM", "WB"]
            self.rows[places["EX"]].cells.update(enumerate(stages, cycle.number))
            for number in executed.destinations:
                self._float_writers[f"${REGISTER_NAMES[number]}"] = places["EX"]

    def labels(self, width: int) -> list[str]:
        """Each row's line and text, of which `width` characters are kept."""
        lines = [
            f"{Path(each.file).name[:16]}:" * (each.file != self.file) + str(each.line)
            for each in (row.instruction for row in self.rows)
        ]
        margin = max([4, *map(len, lines)])
        pairs = zip(lines, self.rows, strict=True)
        return [f"{line:>{margin}}  {row.instruction.text[:width]}" for line, row in pairs]

    def text(self, width: int) -> str:
        """In as many pages as it takes to keep within `width` columns."""
        labels = self.labels(28)
        margin = max(len("line  cycle"), *map(len, labels)) + 1
        across, lines = max((width - margin) // 3, 5), []
        for start in range(self.first, self.last + 1, across):
            cycles = range(start, min(start + across, self.last + 1))
            heading = f"cycle {start:,}:" if cycles[-1] > 99 else "cycle"
            numbers = (f"{n % 100:02}" if n > 99 else f"{n:>2}" for n in cycles)
            lines.append(f"line{heading:>{margin - 5}}  {' '.join(numbers)}")
            for label, row in zip(labels, self.rows, strict=True):
                cells = " ".join(f"{row.cells.get(number, ''):2.2}" for number in cycles)
                if cells.strip():
                    lines.append(f"{label:{margin}} {cells}".rstrip())
            lines.append("")
        used = {row.cells.get(n) for row in self.rows for n in range(self.first, self.last + 1)}
        keys = {HELD: "is held by a stall.", FLUSHED: "is flushed."}
        lines.append(" ".join(f"{cell} {keys[cell]}" for cell in keys if cell in used))
        return "\n".join(lines).rstrip()
