"""The settings of `train`."""

from dataclasses import dataclass
from typing import Any, Literal

from playout.learning.config import (
    DEFAULT_STEPS,
    ActorCriticConfig,
    DemoConfig,
    LoopConfig,
    NetworkConfig,
    PruningConfig,
)
from playout.runs.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class TaskConfig(Settings):
    """The task."""

    env: str = setting("", "a Gymnasium id, module:Id or module:function")
    algo: Literal["dqn", "qrdqn", "sac", "td3"] | None = setting(
        None, "the algorithm (default: dqn for Discrete actions, and sac for a Box)"
    )
    env_kwargs: dict[str, Any] = setting({}, "arguments of the environment")  # noqa: RUF009
    max_episode_steps: int | None = setting(
        None,
        "cut episodes off here (default: the environment's time limit, or 10000 if it has none)",
        low=1,
    )
    frames: int = setting(1, "latest observations that the network sees at once", low=1, high=64)
    frame_skip: int | None = setting(
        None, "Atari from pixels: frames in a step (default: the game's own, or 4)", low=1, high=100
    )
    noops: int = setting(30, "Atari from pixels: most idle frames at a start", low=0, high=1000)
    idle_frames: int = setting(
        10_800,
        "Atari from pixels: frames with no reward and no life lost that end a game; 0 is no limit",
        low=0,
    )


@dataclass(frozen=True, kw_only=True)
class TrainConfig(
    TaskConfig, LoopConfig, ActorCriticConfig, NetworkConfig, PruningConfig, DemoConfig
):
    """Every setting of a run that `train` makes."""

    steps: int | None = setting(
        None,
        f"environment steps in all (default: {DEFAULT_STEPS}, unless --minutes is given); "
        "with --demos, 0 learns from those alone",
        low=0,
    )
