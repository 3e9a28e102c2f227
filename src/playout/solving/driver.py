"""Runs any solver in a run folder: logs, judges, checkpoints and stops."""

import time
from typing import Any

from playout.errors import WorkerError
from playout.learning.budget import Budget, Limits
from playout.runs.files import Tree
from playout.runs.folder import RunFolder
from playout.runs.progress import Progress, duration
from playout.runs.signals import Interrupted, StopRequest
from playout.solving.config import SolveConfig
from playout.solving.curve import sparkline
from playout.solving.judging import ExactJudge, MatchJudge
from playout.solving.results import SolveResult
from playout.solving.solver import Solver

_CHECKPOINT_SECONDS = 2.0
_CHECKPOINT_SHARE = 0.02
_CURVE_POINTS = 200
_COUNTERS = ("iterations", "steps", "updates")


class Driver:
    """Solves into a run folder that is open for writing, from its checkpoint if one is given."""

    def __init__(
        self,
        run: RunFolder,
        config: SolveConfig,
        solver: Solver,
        judge: ExactJudge | MatchJudge,
        stop: StopRequest,
        progress: Progress,
        checkpoint: Tree | None,
    ) -> None:
        self._run, self._config, self._solver, self._judge = run, config, solver, judge
        self._stop, self._progress = stop, progress
        self._curve: list[list[float]] = []
        self._metrics: dict[str, float] = {}
        if checkpoint is not None:
            solver.restore(checkpoint["solver"], run.load_part)
            for name in _COUNTERS:
                setattr(solver, name, checkpoint[name])
            self._curve, judge.best = checkpoint["curve"], checkpoint["best"]
        seconds = checkpoint["seconds"] if checkpoint else 0.0
        self._budget = Budget(Limits(config.iterations, config.minutes), seconds)
        self._began = (seconds, self._budget.used(solver.iterations))

    def solve(self) -> SolveResult:
        """Run to the end of the budget. Raises `Interrupted`, once all is saved, on a signal."""
        try:
            self._run.rewind_metrics()
            self._run.write_config(self._config)
            if not self._curve:
                self._evaluate()
            if self._reason() is None:
                self._checkpoint()
                self._advance()
            # An extra look at an interruption could pick another best than an unbroken run's.
            unjudged = self._solver.iterations > self._curve[-1][0]
            if unjudged and (self._reason() or not self._judge.keeps_best):
                self._evaluate()
            delivery, reason = self._checkpoint(), self._reason()
        except (OSError, WorkerError) as error:
            error.add_note(f"Once that is mended, `playout resume` goes on with {self._run.path}.")
            raise
        result = SolveResult(
            run=str(self._run.path),
            game=self._config.game,
            algo=str(self._config.algo),
            iterations=self._solver.iterations,
            seconds=round(self._budget.seconds, 3),
            stop_reason=reason or "interrupted",
            exploitability=delivery.get("exploitability"),
            value=delivery.get("value"),
            best_iterations=delivery["iterations"],
        )
        if reason is None:
            raise Interrupted(result)
        return result

    def _advance(self) -> None:
        config, solver = self._config, self._solver
        while not self._stop.requested and self._reason() is None:
            last = int(self._curve[-1][0])
            due = _next(last, config.eval_every) or last + self._judge.gap(last)
            saving = _next(solver.iterations, config.checkpoint_every)
            ends = [end for end in (due, config.iterations, saving) if end]
            self._metrics = solver.iterate(min(ends) - solver.iterations)
            if solver.iterations >= due:
                self._evaluate()
            if solver.wants_checkpoint() or (
                solver.iterations >= saving if saving else time.monotonic() >= self._next_checkpoint
            ):
                self._checkpoint()
            if self._progress.due():
                self._show()

    def _reason(self) -> str | None:
        target = self._config.stop_at
        if target is not None and self._judge.best["exploitability"] <= target:
            return "stop_at"
        # However short the time, there is one iteration.
        spent = self._budget.spent(self._solver.iterations) if self._solver.iterations else None
        return "iterations" if spent == "steps" else spent

    def _evaluate(self) -> None:
        if self._metrics:
            self._write("training", self._metrics)
        point, row = self._judge.score(self._solver)
        self._write("evaluation", row)
        if len(self._curve) >= _CURVE_POINTS:
            del self._curve[1::2]
        self._curve.append([self._solver.iterations, point])

    def _write(self, event: str, row: dict[str, Any]) -> None:
        seconds = round(self._budget.seconds, 3)
        self._run.log({"event": event, **self._counters(), "seconds": seconds, **row})

    def _counters(self) -> dict[str, int]:
        return {name: getattr(self._solver, name) for name in _COUNTERS}

    def _show(self) -> None:
        iterations, used = self._solver.iterations, self._budget.used(self._solver.iterations)
        curve = sparkline(self._curve, self._judge.logarithmic)
        status = f"iteration {iterations:,}  {self._judge.label} {curve} {self._curve[-1][1]:.3g}"
        if used > self._began[1]:
            pace = (self._budget.seconds - self._began[0]) / (used - self._began[1])
            status += f"  {duration(pace * (1 - used))} left"
        self._progress.show(used, status)

    def _checkpoint(self) -> Tree:
        """Save all, and publish the policy, which it also gives."""
        began = time.monotonic()
        solver, parts = self._solver.save()
        state = self._counters() | {
            "seconds": self._budget.seconds,
            "stop_reason": self._reason(),
            "curve": self._curve,
            "best": self._judge.best,
            "solver": solver,
        }
        self._run.save_checkpoint(state, parts)
        self._solver.committed(self._run.load_part)
        delivery = self._judge.delivery(self._solver)
        self._run.save_policy(delivery)
        now = time.monotonic()
        self._next_checkpoint: float = now + max(
            _CHECKPOINT_SECONDS, (now - began) / _CHECKPOINT_SHARE
        )
        return delivery


def _next(after: int, period: int | None) -> int | None:
    return period and (after // period + 1) * period
