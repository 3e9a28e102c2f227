"""The settings of `postflop`."""

import dataclasses
from dataclasses import dataclass
from typing import Self

from playout.errors import PlayoutError
from playout.runs.config import RunConfig
from playout.runs.settings import Settings, setting

MAX_CHIPS = 10**8
STOP_AT = 0.5
ITERATIONS = 10_000

ADJUSTABLE = ("iterations", "minutes", "stop_at", "eval_every", "workers", "memory_gb")
"""The settings that may change after a run has started."""


@dataclass(frozen=True, kw_only=True)
class SpotConfig(Settings):
    """The spot."""

    board: str | None = setting(None, "three, four or five cards, such as Td9d6h")
    oop: str | None = setting(None, "the range that acts first, such as 'TT+,AQs+,KQo:0.5'")
    ip: str | None = setting(None, "the other range")
    pot: int | None = setting(None, "chips in the pot", low=1, high=MAX_CHIPS)
    stack: int | None = setting(None, "the effective stack, in chips", low=0, high=MAX_CHIPS)
    locks: dict[str, object] = setting(  # noqa: RUF009
        {}, 'strategies to keep fixed, by line: {"check": {"KK+": {"check": 1}}}'
    )


@dataclass(frozen=True, kw_only=True)
class SizesConfig(Settings):
    """Sizes. Write 'OOP / IP' to give each player their own, and 'none' for none."""

    bets: str = setting("75%", "shares of the pot, and a for all-in: 33%,75%,a")
    raises: str = setting("3x", "also multiples of the bet faced: 2.5x,60%")
    flop_bets: str | None = setting(None, "in place of --bets on the flop")
    turn_bets: str | None = setting(None, "on the turn")
    river_bets: str | None = setting(None, "on the river")
    flop_raises: str | None = setting(None, "in place of --raises on the flop")
    turn_raises: str | None = setting(None, "on the turn")
    river_raises: str | None = setting(None, "on the river")
    max_raises: int | None = setting(None, "raises in one street (default: no cap)", low=0)
    all_in_at: float = setting(
        100.0, "a bet of this percentage of a player's chips is all-in", above=0, high=100
    )


@dataclass(frozen=True, kw_only=True)
class BudgetConfig(RunConfig):
    """The run."""

    minutes: float | None = setting(None, "time budget", above=0)
    stop_at: float | None = setting(
        None, f"exploitability to stop at, as a percentage of the pot (default: {STOP_AT})", low=0
    )
    iterations: int | None = setting(
        None, f"iterations at most (default: {ITERATIONS}, unless --minutes is given)", low=1
    )
    eval_every: int | None = setting(
        None, "iterations between evaluations (default: fewer as the target nears)", low=1
    )
    workers: int | None = setting(None, "threads (default: one for each core)", low=1, high=1024)
    isomorphism: bool = setting(True, "solve once the runouts that differ only by suits")
    memory_gb: float | None = setting(
        None, "refuse a tree that needs more (default: the memory that is free)", above=0
    )


@dataclass(frozen=True, kw_only=True)
class PostflopConfig(SpotConfig, SizesConfig, BudgetConfig):
    """Every setting of a run that `postflop` makes."""

    def resolved(self) -> Self:
        """For a new run: with the default budget. A resume may lift a limit, which is then None."""
        names = {"board": "a board"} | {n: f"--{n}" for n in ("oop", "ip", "pot", "stack")}
        if missing := [flag for name, flag in names.items() if getattr(self, name) is None]:
            raise PlayoutError(
                f"A spot needs {', '.join(missing)}. For example: playout postflop Ks8h5d2c "
                "--oop 'TT+,AQs+' --ip '99-22,KQ' --pot 100 --stack 400"
            )
        return dataclasses.replace(
            self,
            stop_at=STOP_AT if self.stop_at is None else self.stop_at,
            iterations=self.iterations or (None if self.minutes else ITERATIONS),
        )
