"""The five-stage pipeline of Patterson and Hennessy, "Computer Organization and Design".

Operands are read in decode and passed through the latches, so they are up to date in execute only
after a stall or a forward. An error in the hazard logic therefore changes the program's results.
"""

from collections.abc import Callable
from typing import IO, Self

from playout.errors import PlayoutError
from playout.problems.pipeline.config import MAX_CYCLES
from playout.problems.pipeline.fpu import FloatUnit, InFlight
from playout.problems.pipeline.isa import Instruction, mask_of
from playout.problems.pipeline.memory import Memory
from playout.problems.pipeline.operation import (
    F0,
    GP,
    HI,
    LO,
    MASK,
    REGISTER_NAMES,
    SP,
    Kind,
    halves,
)
from playout.problems.pipeline.program import Program, checked_program
from playout.problems.pipeline.snapshots import (
    STAGES,
    Cycle,
    ExMem,
    IdEx,
    Latch,
    MemWb,
    forwards_of,
    latches_of,
)
from playout.problems.pipeline.system import System
from playout.runs.settings import check_argument

_NOWHERE = -1
_NO_RESULTS: dict[int, int] = {}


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
        self.memory = Memory(program.instructions[0].address, program.code)
        for address, data in program.data:
            self.memory.write(address, data)
        self.system = System(self.memory, program.heap, input, echo)
        self.cycles = self.instructions = 0
        self.stalls = {"load_use": 0, "data": 0}
        if any(each.operation.latency > 1 for each in program.instructions):
            self.stalls["float"] = 0
        self.flushes = {"branch": 0, "jump": 0}
        self._file = dict.fromkeys(range(len(REGISTER_NAMES)), 0)  # The register file.
        self._file |= {GP: 0x10008000, SP: 0x7FFFEFFC}
        self._if_id: Instruction | None = None
        self._id_ex: IdEx = None, ()
        self._ex_mem: ExMem = None, _NO_RESULTS, 0, ()
        self._mem_wb: MemWb = None, _NO_RESULTS, 0
        self._fpu = FloatUnit()
        self._zero_divisor: Instruction | None = None  # The first `div` that had one.
        self._fault: PlayoutError | None = None
        self._last_flush: tuple[int, str, int] = 0, "", 0  # Its cycle, cause and depth.
        self._returned = False

    @property
    def registers(self) -> list[int]:
        """The 32 registers as signed integers, as far as they are written back."""
        return [self._file[number] for number in range(32)]

    @property
    def float_registers(self) -> list[int]:
        """The bits of `$f0` to `$f31` as signed integers, as far as they are written back."""
        return [self._file[F0 + number] for number in range(32)]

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
    def warnings(self) -> list[str]:
        """What did not stop the program, but may have spoilt its results."""
        found = [self.system.warning] if self.system.warning else []
        if self._zero_divisor:
            cause = (
                "Division by zero. As in SPIM, it does not trap, and leaves HI and LO unchanged."
            )
            found.append(f"{self._zero_divisor.place}: {cause}")
        code, instructions = self.program.code, self.program.instructions
        now, data = self.memory.read(instructions[0].address, len(code)), dict(self.program.data)
        for at, each in zip(range(0, len(code), 4), instructions, strict=False):
            if now[at : at + 4] != code[at : at + 4] and each.address not in data:
                cause = "A store wrote over this instruction, which does not change what is run."
                return [*found, f"{each.place}: {cause}"]
        return found

    @property
    def done(self) -> bool:
        return self._oldest() is None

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
        return latches_of(self._if_id, self._id_ex, self._ex_mem, self._mem_wb)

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
        stalls = dict(self.stalls)
        forwards = forwards_of(self._id_ex, self._ex_mem, self._mem_wb, self._fpu, self.cycles + 1)
        self.advance(self.cycles + 1)
        stall = next((cause for cause in stalls if self.stalls[cause] > stalls[cause]), None)
        _, flush, depth = self._last_flush if self._last_flush[0] == self.cycles else (0, None, 0)
        return Cycle(self.cycles, stages, stall, flush, STAGES[:depth], forwards)

    def run(self, max_cycles: int = MAX_CYCLES) -> Self:
        """Run to the end. It is an error to need more than `max_cycles` in all."""
        self.advance(check_argument("max_cycles", max_cycles, int, 1, 2**63 - 1))
        if self._fault:
            raise self._fault
        if oldest := self._oldest():
            raise oldest.place.error(
                f"Still running at the limit of {self.cycles:,} cycles. "
                "If the loop does end, raise --max-cycles.",
            )
        return self

    def advance(self, limit: int) -> None:
        """Run until `limit` cycles have passed in all, or the program ends."""
        # One loop over local variables, which spares five calls and many lookups a cycle. The
        # stages go from last to first, so that each reads its latch before that is overwritten.
        file, text, memory, forwarding = self._file, self._text, self.memory, self.forwarding
        alu, hi_lo, load, store, branch, jump, jump_register, syscall, floating = Kind
        pc, cycles, completed, fetched = self.pc, self.cycles, self.instructions, self._if_id
        decoded, operands = self._id_ex
        executed, results, pending, held = self._ex_mem
        accessed, older_results, older_pending = self._mem_wb
        fpu = self._fpu
        while cycles < limit and (accessed or executed or decoded or fetched or pc in text or fpu):
            cycles += 1

            # Write-back comes first, so that decode reads what is written in the same cycle.
            if accessed:
                file.update(older_results)
                completed += 1
            if fpu:  # Its results are forwarded as those in MEM/WB are.
                finished = fpu.finished(cycles)
                older_results = finished | older_results
                older_pending |= mask_of(finished)
                fpu.write_back(cycles, file)
                if not (accessed or executed or decoded or fetched or pc in text):
                    self.stalls["float"] += 1

            # Forwarding to execute. EX/MEM is newer than MEM/WB. A load there has no result yet.
            if decoded and forwarding and decoded.reads & (pending | older_pending):
                bypass = older_results | results
                if decoded.immediate:
                    operands = bypass.get(decoded.sources[0], operands[0]), 0
                else:
                    operands = tuple(map(bypass.get, decoded.sources, operands))

            # Memory. A store's data may be forwarded as late as this.
            if held and executed:
                address = held[0] + executed.constant & MASK
                if forwarding and executed.reads & older_pending:
                    held = tuple(map(older_results.get, executed.sources, held))
                try:
                    data = executed.compute(memory, address, *held[1:])
                    if pending and executed.operation.size == 8:
                        results = dict(zip(executed.destinations, halves(data), strict=True))
                    elif pending:
                        results = {executed.destination: data}
                except PlayoutError as error:
                    pc = self._fail(executed, error, cycles, 4)
                    executed, decoded, fetched, results, pending = None, None, None, _NO_RESULTS, 0
            accessed, older_results, older_pending = executed, results, pending

            # Execute.
            executed, results, pending, held, target = decoded, _NO_RESULTS, 0, (), None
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
                    elif kind is load or kind is store:
                        held = operands
                    elif kind is hi_lo:
                        results = self._multiply_or_divide(executed, operands)
                    elif kind is floating:
                        words = executed.compute(*operands)
                        results = dict(zip(executed.destinations, words, strict=True))
                        if (latency := executed.operation.latency) > 1:
                            fpu.append(InFlight(cycles + latency, executed, results))
                            results, pending = _NO_RESULTS, 0
                    elif kind is syscall:
                        results = self.system.call(*operands)
                        pending = mask_of(results)
                        if self.system.exit_code is not None:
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
                if fpu and fpu.delays(decoded, cycles, forwarding):
                    self.stalls["float"] += 1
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
        self._ex_mem = executed, results, pending, held
        self._mem_wb = accessed, older_results, older_pending

    def _oldest(self) -> Instruction | None:
        """The oldest instruction that is in the five stages, or else in the floating-point unit."""
        staged = self._mem_wb[0] or self._ex_mem[0] or self._id_ex[0] or self._if_id
        return (
            staged or self._text.get(self.pc) or (self._fpu[0].instruction if self._fpu else None)
        )

    def _multiply_or_divide(
        self, instruction: Instruction, operands: tuple[int, ...]
    ) -> dict[int, int]:
        try:
            low, high = halves(instruction.compute(*operands))
        except ZeroDivisionError:
            self._zero_divisor = self._zero_divisor or instruction
            return _NO_RESULTS
        results = {HI: high, LO: low}
        return results | {instruction.destination: low} if instruction.destination else results

    def _flush(self, target: int, cycle: int, cause: str, depth: int) -> int:
        self._last_flush = cycle, cause, depth
        if target in self._text:  # Slots that are lost after the last instruction cost nothing.
            self.flushes[cause] += depth
        return target

    def _fail(self, instruction: Instruction, error: PlayoutError, cycle: int, depth: int) -> int:
        """Take a precise exception: older instructions complete, and the rest are flushed."""
        self._fault = instruction.place.error(error)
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
