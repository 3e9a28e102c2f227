"""The settings of `train`."""

from dataclasses import dataclass
from typing import Any, Literal

from playout.learning.config import DEFAULT_STEPS, DemoConfig, DQNConfig, LoopConfig, NetworkConfig
from playout.runs.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class TaskConfig(Settings):
    """The task."""

    env: str = setting("", "a Gymnasium id, module:Id or module:function")
    algo: Literal["dqn", "qrdqn"] = setting("dqn", "the algorithm")
    env_kwargs: dict[str, Any] = setting({}, "arguments of the environment")  # noqa: RUF009
    max_episode_steps: int | None = setting(
        None,
        "cut episodes off here (default: the environment's time limit, or 10000 if it has none)",
        low=1,
    )


@dataclass(frozen=True, kw_only=True)
class TrainConfig(TaskConfig, LoopConfig, DQNConfig, NetworkConfig, DemoConfig):
    """Every setting of a run that `train` makes."""

    steps: int | None = setting(
        None,
        f"environment steps in all (default: {DEFAULT_STEPS}, unless --minutes is given); "
        "with --demos, 0 learns from those alone",
        low=0,
    )
