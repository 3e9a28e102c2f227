"""What a lesson needs from a teacher, and the simulated one."""

import inspect
import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from playout.envs.actions import ActionCodec
from playout.envs.spaces import Spec, name_of
from playout.errors import PlayoutError


class Scene(NamedTuple):
    """One step, as a teacher can see it."""

    observation: Any  # As the environment gave it.
    action: np.ndarray  # What the pupil is about to do, held.
    steps: int
    episodes: int
    episode_steps: int
    corrections: int
    driving: bool  # The teacher is to act, since frames are being recorded.
    frozen: bool
    # The input, and its reconstruction.
    pictures: Callable[[], tuple[np.ndarray, np.ndarray]] | None


class Advice(NamedTuple):
    signs: np.ndarray | None = None  # −1, 0 or 1 for each dimension.
    action: np.ndarray | None = None  # To take in place of the pupil's.
    paused: bool = False  # The environment is not to be stepped.
    end_episode: bool = False


class Teacher(Protocol):
    delay: int  # Advice is about the scene of this many steps before.
    closed: bool  # The teacher has ended the lesson.

    def advise(self, scene: Scene, rng: np.random.Generator) -> Advice:
        """Answer one scene."""

    def wait(self, reason: str) -> None:
        """Called often while the lesson is busy with something else."""


class SimulatedTeacher:
    """Says on which side of the pupil's action an expert's lies, at the same state.

    `expert` is a function of the observation, or has one as `act`. If that has a parameter named
    `env`, it is given `env` too. If the expert has a `reset`, that is called as an episode starts.
    """

    delay, closed = 0, False

    def __init__(self, expert: Any, env: Any, space: Spec, config: Any) -> None:
        self._act, self._reset = getattr(expert, "act", expert), getattr(expert, "reset", None)
        self._extra = {"env": env} if "env" in _parameters(self._act) else {}
        self._space, self._codec, self._config = space, ActionCodec(space), config

    def advise(self, scene: Scene, rng: np.random.Generator) -> Advice:
        # It is asked at every step, since it may remember the earlier ones.
        wanted = self.expert_action(scene.observation, first=scene.episode_steps == 0)
        if scene.driving:
            return Advice(action=wanted)
        config = self._config
        if rng.random() >= config.feedback_rate * math.exp(-config.feedback_decay * scene.steps):
            return Advice()
        flips = np.where(rng.random(len(wanted)) < config.wrong_signs, -1, 1)
        return Advice(signs=np.sign(wanted - scene.action) * flips)

    def wait(self, reason: str) -> None:
        """It has nothing to keep alive."""

    def expert_action(self, observation: Any, first: bool) -> np.ndarray:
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


def _parameters(function: Any) -> Any:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):  # Some built-in functions have no signature.
        return ()
