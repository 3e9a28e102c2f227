"""The settings of `coach`."""

from dataclasses import dataclass
from typing import Any

from playout.learning.coach.config import KeyboardConfig, LessonConfig, SimulatedConfig
from playout.runs.settings import Settings, setting

KEYBOARD = "keyboard"


@dataclass(frozen=True, kw_only=True)
class LessonTask(Settings):
    """The task."""

    env: str = setting("", "a Gymnasium id, module:Id or module:function")
    teacher: str = setting(KEYBOARD, "keyboard, or a simulated one: a RUN or module:function")
    start_from: str | None = setting(None, "a RUN whose policy the lesson goes on from")
    encoder_from: str | None = setting(None, "a coached RUN whose autoencoder the lesson takes")
    env_kwargs: dict[str, Any] = setting({}, "arguments of the environment")  # noqa: RUF009
    max_episode_steps: int | None = setting(
        None, "cut episodes off here (default: the environment's time limit, or 10000)", low=1
    )


@dataclass(frozen=True, kw_only=True)
class CoachConfig(LessonTask, LessonConfig):
    """Every setting of a run that `coach` makes."""


ADJUSTABLE = (
    *("steps", "minutes", "corrections", "stop_at", "checkpoint_every", "teacher", "e"),
    *("eval_every", "eval_episodes", "confirm_episodes"),
    *(field.name for group in (KeyboardConfig, SimulatedConfig) for field in group.fields()),
)
"""The settings that may change after a lesson has started."""
