"""The settings of planning."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from playout.runs.config import RunConfig
from playout.runs.settings import Settings, setting

MAX_WALKERS = 1_000_000
MAX_STEPS = 100_000_000


@dataclass(frozen=True, kw_only=True)
class PlanBudget(RunConfig):
    """The run."""

    samples: int | None = setting(
        None,
        "simulator steps, or Atari frames, for each episode (default: 200000 for wave, 1000000 "
        "for wave on Atari, 10000000 for the others; none with --minutes)",
        low=1,
    )
    stop_at: float | None = setting(None, "stop at this score")


@dataclass(frozen=True, kw_only=True)
class SwarmConfig(Settings):
    """The swarm."""

    algo: Literal["wave", "fmc", "shooting", "uct"] = setting("wave", "the planner")
    walkers: int | None = setting(
        None, "size of the swarm (default: 64, or 14 on Atari)", low=1, high=MAX_WALKERS
    )
    balance: float | None = setting(
        None, "weight of reward against diversity (default: 2, or 3 on Atari)", low=0, high=100
    )
    dt_mean: float | None = setting(
        None, "mean time that a walker holds an action, in dt units "
        "(default: 8 for float observations without masks, 5 on Atari, and else 1)",
        low=0, high=MAX_STEPS,
    )  # fmt: skip
    dt_std: float | None = setting(
        None, "deviation of that time (default: 0, or 3 on Atari)", low=0, high=MAX_STEPS
    )
    min_dt: int = setting(
        1, "its least value, and how long each decision is played", low=1, high=100_000
    )
    dt_unit: int | None = setting(
        None, "steps in a dt unit (default: 1, or 4 on Atari)", low=1, high=100_000
    )
    neighbours: int = setting(
        8, "random others that a walker's distance is measured from", low=1, high=1000
    )
    accumulate: bool = setting(True, "rank walkers by their whole reward, and not by the last")
    standardize: bool = setting(True, "measure distance in each column's deviation over the swarm")
    keep_best: bool = setting(True, "never let the best walker copy another")
    can_win: bool | None = setting(
        None, "a negative reward kills, and a terminal step without one is a win (default: on "
        "for Atari games in which negative rewards are rare)",
    )  # fmt: skip
    sure_wins: bool | None = setting(
        None, "a win needs a positive last reward, as many games are lost without one "
        "(default: on where can_win is on by default)",
    )  # fmt: skip
    skip: int = setting(
        0, "idle steps at the start, rounded up to whole dt units", low=0, high=MAX_STEPS
    )
    max_episode_steps: int | None = setting(
        None,
        "cut episodes off here (default: the environment's time limit, or 10000 if it has none)",
        low=1,
        high=MAX_STEPS,
    )


@dataclass(frozen=True, kw_only=True)
class WaveConfig(Settings):
    """The wave."""

    dt_factors: tuple[float, ...] | None = setting(
        None, "each time that the wave starts afresh, dt_mean is multiplied by the next of these "
        "(default: 0.5 2 0.125 where dt_mean is 8, 1 on Atari or with --dt-mean, and else 1 4)",
        above=0, high=MAX_STEPS,
    )  # fmt: skip
    patience: int = setting(
        6, "times to go back, each twice as far, before a lost life is accepted", low=0, high=30
    )
    prune: bool = setting(True, "drop the branches of the tree that no walker holds")
    record: bool = setting(False, "keep the tree with the run, and an observation in each node")


@dataclass(frozen=True, kw_only=True)
class DecisionConfig(Settings):
    """Planners that decide step by step: fmc, shooting and uct."""

    horizon: int | None = setting(
        None, "steps to look ahead; a decision costs walkers × horizon samples at most "
        "(default: 24, or 64 on Atari)",
        low=1, high=MAX_STEPS,
    )  # fmt: skip
    settle: int = setting(
        8, "rounds of cloning by reward alone before fmc's walkers vote", low=0, high=1000
    )
    adaptive: bool = setting(False, "let fmc adjust its walkers, budget and balance as it goes")
    max_walkers: int | None = setting(
        None, "the most walkers of --adaptive (default: twice --walkers)", low=1, high=MAX_WALKERS
    )
    max_decision_samples: int | None = setting(
        None, "its largest budget for a decision (default: twice walkers × horizon)", low=1
    )
    min_horizon: int = setting(
        4, "its budget never falls below walkers times this", low=1, high=MAX_STEPS
    )
    exploration: float = setting(
        1.0, "the exploration constant of uct, on returns scaled to 0 and 1", low=0
    )


@dataclass(frozen=True, kw_only=True)
class SearchConfig(PlanBudget, SwarmConfig, WaveConfig, DecisionConfig):
    """Every setting of a search. Planners take one that has been through `resolved`."""


class Hooks(NamedTuple):
    """The user's own functions. docs/planning.md gives their arguments."""

    prior: Callable[..., Any] | None = None
    dt: Callable[..., Any] | None = None
    reward: Callable[..., Any] | None = None
    end: Callable[..., Any] | None = None
    observation: Callable[..., Any] | None = None
