"""The settings of the pipeline and of its scheduler."""

from dataclasses import dataclass
from typing import TypedDict

from playout.runs.config import MAX_SEED
from playout.runs.settings import Settings, setting

MAX_CYCLES = 10_000_000


@dataclass(frozen=True, kw_only=True)
class MachineConfig(Settings):
    """The machine."""

    forwarding: bool = setting(True, "pass results to the stages that need them")
    max_cycles: int = setting(MAX_CYCLES, "stop an endless loop after this many cycles", low=1)


@dataclass(frozen=True, kw_only=True)
class ScheduleConfig(MachineConfig):
    """The search."""

    seed: int = setting(0, "the same seed gives the same result", low=0, high=MAX_SEED)
    walkers: int = setting(1024, "size of the swarm", low=2, high=100_000)
    waves: int = setting(8, "searches of each block, of which the best is kept", low=1, high=1000)


class ScheduleSettings(TypedDict, total=False):
    """The fields of `ScheduleConfig`, as the keyword arguments of `schedule`."""

    forwarding: bool
    max_cycles: int
    seed: int
    walkers: int
    waves: int
