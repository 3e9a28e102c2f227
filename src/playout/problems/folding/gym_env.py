"""Folding by chain growth as a Gymnasium environment, `playout/Folding-v0`."""

import gymnasium
import numpy as np

from playout.problems.folding.sequences import CLASSES
from playout.problems.folding.simulator import FoldSimulator
from playout.runs.files import Tree
from playout.runs.settings import check_argument

_ILLEGAL_REWARD = -1.0


class FoldingEnv(gymnasium.Env[np.ndarray, np.int64]):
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
        self.action_space = gymnasium.spaces.Discrete(len(protein.lattice.steps))

    def reset(
        self, *, seed: int | None = None, options: Tree | None = None
    ) -> tuple[np.ndarray, Tree]:
        super().reset(seed=seed)
        self._outcome, self._illegal_actions = self._simulator.reset(), 0
        self._bonds: tuple[int, ...] = ()
        return self._observe()

    def step(self, action: int | np.int64) -> tuple[np.ndarray, float, bool, bool, Tree]:
        """As in Gymnasium's Taxi, an action outside the mask does nothing, and costs 1."""
        action = check_argument("action", action, int, 0, len(self._simulator.steps) - 1)
        if legal := bool(self.action_masks()[action]):
            self._outcome = self._simulator.step(self._outcome.states, np.array([action]))
            self._bonds += (action,)
        self._illegal_actions += not legal
        observation, info = self._observe()
        reward = float(self._outcome.rewards[0]) if legal else _ILLEGAL_REWARD
        ended, truncated = (
            bool(self._outcome.terminated[0]),
            self._illegal_actions >= 10 * len(self._protein),
        )
        return observation, reward, ended, truncated, info | {"refused": not legal}

    def action_masks(self) -> np.ndarray:
        """Under the name that sb3-contrib looks for."""
        assert self._outcome.masks is not None
        return self._outcome.masks[0].copy()

    def _observe(self) -> tuple[np.ndarray, Tree]:
        placed = self._protein.lattice.walk(np.array(self._bonds, np.int64))
        index = np.arange(len(self._protein))
        offsets = np.pad(placed - placed[-1], ((0, len(index) - len(placed)), (0, 0)))
        columns = [index < len(placed), index == len(placed), self._classes, offsets]
        info = {
            "action_mask": self.action_masks().astype(np.int8),
            "energy": int(self._outcome.states.energy[0]),
        }
        return np.column_stack(columns).astype(np.float32), info
