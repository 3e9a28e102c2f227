"""What the driver needs from a solver."""

from collections.abc import Callable
from typing import Protocol

from playout.runs.files import Tree
from playout.runs.folder import Parts

Load = Callable[[str], Tree]
"""Reads a part of the latest checkpoint."""


class Solver(Protocol):
    """Between two calls of `iterate`, its state is whole."""

    iterations: int
    steps: int  # Decisions that it has visited.
    updates: int  # Gradient steps.

    def iterate(self, most: int) -> dict[str, float]:
        """Make one iteration, or up to `most` if they are very quick. Gives their metrics."""

    def policies(self) -> dict[str, Tree]:
        """The average policy by each way of averaging, in a form that `players.stored` reads."""

    def save(self) -> tuple[Tree, Parts]: ...

    def restore(self, state: Tree, load: Load) -> None: ...

    def committed(self, load: Load) -> None:
        """What `save` gave last is now the latest checkpoint."""

    def wants_checkpoint(self) -> bool:
        """Whether it has written files that only a checkpoint can keep."""
