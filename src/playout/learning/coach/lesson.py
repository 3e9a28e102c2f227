"""The loop of a lesson: act, hear the teacher, learn, and step."""

import collections
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from playout.envs.adapter import GymBatch
from playout.envs.contract import View, network_input
from playout.learning.coach.teachers import Scene, Teacher
from playout.runs.files import Tree
from playout.runs.folder import Parts

if TYPE_CHECKING:
    from playout.learning.coach.pupil import Pupil, Sight


class Classroom(GymBatch):
    """One environment, whose raw observation a teacher may see."""

    @property
    def observation(self) -> Any:
        return self._episodes[0].observation

    @property
    def episode(self) -> tuple[float, int]:
        """The return and length so far."""
        return self._episodes[0].score, len(self._episodes[0].actions)


class Lesson:
    """Between two calls of `advance`, the state can be saved.

    In the basic form the teacher first drives for `record_steps`, and the autoencoder is then
    trained on what was seen.
    """

    def __init__(
        self, room: Classroom, pupil: "Pupil", teacher: Teacher, seed: int, record_steps: int
    ) -> None:
        self._room, self.pupil, self.teacher = room, pupil, teacher
        self._record_steps, self._rng = record_steps, np.random.default_rng([seed, 1])
        self._shown: collections.deque[Sight] = collections.deque(maxlen=teacher.delay + 1)
        self._view: View
        self._stepping = False
        self.steps = self.episodes = 0
        self._restart()

    def advance(self) -> list[tuple[float, int]]:
        """Take one step, unless paused. Gives the return and length of an episode that ended."""
        pupil, room = self.pupil, self._room
        driving = pupil.pretrained < pupil.pretraining
        if driving and self.steps >= self._record_steps:
            self.teacher.wait(
                f"Training the autoencoder: {pupil.pretrained / pupil.pretraining:.0%}"
            )
            pupil.pretrain()
            return []

        sight = pupil.look(network_input(self._view))
        advice = self.teacher.advise(self._scene(sight, driving), self._rng)
        if not advice.paused:
            self._shown.append(sight)
            pupil.notice(sight)
        if advice.signs is not None and advice.signs.any():
            pupil.correct(sight if advice.paused else self._shown[0], advice.signs)
        score, length = room.episode
        if advice.end_episode and length:
            self._restart()
        elif advice.paused:
            return []
        else:
            if driving:
                pupil.record(sight)
            self._stepping = True
            step = room.step(sight.action if advice.action is None else advice.action[None])
            self._view, self._stepping, self.steps = step.view, False, self.steps + 1
            pupil.tick(self.steps)
            if step.last is None:
                return []
            score, length = score + float(step.reward[0]), length + 1
        self.episodes += 1
        return [(score, length)]

    def save(self) -> tuple[Tree, Parts]:
        pupil, parts = self.pupil.save()
        state = {
            "counts": [self.steps, self.episodes],
            "generator": self._rng.bit_generator.state,
            "pupil": pupil,
            # An environment that failed in a step has no state that is worth going back to.
            "room": None if self._stepping else self._room.save(),
        }
        return state, parts

    def restore(self, state: Tree, load: Callable[[str], Tree]) -> bool:
        """Go back to a saved state. False means that the episode had to start over."""
        self.steps, self.episodes = state["counts"]
        self._rng.bit_generator.state = state["generator"]
        self.pupil.restore(state["pupil"], load)
        view = state["room"] and self._room.restore(state["room"])
        if view:
            self._view = view
        else:
            self._restart()
        return bool(view)

    def _restart(self) -> None:
        self._stepping = True
        self._view, self._stepping = self._room.reset(int(self._rng.integers(2**32))), False

    def _scene(self, sight: "Sight", driving: bool) -> Scene:
        pupil = self.pupil
        return Scene(
            observation=self._room.observation,
            action=sight.action[0],
            steps=self.steps,
            episodes=self.episodes,
            episode_steps=self._room.episode[1],
            corrections=pupil.corrections,
            driving=driving,
            frozen=pupil.frozen and not driving,
            pictures=(
                (lambda: (sight.inputs, pupil.reconstruction(sight))) if pupil.has_encoder else None
            ),
        )
