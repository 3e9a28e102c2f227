"""The settings of planning."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from playout.errors import PlayoutError
from playout.runs.config import RunConfig
from playout.runs.settings import Settings, setting

if TYPE_CHECKING:
    from playout.planning.contract import Duration, OutcomeHook, Prior

MAX_WALKERS = 1_000_000
MAX_STEPS = 100_000_000

LIMITS = ("samples", "minutes", "stop_at")
"""The settings that stop an episode. Each is a stop reason too."""

ADJUSTABLE = (*LIMITS, "workers", "worker_timeout")
"""The settings that may change after a plan has started."""

DECIDING = ("icem", "fmc", "shooting", "uct")
"""The planners that decide step by step."""

AS_RELEASED = {"archive": 0, "memory": False, "smoothness": 0.0}
"""The methods of release 0.1.0, whose plans store none of these settings."""

# The settings that only some planners read, by those planners.
_READ_BY = {
    ("wave",): "dt_factors patience prune archive",
    ("icem",): "rounds elites kept_elites weighting temperature momentum",
    ("fmc", "icem"): "memory smoothness spread",
    ("wave", "fmc", "shooting", "uct"): "dt_mean dt_std",
    ("fmc",): "settle adaptive max_walkers max_decision_samples min_horizon",
    ("uct",): "exploration",
    ("wave", "fmc"): "balance neighbours accumulate standardize keep_best",
    DECIDING: "horizon",
}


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

    algo: Literal["wave", "fmc", "icem", "shooting", "uct"] = setting("wave", "the planner")
    walkers: int | None = setting(
        None, "size of the swarm (default: 64, or 8 on Atari)", low=1, high=MAX_WALKERS
    )
    balance: float | None = setting(
        None, "weight of reward against diversity (default: 2, or 3 on Atari)", low=0, high=100
    )
    dt_mean: float | None = setting(
        None, "mean time that a walker holds an action, in dt units "
        "(default: 8 for float observations without masks, but 4 there for fmc unless actions "
        "are Box; 5 on Atari, and else 1)",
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
        6, "a lost life is accepted once retries have gone back 4 × 2^patience iterations in all",
        low=0, high=30,
    )  # fmt: skip
    archive: int | None = setting(
        None, "states to keep for exploring when the swarm is stuck; 0 gives the plain wave "
        "(default: 4096, or fewer if they are large)",
        low=0, high=MAX_WALKERS,
    )  # fmt: skip
    prune: bool = setting(True, "drop the branches of the tree that no walker holds")
    record: bool = setting(False, "keep the tree with the run, and an observation in each node")


@dataclass(frozen=True, kw_only=True)
class DecisionConfig(Settings):
    """Planners that decide step by step: fmc, icem, shooting and uct."""

    horizon: int | None = setting(
        None, "steps to look ahead; a decision costs walkers × horizon samples at most "
        "(default: 24, or 64 on Atari)",
        low=1, high=MAX_STEPS,
    )  # fmt: skip
    memory: bool = setting(True, "start each decision from the best plan of the last")
    smoothness: float | None = setting(
        None, "for Box actions, the power of noise falls as frequency to this exponent; with 0, "
        "icem draws white noise and fmc holds uniform actions (default: 0.25 for icem, 2 for fmc)",
        low=0, high=10,
    )  # fmt: skip
    spread: float = setting(
        1.0, "the deviation of that noise, as a share of half the action's range", above=0, high=100
    )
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
class ICEMConfig(Settings):
    """The cross-entropy method, icem."""

    rounds: int = setting(3, "rounds that share a decision's walkers", low=1, high=1000)
    elites: int = setting(
        2, "the best plans of a round, which the next is fitted to", low=1, high=MAX_WALKERS
    )
    kept_elites: int = setting(
        1, "the best of those, which the next round and decision keep", low=0, high=MAX_WALKERS
    )
    weighting: Literal["elites", "mppi"] = setting(
        "elites", "fit to the elites alike, or to all plans weighted by exp(return / λ)"
    )
    temperature: float = setting(
        0.3, "λ of --weighting mppi, in deviations of a round's returns", above=0
    )
    momentum: float = setting(0.1, "share of the last round's fit that stays", low=0, high=1)


@dataclass(frozen=True, kw_only=True)
class SearchConfig(PlanBudget, SwarmConfig, WaveConfig, DecisionConfig, ICEMConfig):
    """Every setting of a search. Planners take one that has been through `resolved`."""

    @property
    def period(self) -> int:
        """The steps that a decision is played for."""
        return self.min_dt * (self.dt_unit or 1)

    def unused(self, given: Iterable[str]) -> Iterator[str]:
        """A notice for each given setting that belongs to other planners."""
        for name, (algos, names) in itertools.product(given, _READ_BY.items()):
            if name in names.split() and self.algo not in algos:
                flag, others = name.replace("_", "-"), " or ".join(algos)
                yield f"--{flag} is for --algo {others}, and has no effect on {self.algo}."


class ResolvedConfig(SearchConfig):
    """For the type checker: the settings that `defaults.resolved` never leaves unset."""

    walkers: int
    balance: float
    dt_mean: float
    dt_std: float
    dt_unit: int
    dt_factors: tuple[float, ...]
    archive: int
    smoothness: float
    can_win: bool
    max_episode_steps: int
    horizon: int
    max_walkers: int
    max_decision_samples: int


@dataclass(frozen=True, kw_only=True)
class TaskConfig(Settings):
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
class PlanConfig(TaskConfig, SearchConfig):
    """Every setting of a run that `plan` makes."""

    def limits(self) -> dict[str, float | None]:
        return {name: getattr(self, name) for name in LIMITS}


class Hooks(NamedTuple):
    """The user's own functions. docs/planning.md gives their arguments."""

    prior: "Prior | None" = None
    dt: "Duration | None" = None
    reward: "OutcomeHook | None" = None
    end: "OutcomeHook | None" = None
    observation: "OutcomeHook | None" = None

    def given(self) -> dict[str, object]:
        return {name: hook for name, hook in self._asdict().items() if hook is not None}

    def check(self) -> None:
        for name, hook in self.given().items():
            if not callable(hook):
                remedy = " For a number of steps, set dt_mean." if name == "dt" else ""
                raise PlayoutError(f"{name} must be a function, not {hook!r}.{remedy}")
