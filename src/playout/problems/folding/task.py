"""The work of a fold run: each sequence in turn, with its share of the time."""

import contextlib
import math
from collections.abc import Callable, Iterator

from playout.problems.folding.config import FoldConfig
from playout.problems.folding.results import FoldResult
from playout.problems.folding.sequences import describe_sequence
from playout.problems.folding.solver import Solver, make_solver
from playout.problems.folding.state import sequence_states
from playout.runs.budget import Budget
from playout.runs.files import Tree
from playout.runs.folder import Parts, RunFolder
from playout.runs.task import Say, Task, Work

_REASONS = ("minutes", "steps", "stop_at", "optimal")  # The first that occurs is the run's.
_ROW_SECONDS = 1.0
_OVERRUN_SECONDS = 3.0
_MANY = 20  # More sequences than this, with under a second each, get small pictures at the end.
_SMALL_PICTURE_SECONDS = 0.015  # What is kept back from the search for each of those.


class FoldTask(Task[FoldResult]):
    """Searches each sequence that has no `reason` to stop yet."""

    config: FoldConfig

    def __init__(
        self, folder: RunFolder, config: FoldConfig, checkpoint: Tree | None, say: Say
    ) -> None:
        title = f"Folding by {config.algo} on the {config.lattice} lattice"
        if config.algo == "mean-field":
            from playout.nets.devices import device_name  # It imports JAX.

            title += f" with the {device_name()}"
        super().__init__(folder, config, checkpoint, title)
        self.sequences = sequence_states(folder, config, checkpoint)
        self._say, self._current, self._used = say, self.sequences[0], 0.0
        self._solver: Solver | None = None  # Of the current sequence, while it is searched.
        self._unsaved: dict[str, Callable[[], Tree]] = {}
        self._hurried = False
        self._search_ended: float | None = None  # The run's seconds when the last search ended.

    @property
    def count(self) -> int:
        return sum(sequence.steps for sequence in self.sequences)

    def advance(self, budget: Budget) -> Work:
        waiting = [sequence for sequence in self.sequences if sequence.reason is None]
        self._hurried = len(waiting) > max(_MANY, budget.limit - budget.seconds)
        end = budget.limit - self._hurried * len(waiting) * _SMALL_PICTURE_SECONDS
        cutoff = math.inf
        for place, sequence in enumerate(waiting):
            if budget.seconds >= cutoff:
                sequence.reason = "minutes"
                continue
            self._current, self._used = sequence, 0.0
            yield None
            reading = describe_sequence(sequence.record, self.config.energy)
            self._say(f"{sequence.record.name}: {reading}")
            yield from self._search(budget, end, len(waiting) - place)
            yield self._end_search()
            if place == 0:  # Not sooner, since the first search may have to compile.
                cutoff = max(budget.limit, budget.seconds) + _OVERRUN_SECONDS
        for sequence in self.sequences:
            searched = sequence.steps > 0 or sequence.reason != "minutes"
            missing = [name for name in ("pdb", "svg", "png") if not sequence.file(name).exists()]
            if searched and missing and budget.seconds < cutoff:
                if "pdb" in missing:
                    sequence.write_pdb()
                sequence.write_pictures(self._hurried)
                yield None
        return next(why for why in _REASONS if any(s.reason == why for s in self.sequences))

    def _search(self, run: Budget, end: float, sharing: int) -> Iterator[Tree | None]:
        """Search the current sequence for 1 / `sharing` of the time that is left until `end`."""
        sequence, config = self._current, self.config
        steps, bound = config.steps_for(len(sequence.protein)), sequence.protein.bound()

        def reached() -> str | None:
            if config.stop_at is not None and sequence.best.energy <= config.stop_at:
                return "stop_at"
            if sequence.best.energy <= bound:
                return "optimal"
            return "steps" if steps is not None and sequence.steps >= steps else None

        sequence.reason = reached() or ("minutes" if sequence.steps and run.out_of_time() else None)
        if sequence.reason:
            return
        with contextlib.closing(make_solver(sequence.protein, config, sequence.best)) as solver:
            if sequence.parts:
                load, index = self.folder.load_part, sequence.index
                solver.restore(load(sequence.parts[0]), lambda name: load(f"{name}-{index}"))
            self._solver = solver
            # A share pays for the files and set-up that precede it, but the first not to compile.
            start = self._search_ended or run.seconds
            share = max(start + (end - start) / sharing - run.seconds, 1e-3)
            minutes = (sequence.seconds + share) / 60
            budget = Budget(steps, minutes, sequence.seconds, sequence.furthest)
            metrics: Tree = {}
            next_row = sequence.seconds + _ROW_SECONDS
            while not sequence.reason:  # At least once, so that any budget leaves a real fold.
                before, allowance = sequence.best.energy, (steps or math.inf) - solver.steps
                metrics = (
                    solver.advance(allowance, lambda: budget.schedule(solver.steps)) or metrics
                )
                sequence.steps, sequence.seconds = solver.steps, budget.seconds
                sequence.furthest, self._used = budget.furthest, budget.used(solver.steps)
                sequence.reason = reached() or budget.spent(solver.steps)
                yield self._row("best") if sequence.best.energy < before else None
                if sequence.seconds >= next_row:
                    next_row = sequence.seconds + _ROW_SECONDS
                    yield self._row("progress") | metrics
        self._search_ended = run.seconds

    def _end_search(self) -> Tree:
        if self._solver is not None:
            self._solver.close()
        self._keep_solver()
        self._solver = None
        self._current.write_pdb()
        if not self._hurried:
            self._current.write_pictures()
        return self._row("fold") | {"stop_reason": self._current.reason or "interrupted"}

    def _keep_solver(self) -> None:
        """Add the solver's state to the parts that the next checkpoint writes."""
        if self._solver is not None:
            sequence, (state, parts) = self._current, self._solver.save()
            named = {f"solver-{sequence.index}-{sequence.steps}": lambda: state}
            named |= {f"{name}-{sequence.index}": part for name, part in parts.items()}
            sequence.parts, sequence.weights = list(named), state.get("weights")
            self._unsaved |= named

    def _row(self, event: str) -> Tree:
        now = self._current
        return {"event": event, "steps": now.steps, "record": now.index, "energy": now.best.energy}

    def finish(self) -> list[Tree]:
        return [] if self._solver is None else [self._end_search()]

    def save(self) -> tuple[Tree, Parts]:
        self._keep_solver()
        unsaved, self._unsaved = self._unsaved, {}
        # The other parts are on disk already, so the folder does not ask for their contents.
        parts = {name: unsaved.get(name, dict) for s in self.sequences for name in s.parts}
        return self._entries(), parts

    def publish(self) -> None:
        self.folder.save_policy(self._entries())

    def _entries(self) -> Tree:
        return {"entries": [sequence.save() for sequence in self.sequences]}

    def used(self, budget: Budget) -> float:
        return (self._current.index + self._used) / len(self.sequences)

    def status(self) -> str:
        now, count = self._current, len(self.sequences)
        which = f"{now.index + 1} of {count}  " if count > 1 else ""
        return f"{which}energy {now.best.energy}  {now.steps:,} steps"

    def result(self, stop_reason: str, seconds: float) -> FoldResult:
        return FoldResult(
            run=str(self.folder.path),
            folds=[sequence.fold() for sequence in self.sequences],
            lattice=self.config.lattice,
            energy_model=self.config.energy,
            algo=self.config.algo,
            steps=self.count,
            seconds=seconds,
            stop_reason=stop_reason,
        )
