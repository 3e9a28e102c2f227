"""The settings of `plan`."""

from dataclasses import dataclass
from typing import Any

from playout.planning.config import SearchConfig
from playout.runs.settings import Settings, setting

ADJUSTABLE = ("samples", "minutes", "stop_at", "workers", "worker_timeout")
"""The settings that may change after a plan has started."""


@dataclass(frozen=True, kw_only=True)
class PlanTask(Settings):
    """The task."""

    env: str = setting("", "a Gymnasium id, module:Id or module:function")
    env_kwargs: dict[str, Any] = setting({}, "arguments of the environment")  # noqa: RUF009
    episodes: int = setting(1, "episodes to plan; episode i has seed + i", low=1, high=100_000)
    workers: int = setting(0, "processes that step the walkers; 0 is this one", low=0, high=1024)
    worker_timeout: float = setting(60.0, "seconds of silence after which a worker has hung", low=2)
    prior_epsilon: float = setting(
        0.5, "chance of a random action in place of that of --prior", low=0, high=1
    )


@dataclass(frozen=True, kw_only=True)
class PlanConfig(PlanTask, SearchConfig):
    """Every setting of a run that `plan` makes."""
