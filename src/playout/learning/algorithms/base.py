"""What an algorithm of `train` has to provide, and the settings that all of them share."""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Generic, NamedTuple, TypeVar

from playout.errors import PlayoutError
from playout.learning.config import DEFAULT_STEPS, MultiAgentConfig, NetworkConfig, TrainerConfig
from playout.runs.settings import Settings, Values, setting

if TYPE_CHECKING:
    import numpy as np

    from playout.envs.adapter import GymBatch
    from playout.envs.spaces import Spec
    from playout.learning.extra_loss import OwnLoss
    from playout.learning.networks import OwnNetwork
    from playout.learning.policy import Function
    from playout.learning.source import Source
    from playout.learning.train.demos import Demo
    from playout.learning.train.logs import Log
    from playout.runs.task import Say

ATARI_STEPS = 500_000
_MOST_STEPS, _AGENT_STEPS = 600_000, 8_000_000  # The default budget of many agents is the lesser.


@dataclass(frozen=True, kw_only=True)
class TaskConfig(Settings):
    """The task."""

    env: str = setting("", "a Gymnasium id, module:Id or module:function")
    algo: str | None = setting(None, "the algorithm (default: by the action space)")
    env_kwargs: Values = setting({}, "arguments of the environment")  # noqa: RUF009
    start_from: str | None = setting(None, "fine-tune the policy of this run")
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
class EvaluationEnvConfig(Settings):
    """Evaluation."""

    eval: bool = setting(True, "evaluate while training; without it, the run gives its last policy")
    eval_env: str | None = setting(None, "another environment to evaluate on, named as ENV is")
    eval_env_kwargs: Values | None = setting(  # noqa: RUF009
        None, "its arguments; without --eval-env, changes to --env-kwargs for evaluation"
    )


@dataclass(frozen=True, kw_only=True)
class TrainConfig(TaskConfig, TrainerConfig, EvaluationEnvConfig, NetworkConfig, MultiAgentConfig):
    """The settings that every algorithm has."""

    steps: int | None = setting(
        None,
        f"environment steps in all (default: {DEFAULT_STEPS}, unless --minutes is given); "
        "with --demos or --data, 0 learns from those alone",
        low=0,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in () if self.eval else ("stop_at", "eval_env", "eval_env_kwargs", "eval_against"):
            if getattr(self, name) is not None:
                raise PlayoutError(f"{name} needs evaluations. Leave out it or --no-eval.")

    @property
    def evaluation_kwargs(self) -> Values:
        """The arguments of the environment that evaluations use."""
        return ({} if self.eval_env else self.env_kwargs) | (self.eval_env_kwargs or {})


class Traits(NamedTuple):
    """What defaults may depend on. An environment's name is never one of these."""

    actions: str = "Discrete"  # The `kind` of its `ActionCodec`.
    images: bool = False
    atari: bool = False
    demos: bool = False
    own_network: bool = False
    numbers: int = 0  # In an observation and an action.
    data: bool = False
    agents: int = 0  # Of a PettingZoo environment.

    @property
    def steps(self) -> int:
        if self.agents:
            return min(_MOST_STEPS, max(1000, round(_AGENT_STEPS // self.agents, -3)))
        return ATARI_STEPS if self.atari else DEFAULT_STEPS

    def convolves(self, encoder: object) -> bool:
        """Whether Playout's own convolutions read the observation, given the `encoder` setting."""
        return self.images and not self.own_network and encoder != "flat"


class Setup(NamedTuple):
    """What an algorithm trains with, besides its settings."""

    spec: Spec  # As run.json stores it: the spaces, the preprocessing and the `network`.
    traits: Traits
    envs: GymBatch  # `config.envs` copies; with actors just one, whose `factory` makes theirs.
    evaluation_envs: Callable[[], GymBatch] | None  # For actors that evaluate.
    network: OwnNetwork | None
    demos: list[Demo]
    ray: str | None
    say: Say
    data: Log | None = None
    extra_loss: OwnLoss | None = None


C = TypeVar("C", bound=TrainConfig)


class Algorithm(abc.ABC, Generic[C]):
    """Its settings and their defaults, its source of events, and its policy."""

    settings: type[C]
    spaces: tuple[str, ...]  # The kinds of action space that it takes.
    tables: ClassVar[Mapping[str, Values]] = {}  # What `defaults` gives, by title, for --help-all.
    many_agents_only: ClassVar[bool] = False

    def defaults(self, traits: Traits, given: Values) -> Values:
        """Where the defaults differ from those of `settings`. `given` has not been checked."""
        return {}

    def many_agent_defaults(self, traits: Traits, given: Values) -> Values:
        """Those that come before `defaults` in a run of many agents. `given` has its `envs`."""
        return {}

    def for_group(self, config: C, group: Spec, groups: int) -> Values:
        """Changes to the settings for one of so many groups, whose source counts agents' steps."""
        return {}

    def describe_network(self, config: C) -> Spec:
        """What `function` will need in `spec["network"]`, beyond the hidden layers and encoder."""
        return {}

    @abc.abstractmethod
    def function(self, spec: Spec, rng: np.random.Generator, own: OwnNetwork | None) -> Function:
        """The network that a stored policy acts with. Its weights are given to it later."""

    @abc.abstractmethod
    def source(self, config: C, setup: Setup) -> AbstractContextManager[Source]:
        """Training, from its first step. Whatever it refuses is refused before there is a run."""
