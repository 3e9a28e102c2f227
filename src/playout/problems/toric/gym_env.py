"""The decoding game as a Gymnasium environment, `playout/ToricCode-v0`."""

import gymnasium
import numpy as np

from playout.problems.toric.config import GameConfig
from playout.problems.toric.env import ToricEnv


class ToricCodeEnv(gymnasium.Env[np.ndarray, int]):
    """One environment. The arguments are the settings of `GameConfig`.

    `info` has the `action_mask`, and at the end `is_success`: no defect and no logical flip is
    left. The curriculum is at its end until `set_progress` is called.
    """

    def __init__(self, render_mode: None = None, **settings: object) -> None:
        self._env = ToricEnv(GameConfig.build(settings), size=1)
        self._env.set_progress(1.0)
        qubits = self._env.lattice.qubits
        self.render_mode = render_mode
        self.observation_space = gymnasium.spaces.MultiBinary(qubits)
        self.action_space: gymnasium.Space = gymnasium.spaces.Discrete(3 * qubits)

    def set_progress(self, fraction: float) -> None:
        """Move the curriculum, from 0 to 1."""
        self._env.set_progress(fraction)

    def reset(
        self, *, seed: int | None = None, options: dict[str, object] | None = None
    ) -> tuple[np.ndarray, dict[str, object]]:
        super().reset(seed=seed)
        self._env.reset(int(self.np_random.integers(2**63)))
        return self._observe()

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, object]]:
        reward, terminated, truncated = (a.item() for a in self._env.advance(np.array([action])))
        observation, info = self._observe()
        if terminated or truncated:
            flips = self._env.lattice.observables(self._env.columns()["label"])
            info["is_success"] = terminated and not flips.any()
        return observation, reward, terminated, truncated, info

    def _observe(self) -> tuple[np.ndarray, dict[str, object]]:
        view = self._env.columns()
        mask = view["mask"][0].astype(np.int8)
        return view["observation"][0].astype(np.int8), {"action_mask": mask}
