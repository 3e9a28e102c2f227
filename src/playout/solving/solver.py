"""The base class of the solvers."""

import abc

from playout.replay.columns import Load
from playout.runs.files import Tree
from playout.runs.folder import Parts


class Solver(abc.ABC):
    """It can be saved between any two calls of `iterate`."""

    iterations = 0
    steps = 0  # Decisions that it has visited.
    updates = 0  # Gradient steps.

    @abc.abstractmethod
    def iterate(self, most: int) -> dict[str, float]:
        """Make one iteration, or up to `most` if they are very quick. Gives their metrics."""

    @abc.abstractmethod
    def policies(self) -> dict[str, Tree]:
        """The average policy by each way of averaging, as `players.from_stored` reads it."""

    @abc.abstractmethod
    def save(self) -> tuple[Tree, Parts]: ...

    @abc.abstractmethod
    def restore(self, state: Tree, load: Load) -> None: ...

    def committed(self, load: Load) -> None:  # noqa: B027
        """What `save` gave last is now the latest checkpoint."""

    def wants_checkpoint(self) -> bool:
        """Whether it has written files that only a checkpoint can keep."""
        return False
