"""What a kind of run has to provide: a `Task` that does the work, and a `Kind` that opens it."""

import abc
from collections.abc import Callable, Collection, Generator, Iterable
from contextlib import AbstractContextManager
from typing import Generic, NamedTuple, TypeVar

from playout.runs.budget import Budget
from playout.runs.config import RunConfig
from playout.runs.files import Tree
from playout.runs.folder import Parts, RunFolder
from playout.runs.results import Event, RunResult

R = TypeVar("R", bound=RunResult, covariant=True)

Work = Generator[Tree | Event | None, None, str]
"""What `Task.advance` gives. It yields wherever the task can be saved, and returns a stop reason.

A dict is a row for the metrics, with its `event`; the runner adds `seconds`. An `Event` is a row
that another run has logged, for the callbacks alone.
"""

Say = Callable[[str], None]
"""Shows the user a line, unless the run is quiet."""


class Task(abc.ABC, Generic[R]):
    """The work of one run, new or restored from `checkpoint`, in a folder that is open for writing.

    Making one must write nothing, since a resume may still be refused.
    """

    unit = "steps"  # The setting that holds the budget's total. `count` is in this unit.
    save_seconds = 0.0  # About how long a checkpoint takes, where the first is much quicker.

    def __init__(
        self, folder: RunFolder, config: RunConfig, checkpoint: Tree | None, title: str
    ) -> None:
        self.folder, self.config, self.checkpoint, self.title = folder, config, checkpoint, title

    @property
    @abc.abstractmethod
    def count(self) -> int:
        """How much work is done."""

    @abc.abstractmethod
    def advance(self, budget: Budget) -> Work:
        """Work until the budget is spent or a target is reached, and yield often.

        The runner may stop at any yield, and always saves at the first, which should come before
        any of the user's code runs. A run that has nothing left to do returns without yielding.
        """

    @abc.abstractmethod
    def save(self) -> tuple[Tree, Parts]:
        """The state and its large parts. The runner adds `seconds`, `furthest`, `stop_reason`."""

    @abc.abstractmethod
    def publish(self) -> None:
        """Write what `load` opens. It follows each checkpoint, and the resume of a finished run."""

    @abc.abstractmethod
    def result(self, stop_reason: str, seconds: float) -> R:
        """What the call gives back."""

    @abc.abstractmethod
    def status(self) -> str:
        """The line of progress. The runner adds the time that is left."""

    def used(self, budget: Budget) -> float:
        """The share of the run that is done."""
        return budget.used(self.count)

    def warming_up(self) -> bool:
        """True while the work is quicker than it will be later."""
        return False

    def finish(self) -> Iterable[Tree | Event]:
        """The last rows. It comes before the last checkpoint, whatever stops the run."""
        return ()

    def wants_checkpoint(self) -> bool:
        """True to be saved now, ahead of the usual period."""
        return False

    def survives(self, error: BaseException) -> bool:
        """Whether the task can still be saved after `advance` has raised this."""
        return False

    @property
    def earlier_reason(self) -> str | None:
        """Why the run had ended by itself before this resume, if it had."""
        reason = (self.checkpoint or {}).get("stop_reason")
        return None if reason in ("interrupted", "callback") else reason


class Kind(NamedTuple):
    """What can be done with a stored run of one kind.

    Each function takes the `RunFolder` first. Its keyword-only arguments are the options that this
    kind accepts from the public function of the same name; others are refused in its place.
    """

    noun: str  # For messages: "a plan".
    command: str  # What makes it: "toric train". That command's module has `describe`.
    adjustable: Collection[str]  # The settings that a resume may change.
    resume: Callable[..., AbstractContextManager[Task[RunResult]]]  # Then `Changes` and a `Say`.
    load: Callable[..., object]
    evaluate: Callable[..., object]  # Then a `range`: a seed for each episode.
    export: Callable[..., bytes | dict[str, bytes]] | None = None  # A file, or several by name.
    suffix: str = ""  # Of the exported file.
    episodes: Callable[[RunFolder], int] = lambda _: 100  # How many `evaluate` plays by default.
