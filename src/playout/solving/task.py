"""The task of a `solve` run: iterate any solver, and evaluate its policy at intervals."""

from collections.abc import Iterator

from playout.runs.budget import Budget
from playout.runs.files import Tree
from playout.runs.folder import Parts, RunFolder
from playout.runs.task import Task, Work
from playout.solving.config import TABULAR, SolveConfig
from playout.solving.results import SolveResult
from playout.solving.setup import Setup
from playout.solving.solver import Solver
from playout.solving.sparkline import sparkline

_CURVE_POINTS = 200
_COUNTERS = ("iterations", "steps", "updates")


class SolveTask(Task[SolveResult]):
    unit = "iterations"
    config: SolveConfig

    def __init__(
        self, folder: RunFolder, setup: Setup, checkpoint: Tree | None, solver: Solver
    ) -> None:
        config, evaluator = setup.config, setup.evaluator()
        title = f"{'Resuming' if checkpoint else 'Solving'} {config.game} by {config.algo}"
        if config.algo not in TABULAR:
            from playout.nets.devices import device_name  # It imports JAX.

            title += f" with the {device_name()}"
        super().__init__(folder, config, checkpoint, title)
        self._solver, self._evaluator = solver, evaluator
        self._converges = setup.tree is None or setup.tree.converges
        self._curve: list[list[float]] = []  # The iteration and the score of some evaluations.
        self._unlogged: dict[str, float] = {}  # The latest iteration's metrics.
        if checkpoint is not None:
            solver.restore(checkpoint["solver"], folder.load_part)
            for name in _COUNTERS:
                setattr(solver, name, checkpoint[name])
            self._curve, evaluator.best = checkpoint["curve"], checkpoint["best"]

    @property
    def count(self) -> int:
        return self._solver.iterations

    def advance(self, budget: Budget) -> Work:
        while True:
            # However short the time, there is one iteration.
            spent = budget.spent(self.count) if self.count else None
            if spent or self.count >= self._next_evaluation():
                yield from self._evaluate()
            target = self.config.stop_at
            if target is not None and self._evaluator.best["exploitability"] <= target:
                return "stop_at"
            if spent:
                return spent
            yield None
            checkpoint = _next_multiple(self.count, self.config.checkpoint_every)
            end = min(filter(None, [self._next_evaluation(), budget.total, checkpoint]))
            self._unlogged = self._solver.iterate(end - self.count)

    def finish(self) -> Iterator[Tree]:
        # Where the best policy is kept, an extra evaluation could make a stopped run end with
        # another policy than an unbroken one.
        if self.count >= self._next_evaluation() or not self._evaluator.keeps_best:
            yield from self._evaluate()

    def save(self) -> tuple[Tree, Parts]:
        solver, parts = self._solver.save()
        state = {"curve": self._curve, "best": self._evaluator.best, "solver": solver}
        return self._counters() | state, parts

    def publish(self) -> None:
        self._solver.committed(self.folder.load_part)
        self.folder.save_policy(self._evaluator.policy(self._solver))

    def wants_checkpoint(self) -> bool:
        return self._solver.wants_checkpoint()

    def result(self, stop_reason: str, seconds: float) -> SolveResult:
        best = self._evaluator.best
        # An earlier version's checkpoint has only seat 0's value, of a zero-sum game.
        values = best.get("values", [best["value"], -best["value"]]) if best else None
        return SolveResult(
            run=str(self.folder.path),
            game=self.config.game,
            algo=str(self.config.algo),
            iterations=self.count,
            seconds=seconds,
            stop_reason=stop_reason,
            exploitability=best.get("exploitability"),
            value=best.get("value"),
            best_iterations=best.get("iterations", self.count),
            nash_conv=best["exploitability"] * len(values) if values else None,
            values=tuple(values) if values else None,
            converges=self._converges,
        )

    def status(self) -> str:
        label, curve = self._evaluator.label, sparkline(self._curve, self._evaluator.logarithmic)
        return f"iteration {self.count:,}  {label} {curve} {self._curve[-1][1]:.3g}"

    def _next_evaluation(self) -> int:
        if not self._curve:
            return 0
        last = int(self._curve[-1][0])
        return _next_multiple(last, self.config.eval_every) or last + self._evaluator.gap(last)

    def _evaluate(self) -> Iterator[Tree]:
        """The rows that this iteration has yet to log. The run may stop between the two."""
        if self._unlogged:
            metrics, self._unlogged = self._unlogged, {}
            yield {"event": "training", **self._counters(), **metrics}
        if not self._curve or self._curve[-1][0] < self.count:
            score, row = self._evaluator.evaluate(self._solver)
            if len(self._curve) >= _CURVE_POINTS:
                del self._curve[1::2]
            self._curve.append([self.count, score])
            yield {"event": "evaluation", **self._counters(), **row}

    def _counters(self) -> Tree:
        return {name: getattr(self._solver, name) for name in _COUNTERS}


def _next_multiple(after: int, period: int | None) -> int | None:
    return period and (after // period + 1) * period
