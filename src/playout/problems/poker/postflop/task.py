"""The task of a `postflop` run: iterate, and find the exploitability at intervals."""

import functools
from collections.abc import Iterator

from playout.problems.poker.cards import spell
from playout.problems.poker.postflop.config import PostflopConfig
from playout.problems.poker.postflop.position import Position
from playout.problems.poker.postflop.results import PostflopResult
from playout.problems.poker.postflop.solution import SpotNode, pieces_of, stored_sums
from playout.problems.poker.postflop.solver import Solver
from playout.runs.budget import Budget
from playout.runs.files import Tree
from playout.runs.folder import Parts, RunFolder
from playout.runs.task import Task, Work
from playout.solving.sparkline import sparkline

_FIRST_GAP = 10
_SAVED_PER_SECOND = 200e6  # Bytes of the solver, with its policy, on an ordinary disk.


class PostflopTask(Task[PostflopResult]):
    unit = "iterations"
    config: PostflopConfig

    def __init__(
        self, folder: RunFolder, config: PostflopConfig, checkpoint: Tree | None, solver: Solver
    ) -> None:
        self._board = spell(solver.runouts.cards[0])
        verb = "Resuming" if checkpoint else "Solving"
        title = f"{verb} {self._board} ({max(1, solver.nbytes / 1e6):,.0f} MB)"
        super().__init__(folder, config, checkpoint, title)
        self._solver, self.save_seconds = solver, solver.nbytes / _SAVED_PER_SECOND
        self._latest: Tree = {}  # The last evaluation's row.
        self._curve: list[list[float]] = []  # Its iteration and percentage, and earlier ones'.
        self._due = config.eval_every or _FIRST_GAP
        if checkpoint is not None:
            solver.iterations, self._due = checkpoint["iterations"], checkpoint["due"]
            self._latest, self._curve = checkpoint["latest"], checkpoint["curve"]
            for name, piece in pieces_of(solver).items():
                for array, stored in folder.load_part(name).items():
                    self._part(piece)[array][:] = stored

    @property
    def count(self) -> int:
        return self._solver.iterations

    def advance(self, budget: Budget) -> Work:
        while True:
            spent = budget.spent(self.count) if self.count else None
            if spent or self.count >= self._due:
                yield from self.finish()
                if self.count >= self._due:
                    self._due = self.count + (self.config.eval_every or self._gap())
            target = self.config.stop_at
            fresh = self._latest.get("iterations") == self.count
            if fresh and target is not None and self._curve[-1][1] <= target:
                return "stop_at"
            if spent:
                return spent
            yield None
            self._solver.iterate()

    def finish(self) -> Iterator[Tree]:
        """The evaluation of this iteration, unless it has one."""
        if self._latest.get("iterations") != self.count:
            verdict = self._solver.judge()
            percent = 100 * verdict.exploitability / self._solver.betting.pot
            self._latest = {"iterations": self.count, **verdict._asdict()}
            self._curve = [*self._curve[-199:], [self.count, percent]]
            yield {"event": "evaluation", **self._latest, "percent_of_pot": percent}

    def _gap(self) -> int:
        """Iterations until the target may be reached, if exploitability falls as 1 / t²."""
        ratio = self._curve[-1][1] / self.config.stop_at if self.config.stop_at else 2.0
        return max(
            3, min(round(self.count * (ratio**0.5 - 1)), max(2 * _FIRST_GAP, self.count // 4))
        )

    def save(self) -> tuple[Tree, Parts]:
        state = {"iterations": self.count, "due": self._due}
        parts = {
            name: functools.partial(self._part, at) for name, at in pieces_of(self._solver).items()
        }
        return state | {"latest": self._latest, "curve": self._curve}, parts

    def _part(self, piece: slice) -> Tree:
        return {"regrets": self._solver.regrets[piece], "sums": stored_sums(self._solver, piece)}

    def publish(self) -> None:
        judged = self._latest if self._latest.get("iterations") == self.count else {}
        pieces = list(pieces_of(self._solver).items())
        first = stored_sums(self._solver, pieces[0][1]) if pieces else None
        parts: Parts = {
            name: functools.partial(dict, sums=stored_sums(self._solver, at))
            for name, at in pieces[1:]
        }
        self.folder.save_policy(judged | {"iterations": self.count, "sums": first}, parts)

    def result(self, stop_reason: str, seconds: float) -> PostflopResult:
        return PostflopResult(
            run=str(self.folder.path),
            board=self._board,
            pot=self._solver.betting.pot,
            frequencies=SpotNode(Position.start(self._solver)).frequencies,
            seconds=seconds,
            stop_reason=stop_reason,
            tree_bytes=self._solver.nbytes,
            **self._latest,
        )

    def used(self, budget: Budget) -> float:
        target, curve = self.config.stop_at, self._curve
        if not (target and curve and curve[-1][0]):
            return budget.used(self.count)
        expected = curve[-1][0] * max(1, curve[-1][1] / target) ** (2 / 3)
        return min(1.0, max(budget.used(self.count), self.count / expected))

    def status(self) -> str:
        text = f"iteration {self.count:,}"
        if self._curve:
            curve = sparkline(self._curve, True)
            text += f"  exploitability {curve} {self._curve[-1][1]:.3g}% of the pot"
        return text
