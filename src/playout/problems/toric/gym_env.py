"""The decoding game as a Gymnasium environment, `playout/ToricCode-v0`."""

from typing import Any

import gymnasium
import numpy as np

from playout.problems.toric.config import GameConfig
from playout.problems.toric.env import ToricEnv


class ToricCodeEnv(gymnasium.Env[np.ndarray, int]):
    """One game. The arguments are the settings of `GameConfig`.

    `info` has the `action_mask`, and at the end `is_success`: no defect and no logical flip is
    left. The curriculum stands at its end until `set_progress` says otherwise.
    """

    def __init__(self, render_mode: None = None, **settings: Any) -> None:
        self._game = ToricEnv(GameConfig.build(settings), size=1)
        self._game.set_progress(1.0)
        qubits = self._game.lattice.qubits
        self.render_mode = render_mode
        self.observation_space = gymnasium.spaces.MultiBinary(qubits)
        self.action_space: gymnasium.Space[Any] = gymnasium.spaces.Discrete(3 * qubits)

    def set_progress(self, fraction: float) -> None:
        """Move the curriculum, from 0 to 1."""
        self._game.set_progress(fraction)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._game.reset(int(self.np_random.integers(2**63)))
        return self._look()

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        reward, terminated, truncated = (a.item() for a in self._game.advance(np.array([action])))
        observation, info = self._look()
        if terminated or truncated:
            flips = self._game.lattice.observables(self._game.columns()["label"])
            info["is_success"] = terminated and not flips.any()
        return observation, reward, terminated, truncated, info

    def _look(self) -> tuple[np.ndarray, dict[str, Any]]:
        view = self._game.columns()
        mask = view["mask"][0].astype(np.int8)
        return view["observation"][0].astype(np.int8), {"action_mask": mask}
