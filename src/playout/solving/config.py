"""The settings of `solve`. Their declared defaults are Deep CFR's on a game whose tree fits."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from playout.errors import PlayoutError
from playout.games import GAMES
from playout.learning.config import MAX_WIDTH, OptimizerConfig
from playout.runs.config import RunConfig
from playout.runs.settings import Settings, setting

TABULAR = ("cfr", "dcfr", "pdcfr")  # The solvers that need the tree, and have no networks.
DEFAULT_ITERATIONS = dict.fromkeys(TABULAR, 1000) | {"deep-cfr": 500, "nfsp": 5000}
DEFAULT_NODES = 3_000_000
MAX_TRAVERSAL = 200_000  # Nodes in one traversal of Deep CFR.
_MAX_BURST_ROWS = 2**24

_LIMITS = ("iterations", "minutes", "stop_at", "eval_every", "checkpoint_every")
ADJUSTABLE = (*_LIMITS, "workers", "worker_timeout", "max_restarts")
"""The settings that may change after a run has started; `workers` only for Deep CFR."""

DEFAULTS: dict[tuple[str, bool], dict[str, object]] = {
    ("deep-cfr", False): {
        "average": "network",
        "iterations": 150,
        "merge": False,
        "updates": 200,
        "policy_updates": 100,
        "learning_rate": 2e-3,
        "policy_learning_rate": 2e-3,
    },
    ("nfsp", True): {
        "average": "network",
        "hidden": (64, 64),
        "batch_size": 2048,
        "updates": 8,
        "policy_updates": 3,
        "layer_norm": True,
        "reservoir": 2_000_000,
        "learning_rate": 1e-2,
        "policy_learning_rate": 1e-2,
        "rate_decay": 0.1,
    },
    ("nfsp", False): {
        "average": "network",
        "hidden": (64, 64),
        "batch_size": 512,
        "updates": 16,
        "policy_updates": 4,
        "buffer": 200_000,
        "recent_share": 0.1,
        "target_every": 32,
        "rate_decay": 1e-3,
        "learning_rate": 1e-3,
        "policy_learning_rate": 1e-3,
    },
}
"""Where the defaults differ, by the algorithm and by whether the tree fits."""


@dataclass(frozen=True, kw_only=True)
class GameConfig(Settings):
    """The task."""

    game: str = setting("", f"{', '.join(GAMES)}, openspiel:NAME or module:Name")
    algo: Literal["cfr", "dcfr", "pdcfr", "deep-cfr", "nfsp"] | None = setting(
        None, "the solver (default: cfr if the tree fits, else deep-cfr, or nfsp for a long game)"
    )
    max_nodes: int = setting(
        DEFAULT_NODES, "the largest tree to flatten, for exact solving and evaluation",
        low=0, high=10**8,
    )  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class BudgetConfig(RunConfig):
    """The run."""

    minutes: float | None = setting(None, "time budget", above=0)
    iterations: int | None = setting(
        None,
        "iterations in all (default: "
        + ", ".join(f"{count} for {algo}" for algo, count in DEFAULT_ITERATIONS.items())
        + ", unless --minutes is given)",
        low=1,
    )
    stop_at: float | None = setting(None, "stop at this exact exploitability", low=0)
    eval_every: int | None = setting(
        None, "iterations between evaluations (default: ever further apart)", low=1
    )
    checkpoint_every: int | None = setting(
        None,
        "iterations between checkpoints (default: every few seconds, in under 2% of the time)",
        low=1,
    )


@dataclass(frozen=True, kw_only=True)
class WorkersConfig(Settings):
    """Workers, for deep-cfr and nfsp."""

    workers: int = setting(0, "other processes that play; 2 with --ray", low=0, high=1024)
    worker_timeout: float = setting(
        120.0, "seconds without an answer before one is replaced", low=2
    )
    max_restarts: int = setting(3, "replacements of one worker in ten minutes", low=0)


@dataclass(frozen=True, kw_only=True)
class NetworksConfig(Settings):
    """Networks, for deep-cfr and nfsp."""

    hidden: tuple[int, ...] = setting((64, 64, 64), "layer widths", low=1, high=MAX_WIDTH)
    layer_norm: bool = setting(False, "normalise each hidden layer")
    batch_size: int = setting(1024, "rows in each update", low=1, high=2**20)
    updates: int = setting(
        60, "updates of each advantage or Q-network in an iteration", low=1, high=10**6
    )
    policy_updates: int = setting(
        20, "updates of each average-policy network in an iteration", low=1, high=10**6
    )
    reservoir: int = setting(1_000_000, "rows of each reservoir in memory", low=2, high=2**31 - 1)
    optimizer: Literal["adam", "rmsprop", "sgd"] = setting("adam", "of the advantage or Q-network")
    learning_rate: float = setting(5e-3, "its first learning rate", above=0)
    grad_clip: float = setting(0.0, "its largest gradient norm; 0 turns clipping off", low=0)
    policy_optimizer: Literal["adam", "rmsprop", "sgd"] = setting(
        "adam", "of the average-policy network"
    )
    policy_learning_rate: float = setting(5e-3, "its first learning rate", above=0)
    policy_grad_clip: float = setting(0.0, "its largest gradient norm, or 0", low=0)
    rate_decay: float = setting(
        0.01, "both rates are divided by the square root of 1 + this * iteration", low=0
    )


@dataclass(frozen=True, kw_only=True)
class DeepCFRConfig(Settings):
    """For deep-cfr."""

    traversals: int = setting(
        4000, "traversals for each seat in an iteration; fewer if they are long", low=1, high=10**7
    )
    average: Literal["exact", "network"] = setting(
        "exact", "keep the exact average of all iterations, or the average-policy network"
    )
    warm_start: bool = setting(True, "fit each advantage network from the last, and not afresh")
    merge: bool = setting(
        True, "merge the rows of each information state, in place of reservoirs; needs the tree"
    )
    disk_gb: float = setting(
        0.0, "let the reservoirs spill to shards, in at most this much of the disk", low=0, high=1e6
    )


@dataclass(frozen=True, kw_only=True)
class NFSPConfig(Settings):
    """For nfsp. Schedules are min + (start - min) / (1 + c * iteration^k)."""

    episodes: int = setting(
        2048, "games in an iteration; fewer if they are long", low=1, high=2**20
    )
    buffer: int = setting(1_000_000, "rows of each seat's replay", low=4, high=2**31 - 1)
    recent_share: float = setting(
        0.003,
        "share of the run so far that replay and the mean of the weights look back on",
        above=0,
        high=1,
    )
    target_every: int = setting(
        2, "updates between copies of the target network", low=1, high=2**31 - 1
    )
    epsilon_start: float = setting(
        0.06, "chance of a random move in a best response", low=0, high=1
    )
    epsilon_min: float = setting(0.0, "its limit", low=0, high=1)
    epsilon_c: float = setting(0.01, "its c", low=0, high=1e9)
    epsilon_k: float = setting(0.5, "its k", low=0, high=10)
    eta_start: float = setting(0.1, "chance that the best response plays a game", above=0, high=1)
    eta_min: float = setting(0.1, "its limit", low=0, high=1)
    eta_c: float = setting(0.01, "its c", low=0, high=1e9)
    eta_k: float = setting(0.5, "its k", low=0, high=10)


_USED_BY: dict[type[Settings], tuple[str, ...]] = {
    WorkersConfig: ("deep-cfr", "nfsp"),
    NetworksConfig: ("deep-cfr", "nfsp"),
    DeepCFRConfig: ("deep-cfr",),
    NFSPConfig: ("nfsp",),
}


@dataclass(frozen=True, kw_only=True)
class SolveConfig(
    GameConfig, BudgetConfig, WorkersConfig, NetworksConfig, DeepCFRConfig, NFSPConfig
):
    """Every setting of a run that `solve` makes."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= len(self.hidden) <= 32:
            raise PlayoutError(f"hidden must have 1 to 32 layers, not {len(self.hidden)}.")
        for name in ("epsilon", "eta"):
            start, least = getattr(self, f"{name}_start"), getattr(self, f"{name}_min")
            if least > start:
                raise PlayoutError(
                    f"{name}_min ({least}) must not be above {name}_start ({start}). Set both."
                )
        rows = max(self.updates, self.policy_updates) * self.batch_size
        if self.algo == "nfsp" and rows > _MAX_BURST_ROWS:
            raise PlayoutError(f"updates times batch_size must be at most {_MAX_BURST_ROWS:,}.")

    def algos_for(self, given: Collection[str]) -> list[str]:
        """The algorithms, in order of preference, on which all these settings have an effect."""
        algos: list[str] = list(DEFAULT_ITERATIONS) if self.algo is None else [self.algo]
        for name in given:
            users = (used for group, used in _USED_BY.items() if name in group.__dataclass_fields__)
            using = next(users, tuple(DEFAULT_ITERATIONS))
            if not set(algos) & set(using):
                flag = "--workers or --ray" if name == "workers" else f"--{name.replace('_', '-')}"
                remedy = f"Drop it, or give --algo {' or '.join(using)}."
                raise PlayoutError(f"{flag} has no effect on {algos[0]}. {remedy}")
            algos = [algo for algo in algos if algo in using]
        return algos

    def epsilon(self, t: int) -> float:
        return polynomial(self.epsilon_start, self.epsilon_min, self.epsilon_c, self.epsilon_k, t)

    def eta(self, t: int) -> float:
        return polynomial(self.eta_start, self.eta_min, self.eta_c, self.eta_k, t)

    def rate_scale(self, t: int) -> float:
        return (1 + self.rate_decay * t) ** -0.5

    def optimizer_of(self, policy: bool) -> OptimizerConfig:
        names = ("optimizer", "learning_rate", "grad_clip")
        return OptimizerConfig(**{n: getattr(self, "policy_" * policy + n) for n in names})


def polynomial(start: float, least: float, c: float, k: float, t: int) -> float:
    return least + (start - least) / (1 + c * t**k)
