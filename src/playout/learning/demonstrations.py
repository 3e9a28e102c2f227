"""Learning from demonstrations, after DQfD (Hester et al., 2018).

They have a replay of their own, so they are never overwritten. Expert data shows no mistakes, so
Q-learning alone leaves every other action's value unchecked. The imitation term holds those down.
"""

import numpy as np

from playout.learning import schedules
from playout.learning.agent import Batch
from playout.learning.config import DemoConfig
from playout.replay.blocks import Block
from playout.replay.buffer import Replay
from playout.replay.columns import Layout
from playout.replay.hindsight import Hindsight


class Demonstrations:
    """Demonstrated transitions. A batch gains `imitation`, that term's weight for each sample."""

    def __init__(
        self,
        config: DemoConfig,
        layout: Layout,
        blocks: list[Block],
        frames: int = 1,
        hindsight: Hindsight | None = None,
    ) -> None:
        self._hindsight = hindsight
        self.config, rows = config, [len(block.opens) for block in blocks]
        self._replay = Replay(layout, max(sum(rows), 2 * max(rows)), None, frames)
        for block in blocks:
            self._replay.add(block)

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], weighted: bool) -> Batch:
        batches, ids = self._replay.sample(rng, shape)
        if self._hindsight is not None:
            batches = self._hindsight.relabel(self._replay, batches, ids, rng)
        batches["imitation"] = np.full(shape, self.config.imitation, np.float32)
        return batches | ({"weight": np.ones(shape, np.float32)} if weighted else {})

    def mix(self, batches: Batch, rng: np.random.Generator, fraction: float) -> int:
        """Put demonstrations in place of the first rows of each batch, and give how many."""
        updates, size = batches["action"].shape[:2]
        rows = min(size - 1, round(self.config.demo_share * size))
        batches["imitation"] = np.zeros((updates, size), np.float32)
        for name, values in self.sample(rng, (updates, rows), "weight" in batches).items():
            batches[name][:, :rows] = values
        batches["imitation"] *= schedules.linear(1.0, 0.0, fraction, self.config.imitation_fraction)
        return rows
