"""The settings of the decoding game, and of training a decoder."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal, Self

from playout.errors import PlayoutError
from playout.learning.algorithms.dqn import DQNConfig
from playout.learning.config import LoopConfig, OptimizerConfig
from playout.problems.toric.lattice import MAX_DISTANCE, MIN_DISTANCE
from playout.runs.settings import Settings, Values, setting

PRETRAINED = (3, 5, 7, 9)
PAPER_STEP_CAP = 75
MAX_P = 0.5


@dataclass(frozen=True, kw_only=True)
class CodeConfig(Settings):
    """The code and its noise."""

    distance: int = setting(5, "side of the lattice", low=MIN_DISTANCE, high=MAX_DISTANCE)
    bias: tuple[float, ...] = setting(
        (1, 1, 1), "relative rates of X, Y and Z errors: 1 1 1 is depolarizing", low=0, high=1e12
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.bias) != 3 or not any(self.bias):
            raise PlayoutError(
                "bias must be three relative rates, for X, Y and Z, with one above 0, "
                f"such as 1 1 10. It is {list(self.bias)}."
            )

    @property
    def shares(self) -> tuple[float, ...]:
        """The chances that an error is X, Y and Z."""
        return tuple(rate / sum(self.bias) for rate in self.bias)


@dataclass(frozen=True, kw_only=True)
class GameConfig(CodeConfig):
    """Episodes."""

    p_start: float = setting(0.02, "error rate at the start", low=0, high=MAX_P)
    p_final: float = setting(0.2, "what the ceiling on the error rate rises to", low=0, high=MAX_P)
    ramp: float = setting(0.2, "share of the budget in which that ceiling rises", low=0, high=1)
    curriculum: Literal["random", "linear"] = setting(
        "random", "an episode's rate: uniform from --p-start to the ceiling, or the ceiling itself"
    )
    min_errors: int = setting(1, "add errors at random until an episode has this many", low=1)
    max_steps: int | None = setting(
        None, f"step cap (default: {PAPER_STEP_CAP}, or the distance squared if more)", low=1
    )
    reward: Literal["steps", "paper"] = setting(
        "steps", "-1 a step, or the paper's: 100 on clearing, else the defects removed"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.p_final < self.p_start:
            raise PlayoutError(
                f"p_final ({self.p_final}) must not be below p_start ({self.p_start}). Set both."
            )
        if self.min_errors > self.distance**2:
            raise PlayoutError(
                f"min_errors must be at most half of the qubits, {self.distance**2}, "
                f"not {self.min_errors}."
            )

    @property
    def step_cap(self) -> int:
        return self.max_steps or default_step_cap(self.distance)


def default_step_cap(distance: int) -> int:
    return max(PAPER_STEP_CAP, distance**2)


@dataclass(frozen=True, kw_only=True)
class DecoderConfig(Settings):
    """The decoder."""

    algo: Literal["hindsight", "dqn"] = setting(
        "hindsight", "learn each qubit's true error, or the value of each action"
    )
    depth: int = setting(8, "residual blocks", low=1, high=64)
    width: int = setting(32, "channels", low=1, high=512)
    belief_rounds: int = setting(
        32, "rounds of belief propagation that the network reads; 0 gives it the syndrome alone",
        low=0, high=1024,
    )  # fmt: skip
    start_from: str | None = setting(
        None, "start from the weights of this run, or of this pretrained distance"
    )
    eval_p: float = setting(0.15, "error rate of evaluations", low=0, high=MAX_P)


@dataclass(frozen=True, kw_only=True)
class GuidanceConfig(Settings):
    """What the DQN may learn from the true error."""

    guided: float = setting(0.8, "first share of steps that undo a true error", low=0, high=1)
    guided_fraction: float = setting(
        0.7, "share of the budget in which that falls to 0", low=0, high=1
    )
    hindsight_weight: float = setting(
        1.0, "weight of a second head's loss, which predicts the true error", low=0
    )


def _default(name: str, value: object, help: str | None = None) -> Any:
    """An inherited setting with another default."""
    fields = LoopConfig.__dataclass_fields__ | DQNConfig.__dataclass_fields__
    metadata = fields[name].metadata
    return dataclasses.field(default=value, metadata=metadata | {"help": help or metadata["help"]})


DEFAULT_STEPS = {"hindsight": 500_000, "dqn": 100_000}

DQN_DEFAULTS: Values = {
    "depth": 4,
    "ramp": 0.2,
    "learn_every": 256,
    "batch_size": 32,
    "eval_episodes": 250,
    "confirm_episodes": 2000,
}
"""Where the defaults of `algo = "dqn"` differ."""

FIXED = ("noisy", "normalize_observations", "clip_rewards")
"""The general settings that mean nothing for this network."""


@dataclass(frozen=True, kw_only=True)
class ToricConfig(GameConfig, DecoderConfig, LoopConfig, DQNConfig, GuidanceConfig):
    """Every setting of a run that `toric train` makes."""

    # Hindsight learns most from errors that are new, so its episodes end after one step.
    max_steps: int | None = setting(
        1, f"step cap; for dqn, {PAPER_STEP_CAP} or the distance squared if more", low=1
    )
    ramp: float = setting(0.0, "share of the budget in which that ceiling rises", low=0, high=1)
    steps: int | None = _default(
        "steps",
        None,
        "environment steps in all (default: {hindsight}, or {dqn} for dqn, "
        "unless --minutes is given)".format(**DEFAULT_STEPS),
    )
    stop_at: float | None = _default(
        "stop_at", None, "stop once the success rate reaches this and fresh shots confirm it"
    )
    eval_episodes: int = _default("eval_episodes", 1000)
    confirm_episodes: int = _default("confirm_episodes", 20_000)
    keep_best: int = _default("keep_best", 1)
    envs: int = _default("envs", 64)
    warmup: int = _default("warmup", 1024)
    learn_every: int = _default("learn_every", 1024)
    gamma: float = _default("gamma", 0.95)
    n_step: int = _default("n_step", 1)
    buffer: int | None = _default("buffer", 32_768, "rows of replay")
    normalize_observations: bool = _default("normalize_observations", False)
    optimizer: Literal["muon", "adam", "rmsprop", "sgd"] = _default("optimizer", "muon")
    final_rate_share: float = _default("final_rate_share", 0.0)
    epsilon_start: float = _default("epsilon_start", 0.5)
    epsilon_end: float = _default("epsilon_end", 0.1)
    epsilon_fraction: float = _default("epsilon_fraction", 0.5)
    loss: Literal["squared", "huber"] = _default("loss", "huber", "loss on the TD error")
    tau: float = _default("tau", 0.05)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in FIXED:
            if getattr(self, name):
                raise PlayoutError(f"{name} does not apply to a toric decoder. Leave it out.")
        if self.stop_at is not None and not 0 <= self.stop_at <= 1:
            raise PlayoutError(f"stop_at is a success rate, from 0 to 1, not {self.stop_at:g}.")

    @classmethod
    def for_algo(cls, values: Values) -> Self:
        """The settings that a user typed, over the defaults of their algorithm."""
        if values.get("algo") == "dqn":
            config = cls.build(DQN_DEFAULTS | {"max_steps": None} | dict(values))
            return dataclasses.replace(config, max_steps=config.step_cap)
        config, plain = cls.build(values), cls()
        shared = {field.name for field in OptimizerConfig.fields()}
        q_only = {field.name for field in (*DQNConfig.fields(), *GuidanceConfig.fields())} - shared
        for name in sorted(q_only | {"reward", "gamma", "n_step"}):
            if getattr(config, name) != getattr(plain, name):
                raise PlayoutError(f"{name} is a setting of Q-learning. Add --algo dqn.")
        return config
