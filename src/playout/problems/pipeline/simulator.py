"""The scheduling of one basic block, as a batched `Simulator` for the planners."""

from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from playout.errors import PlayoutError
from playout.planning.contract import Outcome
from playout.problems.pipeline.assembler import Program, checked_program
from playout.problems.pipeline.blocks import Block, basic_blocks, dependences
from playout.problems.pipeline.isa import Instruction, Kind
from playout.runs.settings import check_argument


class BlockSimulator:
    """Action i issues the block's i-th instruction, and the reward is minus the stalls it adds.

    A state is three uint64 masks: the instructions issued, the registers whose reader would now
    stall for two cycles, and those whose reader would stall for one. The block starts in an empty
    pipeline. An observation is `[2, size]`: whether each instruction is issued, and its stalls if
    it were next.
    """

    def __init__(self, block: Block, forwarding: bool = True) -> None:
        self.block, self.size = block, len(block)
        self.action_space: spaces.Space[np.int64] = spaces.Discrete(self.size)
        self.needs = np.array(dependences(block), np.uint64)
        self.bits = np.uint64(1) << np.arange(self.size, dtype=np.uint64)
        self._everything = np.bitwise_or.reduce(self.bits)
        self.lengths = np.array([len(unit.instructions) for unit in block])
        # For the k-th machine instruction of each: what it waits for, and what it makes others
        # wait for, for two cycles and for one.
        self.timing = np.zeros((self.lengths.max(), 3, self.size), np.uint64)
        for index, unit in enumerate(block):
            for k, instruction in enumerate(unit.instructions):
                self.timing[k, :, index] = _timing(instruction, forwarding)
        alone = self.issue(np.zeros((self.size, 3), np.uint64), np.arange(self.size))
        self.own_stalls = alone[1]  # Those inside a pseudo-instruction, which no order avoids.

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
        return self._outcome(np.zeros((1, 3), np.uint64), np.zeros(1))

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

    def issue(self, states: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The new states and the stalls, with no checks."""
        issued, near, far = states.T
        total = np.zeros(len(actions), np.int64)
        for k, timing in enumerate(self.timing):
            reads, slow, quick = timing[:, actions]
            stalls = _stalls(reads, near, far)
            # While an instruction stalls, all that is ahead of it drains.
            after = slow, np.where(stalls > 0, quick, near | quick)
            near, far = np.where(k < self.lengths[actions], after, (near, far)) if k else after
            total += stalls
        return np.stack([issued | self.bits[actions], near, far], axis=1), total

    def _outcome(self, states: np.ndarray, rewards: np.ndarray) -> Outcome:
        masks = self.ready(states)
        waits = _stalls(self.timing[0, 0], states[:, 1:2], states[:, 2:]) * masks
        observations = np.stack([states[:, :1] & self.bits > 0, waits], axis=1, dtype=np.float32)
        ended = states[:, 0] == self._everything
        return Outcome(states, observations, rewards, ended, masks=masks)


def _timing(instruction: Instruction, forwarding: bool) -> tuple[int, int, int]:
    if forwarding:
        return instruction.urgent, 0, instruction.writes if instruction.kind is Kind.LOAD else 0
    return instruction.reads, instruction.writes, 0


def _stalls(reads: np.ndarray, near: np.ndarray, far: np.ndarray) -> np.ndarray:
    return np.where(reads & near, 2, reads & far > 0)
