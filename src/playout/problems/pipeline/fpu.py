"""The floating-point unit: the operations that spend more than one cycle in execute."""

from typing import NamedTuple

from playout.problems.pipeline.isa import Instruction


class InFlight(NamedTuple):
    """An operation whose result is not written back yet."""

    due: int  # The cycle after its last in execute. It writes back in the one after that.
    instruction: Instruction
    results: dict[int, int]


class FloatUnit(list[InFlight]):
    """The operations in flight, oldest first. They may finish out of order."""

    def finished(self, cycle: int) -> dict[int, int]:
        """The results that can be forwarded in this cycle."""
        return {
            r: value for due, _, results in self if due <= cycle for r, value in results.items()
        }

    def write_back(self, cycle: int, registers: dict[int, int]) -> None:
        for operation in [operation for operation in self if operation.due < cycle]:
            registers.update(operation.results)
            self.remove(operation)

    def delays(self, decoded: Instruction, cycle: int, forwarding: bool) -> bool:
        """Whether an instruction that is in decode in this cycle has to stay there."""
        for due, older, _ in self:
            early = due - (cycle + 1)  # By how many cycles it would enter execute too soon.
            if early > 0 and (decoded.claims & older.claims or decoded.urgent & older.writes):
                return True
            if decoded.reads & older.writes and early > (1 if forwarding else -2):
                return True
        return False
