"""Folding by chain growth as a Gymnasium environment, `playout/Folding-v0`."""

from typing import Any

import gymnasium
import numpy as np

from playout.problems.folding.sequences import CLASSES
from playout.problems.folding.simulator import FoldSimulator
from playout.runs.settings import check_argument

_REFUSAL = -1.0


class FoldingEnv(gymnasium.Env[np.ndarray, int]):
    """The actions and rewards of `FoldSimulator`, for one sequence.

    An observation has a row for each residue: whether it is placed, whether it is next, its class
    as five flags, and its offset from the newest residue if it is placed.
    """

    def __init__(
        self,
        sequence: str = "HPHPPHHPHPPHPHHPPHPH",
        lattice: str = "square",
        energy: str = "hp",
        amino: bool = False,
        render_mode: None = None,
    ) -> None:
        self._simulator = FoldSimulator(sequence, lattice, energy, amino)
        self._protein = protein = self._simulator.protein
        self._classes = np.eye(len(CLASSES))[protein.kinds]
        self.render_mode = render_mode
        flags, dimensions = 2 + len(CLASSES), protein.lattice.dimensions
        low, high = (
            np.tile(np.array([flag] * flags + [offset] * dimensions, np.float32), (len(protein), 1))
            for flag, offset in ((0, -len(protein)), (1, len(protein)))
        )
        self.observation_space = gymnasium.spaces.Box(low, high)
        self.action_space: gymnasium.Space[Any] = gymnasium.spaces.Discrete(
            len(protein.lattice.steps)
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._now, self._refusals = self._simulator.reset(), 0
        self._bonds: tuple[int, ...] = ()
        return self._look()

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """As in Gymnasium's Taxi, an action outside the mask does nothing, at a price."""
        action = check_argument("action", action, int, 0, len(self._simulator.steps) - 1)
        if legal := bool(self.action_masks()[action]):
            self._now = self._simulator.step(self._now.states, np.array([action]))
            self._bonds += (action,)
        self._refusals += not legal
        observation, info = self._look()
        reward = float(self._now.rewards[0]) if legal else _REFUSAL
        ended, truncated = bool(self._now.terminated[0]), self._refusals >= 10 * len(self._protein)
        return observation, reward, ended, truncated, info | {"refused": not legal}

    def action_masks(self) -> np.ndarray:
        """Under the name that sb3-contrib looks for."""
        assert self._now.masks is not None
        return self._now.masks[0].copy()

    def _look(self) -> tuple[np.ndarray, dict[str, Any]]:
        placed = self._protein.lattice.walk(np.array(self._bonds, np.int64))
        index = np.arange(len(self._protein))
        offsets = np.pad(placed - placed[-1], ((0, len(index) - len(placed)), (0, 0)))
        columns = [index < len(placed), index == len(placed), self._classes, offsets]
        info = {
            "action_mask": self.action_masks().astype(np.int8),
            "energy": int(self._now.states.energy[0]),
        }
        return np.column_stack(columns).astype(np.float32), info
