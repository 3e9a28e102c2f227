"""Block scheduling as a Gymnasium environment, `playout/BlockScheduling-v0`."""

import gymnasium
import numpy as np

from playout.errors import PlayoutError
from playout.problems.pipeline.blocks import MAX_BLOCK, random_block
from playout.problems.pipeline.program import Program, assemble
from playout.problems.pipeline.schedulers import heights, latencies
from playout.problems.pipeline.simulator import BlockSimulator
from playout.runs.settings import check_argument

_Info = dict[str, object]


class BlockSchedulingEnv(gymnasium.Env[np.ndarray, np.int64]):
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
        self._max_stall = most = 2 if self._random else self._simulator.max_stall
        high = np.tile(
            np.array([1, 1, most, most * size, *[most + 1] * size], np.float32), (size, 1)
        )
        self.observation_space = gymnasium.spaces.Box(np.zeros_like(high), high)
        self.action_space = gymnasium.spaces.Discrete(size)

    def reset(
        self, *, seed: int | None = None, options: dict[str, object] | None = None
    ) -> tuple[np.ndarray, _Info]:
        super().reset(seed=seed)
        if self._random:
            program = assemble(random_block(self.np_random, self._size))
            self._load(BlockSimulator.of(program, 0, self._forwarding))
        self._outcome, self._illegal = self._simulator.reset(), 0
        return self._observe()

    def step(self, action: int | np.int64) -> tuple[np.ndarray, float, bool, bool, _Info]:
        """As in Gymnasium's Taxi, an action outside the mask only gives a negative reward."""
        action = check_argument("action", action, int, 0, self._size - 1)
        if legal := bool(self.action_masks()[action]):
            self._outcome = self._simulator.step(self._outcome.states, np.array([action]))
        self._illegal += not legal
        observation, info = self._observe()
        reward = float(self._outcome.rewards[0]) if legal else -1.0 - self._max_stall
        ended, truncated = bool(self._outcome.terminated[0]), self._illegal >= 10 * self._size
        return observation, reward, ended, truncated, info | {"refused": not legal}

    def action_masks(self) -> np.ndarray:
        """The legal actions. sb3-contrib looks for a method of this name."""
        return self._simulator.ready(self._outcome.states)[0]

    def _load(self, simulator: BlockSimulator) -> None:
        self._simulator, graph = simulator, latencies(simulator)
        chains = heights(np.maximum(graph - 1, 0), graph > 0, simulator.own_drains)
        self._graph = np.column_stack([chains, graph])

    def _observe(self) -> tuple[np.ndarray, _Info]:
        mask, (issued, stalls) = self.action_masks(), self._outcome.observations[0]
        observation = np.column_stack([issued, mask, stalls, self._graph]).astype(np.float32)
        return observation, {"action_mask": mask.astype(np.int8)}
