"""The settings that several algorithms share. Each has its own in its file in `algorithms`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

from playout.errors import PlayoutError
from playout.runs.budget import Changes, extended
from playout.runs.config import RunConfig
from playout.runs.files import Tree
from playout.runs.settings import Settings, Values, setting

DEFAULT_STEPS = 100_000
DEFAULT_BUFFER = 500_000
MAX_EPISODES = 1_000_000
MAX_EVALUATION_ENVS = 32
MAX_WIDTH = 16_384
SMALL_GROUP = 16  # Agents. Those of a larger group are a crowd, and are not told apart.
_MAX_BURST_ROWS = 2**22

ADJUSTABLE = (
    *("steps", "minutes", "stop_at", "checkpoint_every", "eval_every"),
    *("actors", "actor_timeout", "max_restarts"),
)
"""The settings that may change after a run has started."""


@dataclass(frozen=True, kw_only=True)
class BudgetConfig(RunConfig):
    """The run."""

    steps: int | None = setting(
        None,
        f"environment steps in all (default: {DEFAULT_STEPS}, unless --minutes is given)",
        low=1,
    )
    stop_at: float | None = setting(
        None, "stop once an evaluation reaches this return and fresh episodes confirm it"
    )
    checkpoint_every: int | None = setting(
        None,
        "steps between checkpoints (default: every few seconds, in under 2% of the time)",
        low=1,
    )


@dataclass(frozen=True, kw_only=True)
class EvaluationConfig(Settings):
    """Evaluation."""

    eval_every: int | None = setting(
        None, "steps between evaluations (default: a twentieth of the budget)", low=1
    )
    eval_episodes: int = setting(16, "episodes in each evaluation", low=1, high=MAX_EPISODES)
    confirm_episodes: int = setting(
        100, "episodes that confirm --stop-at, and that choose among the best policies at the end",
        low=1, high=MAX_EPISODES,
    )  # fmt: skip
    keep_best: int = setting(3, "how many of the best evaluated policies to keep", low=1, high=100)


@dataclass(frozen=True, kw_only=True)
class ActorsConfig(Settings):
    """Actors in other processes."""

    actors: int = setting(
        0, "workers that each step --envs environments; 0 is the single loop", low=0, high=1024
    )
    actor_timeout: float = setting(30.0, "seconds of silence after which an actor has hung", low=2)
    max_restarts: int = setting(3, "replacements of one actor in ten minutes", low=0)


@dataclass(frozen=True, kw_only=True)
class TrainerConfig(BudgetConfig, EvaluationConfig, ActorsConfig):
    """Observations and rewards."""

    envs: int = setting(
        8,
        "environments stepped together; for each of N actors, 8 / N and at least 2 in train",
        low=1,
        high=65_536,
    )
    gamma: float = setting(0.99, "discount", low=0, high=1)
    normalize_observations: bool = setting(
        True, "standardise Box observations by their running mean and deviation"
    )
    normalize_rewards: bool = setting(True, "learn values in units of the typical reward")
    clip_rewards: bool = setting(False, "learn from the sign of each reward; returns stay whole")

    def with_budget(self, default_steps: int = DEFAULT_STEPS) -> Self:
        """The config with its step budget and its evaluation period resolved."""
        steps = default_steps if self.steps is None and self.minutes is None else self.steps
        period = self.eval_every or _usual_period(2 * default_steps if steps is None else steps)
        return self.replace({"steps": steps, "eval_every": period})

    def extended(self, checkpoint: Tree | None, changes: Changes) -> Self:
        """The config for a resume. A default evaluation period follows a new total of steps."""
        new = extended(self, checkpoint, changes)
        if new.steps and self.steps and self.eval_every == _usual_period(self.steps):
            return new.replace({"eval_every": changes.get("eval_every", _usual_period(new.steps))})
        return new


def _usual_period(steps: int) -> int:
    return max(1000, steps // 20)


@dataclass(frozen=True, kw_only=True)
class MultiAgentConfig(Settings):
    """Many agents."""

    share: Literal["spaces", "teams", "none"] = setting(
        "spaces", "who shares a network: all with equal spaces, those in one team, or nobody"
    )
    groups: Values | None = setting(  # noqa: RUF009
        None, 'agents that share a network whatever --share says, as in {"scouts": ["scout_*"]}'
    )
    teams: Values | None = setting(  # noqa: RUF009
        None, "the agents of each side, written as --groups is (default: by their names)"
    )
    agent_ids: bool | None = setting(
        None, f"tell a network which agent it acts for (default: in groups of up to {SMALL_GROUP})"
    )
    compete: bool | None = setting(
        None, "teams compete, so deliver the latest policy (default: if their returns differ)"
    )
    eval_against: Literal["random"] | None = setting(
        None, "evaluate each team in turn against random agents, and not in self-play"
    )


@dataclass(frozen=True, kw_only=True)
class ApeXConfig(Settings):
    """Ape-X, with --actors."""

    block_steps: int = setting(128, "steps that an actor sends at a time", low=1, high=2**20)
    actor_epsilons: tuple[float, ...] = setting(
        (), "epsilons to spread over the actors' environments, in place of Ape-X's own",
        low=0, high=1,
    )  # fmt: skip
    decay_to_ladder: bool = setting(
        True, "let each environment's epsilon fall to its own value by the epsilon schedule"
    )
    min_update_share: float = setting(
        1.0, "actors wait unless the learner has made this share of the single loop's updates",
        above=0, high=1,
    )  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class LoopConfig(TrainerConfig, ApeXConfig):
    """Replay."""

    warmup: int = setting(1000, "steps of random actions before the first update", low=0)
    learn_every: int = setting(
        64, "steps between bursts of updates, counted over all environments", low=1
    )
    updates: int = setting(16, "updates in each burst", low=1, high=65_536)
    overlap: bool = setting(
        False, "make each burst on a second core or a GPU, while the next steps are collected"
    )
    average_over: int = setting(
        0, "evaluate and deliver the policy's average over about this many updates", low=0
    )
    batch_size: int = setting(64, "transitions in each update", low=1, high=65_536)
    n_step: int = setting(5, "rewards summed before bootstrapping", low=1, high=1000)
    buffer: int | None = setting(
        None,
        f"rows of replay (default: {DEFAULT_BUFFER}, or as many as fit in 2 GB)",
        low=1,
        high=2**31 - 1,
    )
    recency: float = setting(
        0.0, "replay new transitions more: at 1, half of the draws are from the newest quarter",
        low=0, high=3,
    )  # fmt: skip
    prioritized: bool = setting(
        False, "replay transitions in proportion to their error; on if --actors may run ahead"
    )
    alpha: float = setting(0.6, "priority exponent", low=0, high=1)
    beta: float = setting(0.4, "importance-weight exponent at the start", low=0, high=1)
    beta_end: float = setting(1.0, "importance-weight exponent at the end", low=0, high=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.buffer is not None and self.buffer < self.smallest_buffer:
            period = "block_steps" if self.actors else "learn_every"
            raise PlayoutError(
                f"buffer must be at least {self.smallest_buffer:,} with these values of envs, "
                f"{period} and n_step, not {self.buffer:,}."
            )
        if self.recency and self.prioritized:
            raise PlayoutError(
                "recency and prioritized are two ways to choose what is replayed. "
                "Give --recency 0 or --no-prioritized."
            )
        if self.updates * self.batch_size > _MAX_BURST_ROWS:
            raise PlayoutError(
                f"updates times batch_size must be at most {_MAX_BURST_ROWS:,}. "
                "Lower updates and learn_every together."
            )

    @property
    def random_steps(self) -> int:
        """How many steps at the start take random actions."""
        return self.warmup

    @property
    def overlaps(self) -> bool:
        """Whether bursts run in a thread of their own. With actors they need none."""
        return self.overlap and not self.actors

    @property
    def smallest_buffer(self) -> int:
        """Two of the largest blocks, in which every step ends an episode and so takes two rows."""
        steps = self.block_steps if self.actors else self.learn_every
        return 4 * (steps + self.envs * (self.n_step + getattr(self, "frames", 1)))

    @property
    def recorded_steps(self) -> int:
        """How many steps a stored transition spans."""
        return self.n_step

    def unused_settings(self, usual: Values) -> Iterator[str]:
        """A sentence for each setting that differs from the `usual` ones, and has no effect.

        It is no error, as a resume can change `actors` and `steps`.
        """
        defaults = {field.name: field.default for field in self.fields()} | usual
        for name in (name for name in self.values() if getattr(self, name) != defaults[name]):
            ladder = name.startswith("epsilon_end" if self.decay_to_ladder else "epsilon_")
            if name == "actor_epsilons" and not self.actors:
                yield "--actor-epsilons applies only with --actors."
            elif ladder and self.actors:
                yield (
                    f"With actors, {name} has no effect here. Their epsilons come from "
                    "--actor-epsilons or the ladder, and fall to those with --decay-to-ladder."
                )
            elif name == "overlap" and self.overlap and self.actors:
                yield "With actors, overlap has no effect: they collect during updates anyway."
            elif name in ("recency", "overlap") and self.steps == 0:
                yield f"{name} has no effect on a run that takes no steps."
            elif name in ("alpha", "beta", "beta_end") and not self.prioritized:
                yield f"{name} has no effect without --prioritized."
            elif name == "average_over" and 0 < self.average_over <= self.updates:
                yield f"average_over has no effect unless it is above updates, {self.updates}."


@dataclass(frozen=True, kw_only=True)
class DemoConfig(Settings):
    """Demonstrations and logged steps, with --demos or --data."""

    pretrain_updates: int = setting(2000, "updates on them alone, before the first step", low=0)
    demo_share: float = setting(0.25, "their share of each later batch", low=0, high=1)
    imitation: float = setting(10.0, "weight of the loss that favours their actions", low=0)
    imitation_fraction: float = setting(
        0.5, "share of the budget in which that weight falls to 0", low=0, high=1
    )
    backward_share: float = setting(
        0.0, "share of the environments whose episodes start along a plan", low=0, high=1
    )


@dataclass(frozen=True, kw_only=True)
class PruningConfig(Settings):
    """Pruning."""

    sparsity: float = setting(0.0, "share of the policy's weights to make zero", low=0, high=0.999)
    prune_start: float = setting(0.1, "share of the budget before pruning starts", low=0, high=0.95)
    prune_end: float = setting(0.6, "share of the budget by which it is done", low=0, high=0.95)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prune_end < self.prune_start:
            raise PlayoutError(
                f"prune_end ({self.prune_end}) must not be below prune_start ({self.prune_start}). "
                "Set both."
            )


@dataclass(frozen=True, kw_only=True)
class OptimizerConfig(Settings):
    """The optimiser."""

    optimizer: Literal["adam", "rmsprop", "sgd", "muon"] = setting("adam", "the update rule")
    learning_rate: float = setting(2e-3, "learning rate at the start", above=0)
    final_rate_share: float = setting(
        0.02, "share of that rate left at the end of its linear decay; 1 keeps it constant",
        low=0, high=1,
    )  # fmt: skip
    grad_clip: float = setting(0.0, "largest gradient norm; 0 turns clipping off", low=0)


@dataclass(frozen=True, kw_only=True)
class ExplorationConfig(Settings):
    """Exploration."""

    epsilon_schedule: Literal["linear", "multiplicative"] = setting("linear", "how epsilon falls")
    epsilon_start: float = setting(1.0, "chance of a random action at the start", low=0, high=1)
    epsilon_end: float = setting(0.03, "that chance once it has fallen", low=0, high=1)
    epsilon_fraction: float = setting(0.2, "share of the budget in which it falls", low=0, high=1)
    epsilon_decay: float | None = setting(
        None, "factor per step of the multiplicative schedule, in place of --epsilon-fraction",
        above=0, high=1,
    )  # fmt: skip

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.epsilon_end > self.epsilon_start:
            raise PlayoutError(
                f"epsilon_end ({self.epsilon_end}) must not be above epsilon_start "
                f"({self.epsilon_start}). Set both."
            )
        if self.epsilon_decay is not None and self.epsilon_schedule != "multiplicative":
            raise PlayoutError("epsilon_decay needs --epsilon-schedule multiplicative.")


@dataclass(frozen=True, kw_only=True)
class TDConfig(ExplorationConfig, OptimizerConfig):
    """Temporal-difference learning."""

    loss: Literal["squared", "huber"] = setting(
        "squared", "loss on the TD error; qrdqn always takes the quantile Huber loss"
    )
    huber_delta: float = setting(1.0, "error at which a Huber loss turns linear", above=0)
    tau: float = setting(0.02, "step of a soft target after each update", above=0, high=1)


@dataclass(frozen=True, kw_only=True)
class NetworkConfig(Settings):
    """The network."""

    hidden: tuple[int, ...] = setting((128, 128), "layer widths", low=1, high=MAX_WIDTH)
    encoder: Literal["small", "motion", "nature", "flat"] = setting(
        "small", "convolutions: two for a CPU, three on changes between frames, Mnih's, or none"
    )
    layer_norm: bool = setting(True, "normalise each hidden layer")

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.hidden) > 32:
            raise PlayoutError(f"hidden must have at most 32 layers, not {len(self.hidden)}.")

    @property
    def shrinks(self) -> bool:
        """Whether the encoder reads pictures that have been averaged down."""
        return self.encoder in ("small", "motion")
