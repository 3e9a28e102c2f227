"""The settings of folding."""

import dataclasses
from dataclasses import dataclass
from typing import Literal

from playout.errors import PlayoutError
from playout.runs.config import RunConfig
from playout.runs.settings import Settings, setting

ADJUSTABLE = ("steps", "minutes", "stop_at", "effort", "workers")
"""The settings that may change after a run has started."""

_MAX_SITES = 2**20
_MINUTES = {"remc": 0.4, "swarm": 0.4, "mean-field": 5.0}  # For each sequence.
_TEMPERATURES = {
    "coldest": {"square": 0.3, "cubic": 0.28, "fcc": 0.36},
    "hottest": {"square": 0.5, "cubic": 0.38, "fcc": 0.7},
    "temperature_start": {"square": 0.08, "cubic": 0.1, "fcc": 0.12},
    "temperature_end": {"square": 0.05, "cubic": 0.065, "fcc": 0.08},
}


@dataclass(frozen=True, kw_only=True)
class ModelConfig(Settings):
    """The model."""

    lattice: Literal["square", "cubic", "fcc"] = setting("square", "where residues may lie")
    energy: Literal["hp", "hhpnx"] = setting("hp", "the contact energies")
    amino: bool = setting(False, "the letters are amino acids, even if they look like HP or DNA")


@dataclass(frozen=True, kw_only=True)
class FoldBudget(RunConfig):
    """The run."""

    minutes: float | None = setting(
        None, "time budget, which the sequences share (default: 0.4 for each, or 5 for "
        "mean-field; none with --steps or --effort)",
        above=0,
    )  # fmt: skip
    algo: Literal["remc", "swarm", "mean-field"] = setting("remc", "the solver")
    steps: int | None = setting(None, "moves to try for each sequence, in place of --effort", low=1)
    effort: float | None = setting(
        None, "multiple of the usual moves for a chain's length, so that short ones end early "
        "(default: 1; none with --minutes, --steps or --stop-at)",
        above=0, high=1e6,
    )  # fmt: skip
    stop_at: float | None = setting(None, "stop each sequence at this energy, such as -9")


@dataclass(frozen=True, kw_only=True)
class ReplicaConfig(Settings):
    """Replica exchange."""

    workers: int | None = setting(
        None, "threads, which never change the result (default: one a core)", low=1, high=1024
    )
    replicas: int = setting(8, "chains, each at its own temperature", low=1, high=256)
    coldest: float | None = setting(
        None, "lowest temperature, in units of the typical contact (default: by the lattice)",
        low=0.1, high=100,
    )  # fmt: skip
    hottest: float | None = setting(None, "highest temperature, likewise", low=0.1, high=100)


@dataclass(frozen=True, kw_only=True)
class FoldSwarmConfig(Settings):
    """The swarm."""

    walkers: int | None = setting(
        None, "size of the swarm (default: 131072 / residues, from 32 to 4096)", low=2, high=16_384
    )


@dataclass(frozen=True, kw_only=True)
class AgentsConfig(Settings):
    """Mean-field agents."""

    mean_action: bool = setting(True, "show each residue the mean action of its neighbours")
    sharing: float = setting(
        1.0, "weight in a residue's reward of the ten residues on each side; 0 is its own alone",
        low=0, high=1,
    )  # fmt: skip
    temperature_start: float | None = setting(
        None, "the policy's temperature at the start (default: by the lattice)", low=1e-3, high=100
    )
    temperature_end: float | None = setting(
        None, "its temperature from half the budget on, likewise", low=1e-3, high=100
    )
    rounds: int = setting(250, "simultaneous moves in an episode", low=1, high=1_000_000)
    width: int = setting(32, "of the network's layers", low=1, high=256)
    learning_rate: float = setting(2e-3, "learning rate at the start", above=0)


_OWNERS: dict[str, type[Settings]] = {
    "remc": ReplicaConfig,
    "swarm": FoldSwarmConfig,
    "mean-field": AgentsConfig,
}


@dataclass(frozen=True, kw_only=True)
class FoldConfig(ModelConfig, FoldBudget, ReplicaConfig, FoldSwarmConfig, AgentsConfig):
    """Every setting of a fold. Solvers take one that has been through `resolved`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stop_at is not None and self.stop_at > 0:
            raise PlayoutError(
                "stop_at is an energy, and even a straight chain has 0. "
                f"Did you mean --stop-at {-self.stop_at:g}?"
            )
        if self.coldest and self.hottest and self.coldest > self.hottest:
            raise PlayoutError(
                f"coldest ({self.coldest}) must not be above hottest ({self.hottest}). Set both."
            )

    def resolved(self, records: int = 1) -> "FoldConfig":
        """With the temperatures and the default budget filled in."""
        filled = {
            name: getattr(self, name) or usual[self.lattice]
            for name, usual in _TEMPERATURES.items()
        }
        config = self.replace(filled)
        if self.minutes or self.steps or self.effort:
            return config
        effort = 1.0 if self.stop_at is None else None
        return dataclasses.replace(config, minutes=self.default_minutes(records), effort=effort)

    def check_size(self, residues: int) -> None:
        if self.algo == "swarm" and (self.walkers or 0) * residues > _MAX_SITES:
            raise PlayoutError(
                f"walkers times residues must be at most {_MAX_SITES:,}. For {residues:,} "
                f"residues, give --walkers {_MAX_SITES // residues} or fewer."
            )

    def unused_settings(self) -> list[str]:
        """A sentence for each setting that was changed, but belongs to another algorithm."""
        usual = FoldConfig(lattice=self.lattice).resolved()
        return [
            f"{field.name} is a setting of {algo}, so it has no effect on {self.algo}."
            for algo, group in _OWNERS.items()
            for field in group.fields()
            if algo != self.algo and getattr(self, field.name) != getattr(usual, field.name)
        ]

    def default_minutes(self, records: int) -> float:
        return round(_MINUTES[self.algo] * records, 6)

    def steps_for(self, residues: int) -> int | None:
        """The step budget of one sequence, if it has one."""
        if self.steps is not None or self.effort is None:
            return self.steps
        usual = {
            "remc": 50 * residues**4,
            "swarm": 500 * residues**3,
            "mean-field": 1_000_000,
        }
        return max(1, round(self.effort * usual[self.algo]))
