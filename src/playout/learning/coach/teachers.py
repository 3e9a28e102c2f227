"""The interface of a teacher, and the simulated teacher."""

import inspect
import math
from collections.abc import Callable, Collection
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from playout.envs.actions import ActionCodec
from playout.envs.make import Env
from playout.envs.spaces import Spec, name_of
from playout.errors import PlayoutError
from playout.learning.coach.config import SimulatedConfig


@runtime_checkable
class HasAct(Protocol):
    @property
    def act(self) -> Callable[..., object]: ...


Expert = HasAct | Callable[..., object]
"""A policy, or a function from an observation to an action."""


class StepInfo(NamedTuple):
    """One step, as a teacher can see it."""

    observation: object  # As the environment gave it.
    action: np.ndarray  # The policy's next action, from −1 to 1.
    steps: int
    episodes: int
    episode_steps: int
    corrections: int
    driving: bool  # The teacher is to act, since frames are being recorded.
    frozen: bool
    # The input, and its reconstruction.
    pictures: Callable[[], tuple[np.ndarray, np.ndarray]] | None


class Feedback(NamedTuple):
    signs: np.ndarray | None = None  # −1, 0 or 1 for each dimension.
    action: np.ndarray | None = None  # To take in place of the policy's.
    paused: bool = False  # The environment is not to be stepped.
    end_episode: bool = False


class Teacher(Protocol):
    delay: int  # Feedback is about the state this many steps before.
    closed: bool  # The teacher has ended the run.

    def give_feedback(self, step: StepInfo, rng: np.random.Generator) -> Feedback:
        """The feedback on one step."""

    def wait(self, reason: str) -> None:
        """Called often during evaluation and pretraining."""


class SimulatedTeacher:
    """Gives the sign of an expert's action minus the policy's, at the same state.

    `expert` is a function of the observation, or has one as `act`. If that has a parameter named
    `env`, it is given `env` too. If the expert has a `reset`, that is called as an episode starts.
    """

    delay, closed = 0, False

    def __init__(self, expert: Expert, env: Env, space: Spec, config: SimulatedConfig) -> None:
        self._act = expert.act if isinstance(expert, HasAct) else expert
        self._reset = getattr(expert, "reset", None)
        self._extra = {"env": env} if "env" in _parameters(self._act) else {}
        self._space, self._codec, self._config = space, ActionCodec(space), config

    def give_feedback(self, step: StepInfo, rng: np.random.Generator) -> Feedback:
        # It is asked at every step, since it may remember the earlier ones.
        wanted = self.expert_action(step.observation, first=step.episode_steps == 0)
        if step.driving:
            return Feedback(action=wanted)
        config, decay = self._config, self._config.feedback_decay or 0
        if rng.random() >= config.feedback_rate * math.exp(-decay * step.steps):
            return Feedback()
        flips = np.where(rng.random(len(wanted)) < config.wrong_signs, -1, 1)
        return Feedback(signs=np.sign(wanted - step.action) * flips)

    def wait(self, reason: str) -> None:
        """It has no window to update."""

    def expert_action(self, observation: object, first: bool) -> np.ndarray:
        try:
            if first and callable(self._reset):
                self._reset()
            action = self._act(observation, **self._extra)
        except Exception as error:
            raise PlayoutError(
                f"The teacher failed with {type(error).__name__}: {str(error).rstrip('.')}. It has "
                "to take (observation) or (observation, env), and give an action."
            ) from error
        try:
            return self._codec.encode([action])[0]
        except (TypeError, ValueError):
            raise PlayoutError(
                f"The teacher gave {action!r:.200}, which is not an action of "
                f"{name_of(self._space)}. Give one finite number for each dimension."
            ) from None


def _parameters(function: Callable[..., object]) -> Collection[str]:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):  # Some built-in functions have no signature.
        return ()
