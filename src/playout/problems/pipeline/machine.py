"""The five-stage pipeline of Patterson and Hennessy, "Computer Organization and Design".

Operands are read in decode and passed through the latches, so they are up to date in execute only
after a stall or a forward. An error in the hazard logic therefore changes the program's results.
"""

from collections.abc import Callable
from typing import IO, NamedTuple, Self

from playout.errors import PlayoutError
from playout.problems.pipeline.assembler import Program, checked_program
from playout.problems.pipeline.config import MAX_CYCLES
from playout.problems.pipeline.isa import (
    GP,
    HI,
    LO,
    MASK,
    REGISTER_NAMES,
    SP,
    V0,
    Instruction,
    Kind,
    signed,
)
from playout.problems.pipeline.memory import Memory
from playout.problems.pipeline.source import error_at
from playout.problems.pipeline.system import System
from playout.runs.settings import check_argument

STAGES = ("IF", "ID", "EX", "MEM", "WB")
_NOWHERE = -1
_NO_RESULTS: dict[int, int] = {}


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
    stall: str | None  # Why decode held its instruction: "load_use" or "data".
    flush: str | None  # "branch", "jump", "exit" or "error".
    flushed: tuple[str, ...]  # The stages whose instructions were discarded.
    forwards: tuple[tuple[str, str, str], ...]  # A register, from a latch, to a stage.


class Pipeline:
    """A machine with a program loaded. docs/pipeline.md gives the timing rules."""

    def __init__(
        self,
        program: Program,
        *,
        forwarding: bool = True,
        start: int | str | None = None,
        input: str | bytes | IO[str] | IO[bytes] = "",
        echo: Callable[[bytes], object] | None = None,
    ) -> None:
        self.program, self.forwarding = checked_program(program), bool(forwarding)
        self._text = {instruction.address: instruction for instruction in program.instructions}
        self.pc = program.entry if start is None else self._address_of(start)
        self.memory = Memory()
        for address, data in program.data:
            self.memory.write(address, data)
        self.system = System(self.memory, program.heap, input, echo)
        self.cycles = self.instructions = 0
        self.stalls = {"load_use": 0, "data": 0}
        self.flushes = {"branch": 0, "jump": 0}
        # The register file.
        self._file = dict.fromkeys(range(34), 0) | {GP: 0x10008000, SP: 0x7FFFEFFC}
        self._if_id: Instruction | None = None
        self._id_ex: tuple[Instruction | None, tuple[int, ...]] = None, ()
        self._ex_mem: tuple[Instruction | None, dict[int, int], int, int, int]
        self._ex_mem = None, _NO_RESULTS, 0, 0, 0
        self._mem_wb: tuple[Instruction | None, dict[int, int], int] = None, _NO_RESULTS, 0
        self._fault: PlayoutError | None = None
        self._last_flush: tuple[int, str, int] = 0, "", 0  # Its cycle, cause and depth.
        self._returned = False

    @property
    def registers(self) -> list[int]:
        """The 32 registers as signed integers, as far as they are written back."""
        return [self._file[number] for number in range(32)]

    @property
    def hi(self) -> int:
        return self._file[HI]

    @property
    def lo(self) -> int:
        return self._file[LO]

    @property
    def output(self) -> str:
        return self.system.output.decode(errors="replace")

    @property
    def exit_code(self) -> int:
        return self.system.exit_code or 0

    @property
    def cpi(self) -> float | None:
        return self.cycles / self.instructions if self.instructions else None

    @property
    def done(self) -> bool:
        busy = self._if_id or self._id_ex[0] or self._ex_mem[0] or self._mem_wb[0]
        return not busy and self.pc not in self._text

    @property
    def stop_reason(self) -> str | None:
        if not self.done:
            return None
        if self._fault:
            return "error"
        if self.system.exit_code is not None:
            return "exit"
        return "return" if self._returned else "end"

    @property
    def latches(self) -> dict[str, Latch]:
        """The four latches, as they stand between two cycles."""
        (decoded, operands), (executed, results, _, address, data) = self._id_ex, self._ex_mem
        read = dict(zip(decoded.sources, operands, strict=True)) if decoded else {}
        kind = executed and executed.kind
        stored = {executed.sources[1]: data} if executed and kind is Kind.STORE else {}
        accessed = address if kind in (Kind.LOAD, Kind.STORE) else None
        return {
            "IF/ID": Latch(self._if_id, {}, {}, None),
            "ID/EX": Latch(decoded, _by_name(read), {}, None),
            "EX/MEM": Latch(executed, _by_name(stored), _by_name(results), accessed),
            "MEM/WB": Latch(self._mem_wb[0], {}, _by_name(self._mem_wb[1]), None),
        }

    def step(self) -> Cycle:
        """Run one cycle. An error is raised once the instructions before it have completed."""
        if self.done:
            raise self._fault or PlayoutError("The program has ended. Check `done` before a step.")
        cycle = self.trace_cycle()
        if self._fault and self.done:
            raise self._fault
        return cycle

    def trace_cycle(self) -> Cycle:
        """As `step`, but an error in the program is kept for `run` to raise."""
        held = (self._if_id, self._id_ex[0], self._ex_mem[0], self._mem_wb[0])
        stages = dict(zip(STAGES, (self._text.get(self.pc), *held), strict=True))
        stalls, forwards = dict(self.stalls), self._forwards()
        self.advance(self.cycles + 1)
        stall = next((cause for cause in stalls if self.stalls[cause] > stalls[cause]), None)
        _, flush, depth = self._last_flush if self._last_flush[0] == self.cycles else (0, None, 0)
        return Cycle(self.cycles, stages, stall, flush, STAGES[:depth], forwards)

    def run(self, max_cycles: int = MAX_CYCLES) -> Self:
        """Run to the end. It is an error to need more than `max_cycles` in all."""
        self.advance(check_argument("max_cycles", max_cycles, int, 1, 2**63 - 1))
        if self._fault:
            raise self._fault
        if not self.done:
            oldest = self._mem_wb[0] or self._ex_mem[0] or self._id_ex[0] or self._if_id
            raise error_at(
                self.program.name,
                (oldest or self._text[self.pc]).line,
                f"Still running at the limit of {self.cycles:,} cycles. "
                "If the loop does end, raise --max-cycles.",
            )
        return self

    def advance(self, limit: int) -> None:
        """Run until `limit` cycles have passed in all, or the program ends."""
        # One loop over local variables, which spares five calls and many lookups a cycle. The
        # stages go from last to first, so that each reads its latch before that is overwritten.
        # A latch's `pending` is a mask of the registers that its instruction is yet to write.
        file, text, memory, forwarding = self._file, self._text, self.memory, self.forwarding
        alu, hi_lo, load, store, branch, jump, jump_register, _ = Kind
        pc, cycles, completed, fetched = self.pc, self.cycles, self.instructions, self._if_id
        decoded, operands = self._id_ex
        executed, results, pending, address, data = self._ex_mem
        accessed, older_results, older_pending = self._mem_wb
        while cycles < limit and (accessed or executed or decoded or fetched or pc in text):
            cycles += 1

            # Write-back comes first, so that decode reads what is written in the same cycle.
            if accessed:
                file.update(older_results)
                completed += 1

            # Forwarding to execute. EX/MEM is newer than MEM/WB. A load there has no result yet.
            if decoded and forwarding and decoded.reads & (pending | older_pending):
                bypass = older_results | results
                if decoded.immediate:
                    operands = bypass.get(decoded.sources[0], operands[0]), 0
                else:
                    operands = tuple(map(bypass.get, decoded.sources, operands))

            # Memory.
            if executed:
                try:
                    if executed.kind is load:
                        operation = executed.operation
                        data = memory.load(operation.name, operation.size, address)
                        results = {executed.destination: data} if pending else _NO_RESULTS
                    elif executed.kind is store:
                        if forwarding:
                            data = older_results.get(executed.sources[1], data)
                        memory.store(executed.operation.size, address, data)
                except PlayoutError as error:
                    pc = self._fail(executed, error, cycles, 4)
                    executed, decoded, fetched, results, pending = None, None, None, _NO_RESULTS, 0
            accessed, older_results, older_pending = executed, results, pending

            # Execute.
            executed, results, pending, target = decoded, _NO_RESULTS, 0, None
            if executed:
                kind, pending = executed.kind, executed.writes
                try:
                    if kind is alu:
                        if executed.immediate:
                            data = executed.compute(operands[0], executed.constant)
                        else:
                            data = executed.compute(*operands)
                        if pending:
                            results = {executed.destination: data}
                    elif kind is load:
                        address = operands[0] + executed.constant & MASK
                    elif kind is store:
                        address, data = operands[0] + executed.constant & MASK, operands[1]
                    elif kind is hi_lo:
                        data = executed.compute(*operands)
                        results = {HI: signed(data >> 32), LO: signed(data)}
                        if executed.destination:
                            results[executed.destination] = results[LO]
                    elif kind is Kind.SYSCALL:
                        if (answer := self.system.call(*operands)) is not None:
                            results, pending = {V0: answer}, 1 << V0
                        elif self.system.exit_code is not None:
                            target = self._flush(_NOWHERE, cycles, "exit", 2)
                    else:
                        if pending:
                            results = {executed.destination: executed.address + 4}
                        if kind is branch:
                            if executed.compute(*operands):
                                target = self._flush(executed.target, cycles, "branch", 2)
                        elif kind is jump_register:
                            target = self._checked_target(executed, operands[0] & MASK)
                            self._flush(target, cycles, "jump", 2)
                except PlayoutError as error:
                    target = self._fail(executed, error, cycles, 3)
                    executed, results, pending = None, _NO_RESULTS, 0
                if target is not None:
                    pc, decoded, fetched = target, None, None
                    continue

            # Decode, with hazard detection. A stall sends a bubble on, and holds fetch as well.
            decoded = fetched
            if decoded:
                if forwarding:
                    if decoded.urgent & pending and executed and executed.kind is load:
                        self.stalls["load_use"] += 1
                        decoded = None
                        continue
                elif decoded.reads & (pending | older_pending):
                    writer = executed if decoded.reads & pending else accessed
                    self.stalls["load_use" if writer and writer.kind is load else "data"] += 1
                    decoded = None
                    continue
                operands = decoded.read(file)
                if decoded.kind is jump:
                    pc, fetched = self._flush(decoded.target, cycles, "jump", 1), None
                    continue

            # Fetch, which predicts that no branch is taken.
            if fetched := text.get(pc):
                pc += 4

        self.pc, self.cycles, self.instructions, self._if_id = pc, cycles, completed, fetched
        self._id_ex = decoded, operands
        self._ex_mem = executed, results, pending, address, data
        self._mem_wb = accessed, older_results, older_pending

    def _flush(self, target: int, cycle: int, cause: str, depth: int) -> int:
        self._last_flush = cycle, cause, depth
        if target in self._text:  # Slots that are lost after the last instruction cost nothing.
            self.flushes[cause] += depth
        return target

    def _fail(self, instruction: Instruction, error: PlayoutError, cycle: int, depth: int) -> int:
        """Take a precise exception: older instructions complete, and the rest are flushed."""
        self._fault = error_at(self.program.name, instruction.line, error)
        return self._flush(_NOWHERE, cycle, "error", depth)

    def _checked_target(self, instruction: Instruction, target: int) -> int:
        if target in self._text or target == self.program.instructions[-1].address + 4:
            return target
        if target == 0 and instruction.operation.name == "jr":  # $ra starts at 0.
            self._returned = True
            return _NOWHERE
        raise PlayoutError(
            f"The jump goes to {target:#010x}, where there is no instruction. "
            "Was the register overwritten?"
        )

    def _forwards(self) -> tuple[tuple[str, str, str], ...]:
        """The forwards of the coming cycle."""
        decoded, (executed, results, pending, _, _) = self._id_ex[0], self._ex_mem
        older, found = self._mem_wb[1], []
        for register in dict.fromkeys(decoded.sources if decoded else ()):
            if register in results:
                found.append((register, "EX/MEM", "EX"))
            elif register in older and not pending >> register & 1:
                found.append((register, "MEM/WB", "EX"))
        loaded = self._mem_wb[0] and self._mem_wb[0].kind is Kind.LOAD
        if loaded and executed and executed.kind is Kind.STORE and executed.sources[1] in older:
            found.append((executed.sources[1], "MEM/WB", "MEM"))
        return tuple((f"${REGISTER_NAMES[number]}", latch, to) for number, latch, to in found)

    def _address_of(self, start: int | str) -> int:
        if isinstance(start, str):
            start = self.program.labels.address(start)
        address = check_argument("start", start, int, 0, MASK)
        if address not in self._text:
            raise PlayoutError(
                f"There is no instruction at {address:#010x} to start from. "
                f"They lie at multiples of 4, from {min(self._text):#010x} to "
                f"{max(self._text):#010x}."
            )
        return address


def _by_name(values: dict[int, int]) -> dict[str, int]:
    return {f"${REGISTER_NAMES[number]}": value for number, value in values.items() if number}
