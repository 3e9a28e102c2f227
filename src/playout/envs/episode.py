"""One Gymnasium environment in mid-episode, with each value that it returns checked."""

import itertools
import math

import numpy as np

from playout.envs.actions import Action
from playout.envs.contract import Measures, State
from playout.envs.make import OLD_GYM, Env, Info

EncodedAction = int | list[float]
MAX_MEASURES = 64


class Episode:
    """One environment, and what is needed to replay its current episode.

    Gymnasium has no way to save an environment. But most are a function of their random generator
    and the actions taken, so the generator's state at the reset and those actions restore one.
    """

    def __init__(self, env: Env, cap: int) -> None:
        self.env = env
        self.cap = cap
        self.seed: int | None = None
        self.generator: State | None = None
        self.actions: list[EncodedAction] = []
        self.history: np.ndarray | None = None  # The latest rows, if the batch stacks frames.
        self.stacked = 0  # How many steps had been taken at the newest of those.
        self.score = 0.0
        self.observation: object = None
        self.mask: object = None
        self.info: Info = {}

    def reset(self, seed: int | None = None) -> None:
        if seed is None:
            bits = getattr(self.env.np_random, "bit_generator", None)
            self.generator = None if bits is None else dict(bits.state)
        else:
            self.seed, self.generator = seed, None
        outcome = self.env.reset(seed=seed)
        if not (isinstance(outcome, tuple) and len(outcome) == 2 and isinstance(outcome[1], dict)):
            raise BadEnvValue(f"reset() did not return (observation, info). {OLD_GYM}")
        self.observation, self.mask = outcome[0], outcome[1].get("action_mask")
        self.actions, self.score, self.history = [], 0.0, None

    def step(self, encoded: EncodedAction, action: Action) -> tuple[float, bool, bool]:
        """Take an action, which is given in both its encoded and its raw form."""
        outcome = self.env.step(action)
        try:
            self.observation, reward, terminated, truncated, self.info = outcome
            self.mask = self.info.get("action_mask")
            terminated, truncated = bool(terminated), bool(truncated)
        except (TypeError, ValueError, AttributeError):
            old = isinstance(outcome, tuple) and len(outcome) == 4
            raise BadEnvValue(
                "step() did not return (observation, reward, terminated, truncated, info)"
                + (f". {OLD_GYM}" if old else ", as Gymnasium asks")
            ) from None
        if type(reward) is not float:
            try:
                reward = float(reward.item() if hasattr(reward, "item") else reward)
            except (TypeError, ValueError):
                raise BadEnvValue(f"reward is {reward!r}, which is not one number") from None
        if not abs(reward) < 1e30:
            raise BadEnvValue(f"reward is {'NaN' if math.isnan(reward) else reward}")
        self.actions.append(encoded)
        self.score += reward
        return reward, terminated, truncated or len(self.actions) >= self.cap

    def measures(self) -> Measures:
        """The finite numbers and bools in the latest `info`."""
        return measures_of(self.info)

    def stack(self, row: np.ndarray, frames: int) -> np.ndarray:
        """The latest rows, given the newest. An episode's first row is repeated to fill them."""
        if self.history is None:
            self.history = np.repeat(row[None], frames, axis=0)
        elif self.stacked != len(self.actions):
            self.history = np.concatenate([self.history[1:], row[None]])
        self.stacked = len(self.actions)
        return self.history


def measures_of(info: Info) -> Measures:
    """The finite numbers and bools in an `info`."""
    values = (
        (
            str(name),
            value.item() if getattr(value, "size", 0) == 1 and hasattr(value, "item") else value,
        )
        for name, value in info.items()
    )
    found = ((k, v) for k, v in values if isinstance(v, int | float) and abs(v) < 1e150)
    return dict(itertools.islice(found, MAX_MEASURES))


class BadEnvValue(Exception):
    """Something that an environment returned is wrong. The batch adds where it happened."""
