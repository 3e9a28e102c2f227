"""The acting half of training: steps environments, and turns the steps into blocks."""

from typing import cast

import numpy as np

from playout.envs.adapter import GymBatch
from playout.envs.contract import BatchedEnv, Step, View
from playout.learning.agent import Agent, Exploration
from playout.learning.config import LoopConfig
from playout.learning.noise import PinkNoise
from playout.learning.source import Ended, ended_episodes
from playout.nets.weights import Weights
from playout.replay.blocks import Recorder
from playout.runs.files import Tree


class Actor:
    """Plays `agent` in `envs`. Take its transitions from `recorder`."""

    view: View
    _clock: int
    _returns: np.ndarray
    _began: np.ndarray
    _noise: PinkNoise | None

    def __init__(
        self, agent: Agent, envs: BatchedEnv, config: LoopConfig, rng: np.random.Generator
    ) -> None:
        self.envs = envs
        self._agent, self._config, self._rng = agent, config, rng
        self._restart()

    def step(self, weights: Weights, exploration: Exploration) -> list[Ended]:
        """Step every environment once. Gives the episodes that ended."""
        actions = self.act(weights, exploration)
        return self.observe(actions, self.envs.step(actions))

    def act(self, weights: Weights, exploration: Exploration) -> np.ndarray:
        """The half of `step` that comes before the environments move."""
        if self._noise is not None:
            # Single random actions would cancel out, so ε is the share of random episodes.
            random = (self._noise.lots < exploration.epsilon).astype(float)
            exploration = exploration._replace(epsilon=random, noise=self._noise.draw())
        return self._agent.act(weights, self.view, exploration, self._rng)

    def observe(self, actions: np.ndarray, step: Step) -> list[Ended]:
        """The half that comes after."""
        learned = as_learned(step, self._config)
        if getattr(self._config, "life_ends", False):
            learned = _also_terminated(learned, cast(GymBatch, self.envs).lives_lost())
        self.recorder.record(actions, *learned)
        before, self.view = self.view, step.view
        self._clock += 1
        self._returns += step.reward
        if step.last is None:
            return []
        ended = np.flatnonzero(step.terminated | step.truncated)
        if self._noise is not None:
            self._noise.restart(ended)
        returns, lengths = self._returns[ended], self._clock - self._began[ended]
        self._returns[ended], self._began[ended] = 0.0, self._clock
        return ended_episodes(self.envs, before, ended, returns, lengths)

    def save(self) -> Tree:
        return {
            "rng": self._rng.bit_generator.state,
            "envs": self.envs.save(),
            "recorder": self.recorder.save(),
            "returns": self._returns.copy(),
            "lengths": self._clock - self._began,
            "noise": None if self._noise is None else self._noise.save(),
        }

    def restore(self, state: Tree) -> Recorder | None:
        """Go on in mid-episode if the environments can.

        If they cannot, start new episodes, and give back the recorder of the abandoned ones.
        """
        self._rng.bit_generator.state = state["rng"]
        recorder = self.recorder
        recorder.restore(state["recorder"])
        view = self.envs.restore(state["envs"])
        if view is None:
            self._restart()
            return recorder
        self.view = view
        if self._noise is not None:
            self._noise.restore(state["noise"])
        self._returns, self._began = state["returns"].copy(), self._clock - state["lengths"]
        return None

    def _restart(self) -> None:
        self.view = self.envs.reset(int(self._rng.integers(2**32)))
        self.recorder = Recorder(self.view, self._config.recorded_steps, self._config.gamma)
        self._clock = 0
        self._returns = np.zeros(self.envs.size)
        self._began = np.zeros(self.envs.size, np.int64)
        self._noise = None
        if (steps := getattr(self._config, "noise_steps", None)) is not None:
            shape = self.envs.size, *self._agent.action.shape[1:]
            self._noise = PinkNoise(shape, steps, self._rng)


def as_learned(step: Step, config: LoopConfig) -> Step:
    """The step with the reward that the agent learns from. Returns are reported without this."""
    return step._replace(reward=np.sign(step.reward)) if config.clip_rewards else step


def _also_terminated(step: Step, rows: np.ndarray) -> Step:
    """The step as if the episodes of `rows` had terminated, and new ones began where they are."""
    if not rows.any():
        return step
    ended = step.terminated | step.truncated
    last = {name: column[ended | rows] for name, column in step.view.items()}
    for name, column in (step.last or {}).items():
        last[name][ended[ended | rows]] = column
    return step._replace(terminated=step.terminated | rows, last=last)
