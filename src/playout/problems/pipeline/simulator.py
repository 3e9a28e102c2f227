"""The scheduling of one basic block, as a batched `Simulator` for the planners."""

from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from playout.errors import PlayoutError
from playout.planning.contract import Outcome
from playout.problems.pipeline.blocks import Block, basic_blocks, dependences
from playout.problems.pipeline.hazards import FPU_BUSY, UNUSED, hazard_table
from playout.problems.pipeline.program import Program, checked_program
from playout.runs.settings import check_argument


class BlockSimulator:
    """Action i issues the block's i-th instruction, and the reward is minus the stalls it adds.

    A state is a row of uint64. The first is a mask of the instructions issued. The others hold a
    byte for each hazard that can occur in the block, with the cycles for which it still lasts. The
    block starts in an empty pipeline, and its last reward includes the wait for the floating-point
    unit to finish. An observation is `[2, size]`: whether each instruction is issued, and its
    stalls if it were next.
    """

    def __init__(self, block: Block, forwarding: bool = True) -> None:
        self.block, self.size = block, len(block)
        self.action_space: spaces.Space[np.int64] = spaces.Discrete(self.size)
        self.needs = np.array(dependences(block), np.uint64)
        self.bits = np.uint64(1) << np.arange(self.size, dtype=np.uint64)
        self._everything = np.bitwise_or.reduce(self.bits)
        self.lengths = np.array([len(unit.instructions) for unit in block])
        self.max_stall = 1 + max(each.operation.latency for u in block for each in u.instructions)
        self._hazards = hazard_table(block, forwarding)
        alone, self.own_stalls = self.issue(self.starts(self.size), np.arange(self.size))
        # `own_stalls` are those inside a pseudo-instruction, which no order avoids.
        self.own_drains = self.drain(alone)

    @classmethod
    def of(cls, program: Program, block: int = 0, forwarding: bool = True) -> "BlockSimulator":
        """For one of a program's basic blocks, counted from 0."""
        blocks = basic_blocks(checked_program(program))
        if not blocks:
            raise PlayoutError(f"{program.name} has no instruction that could be moved.")
        return cls(blocks[check_argument("block", block, int, 0, len(blocks) - 1)], forwarding)

    def __deepcopy__(self, _memo: object) -> "BlockSimulator":
        return self  # It never changes, so a snapshot of the environment need not copy it.

    def reset(self, seed: int = 0) -> Outcome:
        return self._outcome(self.starts(1), np.zeros(1))

    def step(self, states: np.ndarray, actions: np.ndarray) -> Outcome:
        actions = np.asarray(actions)
        if actions.dtype.kind not in "iu" or ((actions < 0) | (actions >= self.size)).any():
            raise PlayoutError(f"An action is a whole number from 0 to {self.size - 1}.")
        needs = self.needs[actions]
        if (states[:, 0] & (needs | self.bits[actions]) != needs).any():
            raise PlayoutError("That instruction is not ready. Keep to the action mask.")
        states, stalls = self.issue(states, actions)
        return self._outcome(states, (-stalls).astype(np.float64))

    def cycles(self, order: Sequence[int]) -> int:
        """From the block's first fetch to its last write-back, in this order."""
        now, stalls = self.reset(), 0.0
        for action in order:
            now = self.step(now.states, np.array([action]))
            stalls -= now.rewards[0]
        if not now.terminated[0]:
            raise PlayoutError(f"An order must have each of the {self.size} instructions once.")
        return int(self.lengths.sum() + 4 + stalls)

    def ready(self, states: np.ndarray) -> np.ndarray:
        """bool `[N, size]`."""
        return states[:, :1] & (self.needs | self.bits) == self.needs

    def starts(self, count: int) -> np.ndarray:
        """So many copies of the first state."""
        return np.zeros((count, 1 + self._hazards.causes.shape[-1] // 8), np.uint64)

    def issue(self, states: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The new states and the stalls, with no checks and no `drain`."""
        states, rows = states.copy(), np.arange(len(actions))
        states[:, 0] |= self.bits[actions]
        waits, total = _waits(states), np.zeros(len(actions), np.int64)
        for k, (columns, slacks, causes) in enumerate(zip(*self._hazards, strict=True)):
            needed = waits[rows, columns[:, actions]] - slacks[:, actions]
            stalls = needed.max(axis=0, initial=0)
            elapsed = stalls + (k < self.lengths[actions])
            np.maximum(waits - elapsed[:, None], causes[actions], out=waits)
            total += stalls
        return states, total

    def drain(self, states: np.ndarray) -> np.ndarray:
        """The cycles that the floating-point unit would add if the block ended here."""
        return _waits(states)[:, FPU_BUSY].astype(np.int64)

    def forget(self, states: np.ndarray) -> None:
        """Clear the hazards that nothing still to come waits for, so that more states are equal."""
        columns, slacks, causes = self._hazards
        readers = np.zeros(causes.shape[-1], np.uint64)
        used = slacks < UNUSED
        np.bitwise_or.at(readers, columns[used], np.broadcast_to(self.bits, used.shape)[used])
        wanted = ~states[:, :1] & readers > 0
        wanted[:, FPU_BUSY] = True
        waits = _waits(states)
        waits *= wanted

    def _outcome(self, states: np.ndarray, rewards: np.ndarray) -> Outcome:
        masks, waits, stalls = self.ready(states), _waits(states), np.int8(0)
        for columns, slacks in zip(self._hazards.columns[0], self._hazards.slacks[0], strict=True):
            stalls = np.maximum(stalls, waits[:, columns] - slacks)
        issued = states[:, :1] & self.bits > 0
        observations = np.stack([issued, stalls * masks], axis=1, dtype=np.float32)
        ended = states[:, 0] == self._everything
        return Outcome(
            states, observations, rewards - ended * self.drain(states), ended, masks=masks
        )


def _waits(states: np.ndarray) -> np.ndarray:
    """A view of the hazards' bytes."""
    return states.view(np.int8)[:, 8:]
