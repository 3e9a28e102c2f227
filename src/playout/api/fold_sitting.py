"""One sitting of a fold: each sequence in turn, with the log, the checkpoints and the result."""

import contextlib
import math
import time
from collections.abc import Callable
from typing import Any

from playout.api.fold_files import Entry, entries_of, fold_of, write_files
from playout.learning.budget import Budget, Limits
from playout.problems.folding.config import FoldConfig
from playout.problems.folding.results import FoldResult
from playout.problems.folding.sequences import reading_of
from playout.problems.folding.solver import Solver, make_solver
from playout.runs.files import Tree
from playout.runs.folder import RunFolder
from playout.runs.progress import Progress
from playout.runs.signals import Interrupted, StopRequest

_CHECKPOINT_SECONDS = 2.0
_CHECKPOINT_SHARE = 0.02
_ROW_SECONDS = 1.0
_REASONS = ("interrupted", "minutes", "steps", "stop_at", "optimal")


class FoldSitting:
    """Folds into a run folder that is open for writing, from its checkpoint if one is given."""

    def __init__(
        self,
        run: RunFolder,
        config: FoldConfig,
        checkpoint: Tree | None,
        stop: StopRequest,
        quiet: bool,
    ) -> None:
        self.entries = entries_of(run, config, checkpoint)
        self._run, self._config, self._stop = run, config, stop
        self._progress = Progress(quiet)
        seconds = 0.0 if checkpoint is None else checkpoint["seconds"]
        self._clock = Budget(Limits(None, config.minutes), seconds)
        self._unsaved: dict[str, Callable[[], Tree]] = {}
        self._next_checkpoint = time.monotonic() + _CHECKPOINT_SECONDS

    def fold(self) -> FoldResult:
        """Run to the end of the budget. Raises `Interrupted`, once all is saved, on a signal."""
        run, config = self._run, self._config
        run.rewind_metrics()
        run.write_config(config)
        waiting = [entry for entry in self.entries if entry.reason is None]
        with self._progress as progress:
            progress.say(f"Folding by {config.algo} on the {config.lattice} lattice in {run.path}")
            for place, entry in enumerate(waiting):
                if place and self._stop.requested:
                    break
                progress.say(f"{entry.record.name}: {reading_of(entry.record, config.energy)}")
                self._fold(entry, len(waiting) - place)
                if time.monotonic() >= self._next_checkpoint:
                    self._checkpoint()
        for entry in self.entries:
            if entry.reason and not entry.file(run, "pdb").exists():
                write_files(run, config, entry)
        self._checkpoint()
        result = FoldResult(
            run=str(run.path),
            folds=[fold_of(run, config, entry) for entry in self.entries],
            lattice=config.lattice,
            energy_model=config.energy,
            algo=config.algo,
            steps=sum(entry.steps for entry in self.entries),
            seconds=round(self._clock.seconds, 3),
            stop_reason=self._reason(),
        )
        if result.stop_reason == "interrupted":
            raise Interrupted(result)
        return result

    def _fold(self, entry: Entry, sharing: int) -> None:
        """Search one sequence, which shares the time that is left with `sharing` − 1 others."""
        config, bound = self._config, entry.protein.bound()
        steps = config.steps_for(len(entry.protein))

        def reached() -> str | None:
            if config.stop_at is not None and entry.best.energy <= config.stop_at:
                return "stop_at"
            if entry.best.energy <= bound:
                return "optimal"
            return "steps" if steps is not None and entry.steps >= steps else None

        entry.reason = reached()
        if entry.reason is None and entry.steps and self._clock.out_of_time():
            entry.reason = "minutes"
        if entry.reason is None:
            with contextlib.closing(self._solver(entry)) as solver:
                minutes = None
                if config.minutes is not None:  # Only now, so that compiling costs all alike.
                    left = max(60 * config.minutes - self._clock.seconds, 1e-3)
                    minutes = (entry.seconds + left / sharing) / 60
                self._search(entry, solver, Limits(steps, minutes), reached)
            self._note(entry, solver)
        write_files(self._run, config, entry)
        self._log("fold", entry, stop_reason=entry.reason or "interrupted")

    def _solver(self, entry: Entry) -> Solver:
        solver = make_solver(entry.protein, self._config, entry.best)
        if entry.parts:
            load = self._run.load_part
            solver.restore(load(entry.parts[0]), lambda name: load(f"{name}-{entry.index}"))
        return solver

    def _search(
        self, entry: Entry, solver: Solver, limits: Limits, reached: Callable[[], str | None]
    ) -> None:
        budget = Budget(limits, entry.seconds, entry.furthest)
        metrics: dict[str, Any] = {}
        next_row = entry.seconds + _ROW_SECONDS
        while True:  # At least once, so that even the smallest budget leaves a real fold.
            before, allowance = entry.best.energy, (limits.steps or math.inf) - solver.steps
            metrics = solver.advance(allowance, lambda: budget.moment(solver.steps)) or metrics
            entry.steps, entry.seconds = solver.steps, budget.seconds
            entry.furthest = budget.furthest
            if entry.best.energy < before:
                self._log("best", entry)
            if entry.seconds >= next_row:
                next_row = entry.seconds + _ROW_SECONDS
                self._log("progress", entry, **metrics)
            entry.reason = reached() or budget.spent(entry.steps)
            if entry.reason or self._stop.requested:
                return
            if self._progress.due():
                count = len(self.entries)
                which = f"{entry.index + 1} of {count}  " if count > 1 else ""
                status = f"{which}energy {entry.best.energy}  {entry.steps:,} steps"
                self._progress.show((entry.index + budget.used(entry.steps)) / count, status)
            if time.monotonic() >= self._next_checkpoint:
                self._checkpoint(lambda: self._note(entry, solver))

    def _note(self, entry: Entry, solver: Solver) -> None:
        """Put the solver's state in line for the next checkpoint."""
        state, parts = solver.save()
        named = {f"solver-{entry.index}-{entry.steps}": lambda: state}
        named |= {f"{name}-{entry.index}": part for name, part in parts.items()}
        entry.parts, entry.weights = list(named), state.get("weights")
        self._unsaved |= named

    def _checkpoint(self, prepare: Callable[[], None] = lambda: None) -> None:
        began = time.monotonic()
        prepare()
        entries = [entry.save() for entry in self.entries]
        state = {"entries": entries, "seconds": self._clock.seconds, "stop_reason": self._reason()}
        # A part that is not in line is on disk already, and is not asked for.
        parts = {name: self._unsaved.get(name, dict) for e in self.entries for name in e.parts}
        self._run.save_checkpoint(state, parts)
        self._run.save_policy({"entries": entries})
        self._unsaved = {}
        now = time.monotonic()
        self._next_checkpoint = now + max(_CHECKPOINT_SECONDS, (now - began) / _CHECKPOINT_SHARE)

    def _reason(self) -> str:
        return min((entry.reason or "interrupted" for entry in self.entries), key=_REASONS.index)

    def _log(self, event: str, entry: Entry, **row: Any) -> None:
        where = {"steps": entry.steps, "seconds": round(self._clock.seconds, 3)}
        self._run.log(
            {"event": event, **where, "record": entry.index, "energy": entry.best.energy, **row}
        )
