"""Block scheduling as a Gymnasium environment, `playout/BlockScheduling-v0`."""

from typing import Any

import gymnasium
import numpy as np

from playout.errors import PlayoutError
from playout.problems.pipeline.assembler import Program, assemble
from playout.problems.pipeline.blocks import MAX_BLOCK, random_block
from playout.problems.pipeline.schedulers import heights, latencies
from playout.problems.pipeline.simulator import BlockSimulator
from playout.runs.settings import check_argument

_REFUSAL = -3.0  # Worse than any stall.


class BlockSchedulingEnv(gymnasium.Env[np.ndarray, int]):
    """Block number `block` of a `file` or of `source` text, or a new random one at each reset.

    An observation has a row for each instruction: issued, ready, its stalls if it were next, and
    the stalls on the longest chain of dependences from it; and then, for each instruction, 0 if
    that one does not depend on this one, or else 1 more than it would stall right behind it.
    """

    def __init__(
        self,
        file: str | None = None,
        source: str | None = None,
        block: int = 0,
        size: int = 12,
        forwarding: bool = True,
        render_mode: None = None,
    ) -> None:
        if file is not None and source is not None:
            raise PlayoutError("Give a file or source text, and not both.")
        if not isinstance(forwarding, bool):
            raise PlayoutError(f"forwarding must be true or false, not {forwarding!r}.")
        self._random, self._forwarding = file is None and source is None, forwarding
        if not self._random:
            program = assemble(source) if source is not None else Program.read(str(file))
            self._load(BlockSimulator.of(program, block, forwarding))
            size = self._simulator.size
        self._size = size = check_argument("size", size, int, 1, MAX_BLOCK)
        self.render_mode = render_mode
        high = np.tile(np.array([1, 1, 2, 2 * size, *[3] * size], np.float32), (size, 1))
        self.observation_space = gymnasium.spaces.Box(np.zeros_like(high), high)
        self.action_space: gymnasium.Space[Any] = gymnasium.spaces.Discrete(size)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if self._random:
            program = assemble(random_block(self.np_random, self._size))
            self._load(BlockSimulator.of(program, 0, self._forwarding))
        self._now, self._refusals = self._simulator.reset(), 0
        return self._look()

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """As in Gymnasium's Taxi, an action outside the mask does nothing, at a price."""
        action = check_argument("action", action, int, 0, self._size - 1)
        if legal := bool(self.action_masks()[action]):
            self._now = self._simulator.step(self._now.states, np.array([action]))
        self._refusals += not legal
        observation, info = self._look()
        reward = float(self._now.rewards[0]) if legal else _REFUSAL
        ended, truncated = bool(self._now.terminated[0]), self._refusals >= 10 * self._size
        return observation, reward, ended, truncated, info | {"refused": not legal}

    def action_masks(self) -> np.ndarray:
        """Under the name that sb3-contrib looks for."""
        return self._simulator.ready(self._now.states)[0]

    def _load(self, simulator: BlockSimulator) -> None:
        self._simulator, graph = simulator, latencies(simulator)
        self._graph = np.column_stack([heights(np.maximum(graph - 1, 0), graph > 0), graph])

    def _look(self) -> tuple[np.ndarray, dict[str, Any]]:
        mask, (issued, stalls) = self.action_masks(), self._now.observations[0]
        observation = np.column_stack([issued, mask, stalls, self._graph]).astype(np.float32)
        return observation, {"action_mask": mask.astype(np.int8)}
