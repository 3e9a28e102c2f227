"""The loop of coaching: act, get the teacher's feedback, learn, and step."""

import collections
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from playout.envs.adapter import GymBatch
from playout.envs.contract import View, network_input
from playout.learning.coach.teachers import StepInfo, Teacher
from playout.runs.files import Tree
from playout.runs.folder import Parts

if TYPE_CHECKING:
    from playout.learning.coach.dcoach import DCoach, Prediction


class CoachLoop:
    """Between two calls of `advance`, the state can be saved.

    In the basic form the teacher first drives for `record_steps`, and the autoencoder is then
    trained on what was seen.
    """

    def __init__(
        self, env: GymBatch, learner: "DCoach", teacher: Teacher, seed: int, record_steps: int
    ) -> None:
        self._env, self.learner, self.teacher = env, learner, teacher
        self._record_steps, self._rng = record_steps, np.random.default_rng([seed, 1])
        self._shown: collections.deque[Prediction] = collections.deque(maxlen=teacher.delay + 1)
        self._view: View
        self._stepping = False
        self.steps = self.episodes = 0
        self._restart()

    def advance(self) -> list[tuple[float, int]]:
        """Take one step, unless paused. Gives the return and length of an episode that ended."""
        learner, env = self.learner, self._env
        driving = learner.pretrained < learner.pretraining
        if driving and self.steps >= self._record_steps:
            self.teacher.wait(
                f"Training the autoencoder: {learner.pretrained / learner.pretraining:.0%}"
            )
            learner.pretrain()
            return []

        prediction = learner.predict(network_input(self._view))
        feedback = self.teacher.give_feedback(self._step_info(prediction, driving), self._rng)
        if not feedback.paused:
            self._shown.append(prediction)
            learner.observe(prediction)
        if feedback.signs is not None and feedback.signs.any():
            learner.correct(prediction if feedback.paused else self._shown[0], feedback.signs)
        score, length = env.episodes[0].score, len(env.episodes[0].actions)
        if feedback.end_episode and length:
            self._restart()
        elif feedback.paused:
            return []
        else:
            if driving:
                learner.record(prediction)
            self._stepping = True
            step = env.step(prediction.action if feedback.action is None else feedback.action[None])
            self._view, self._stepping, self.steps = step.view, False, self.steps + 1
            learner.after_step(self.steps)
            if step.last is None:
                return []
            score, length = score + float(step.reward[0]), length + 1
        self.episodes += 1
        return [(score, length)]

    def save(self) -> tuple[Tree, Parts]:
        learner, parts = self.learner.save()
        state = {
            "counts": [self.steps, self.episodes],
            "generator": self._rng.bit_generator.state,
            "pupil": learner,
            # An environment that failed in a step has no state that can be restored.
            "room": None if self._stepping else self._env.save(),
        }
        return state, parts

    def restore(self, state: Tree, load: Callable[[str], Tree]) -> bool:
        """Go back to a saved state. False means that the episode had to start over."""
        self.steps, self.episodes = state["counts"]
        self._rng.bit_generator.state = state["generator"]
        self.learner.restore(state["pupil"], load)
        view = state["room"] and self._env.restore(state["room"])
        if view:
            self._view = view
        else:
            self._restart()
        return bool(view)

    def _restart(self) -> None:
        self._stepping = True
        self._view, self._stepping = self._env.reset(int(self._rng.integers(2**32))), False

    def _step_info(self, prediction: "Prediction", driving: bool) -> StepInfo:
        learner, episode = self.learner, self._env.episodes[0]

        def pictures() -> tuple[np.ndarray, np.ndarray]:
            return prediction.inputs, learner.reconstruction(prediction)

        return StepInfo(
            observation=episode.observation,
            action=prediction.action[0],
            steps=self.steps,
            episodes=self.episodes,
            episode_steps=len(episode.actions),
            corrections=learner.corrections,
            driving=driving,
            frozen=learner.frozen and not driving,
            pictures=pictures if learner.has_encoder else None,
        )
