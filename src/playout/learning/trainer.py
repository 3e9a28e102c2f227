"""Consumes a loop's events: logs, evaluates, checkpoints and stops."""

import time
from typing import Any

from playout.errors import WorkerError
from playout.learning.budget import NOT_STARTED, Budget
from playout.learning.config import LoopConfig, PruningConfig
from playout.learning.journal import Journal
from playout.learning.loop import Source
from playout.learning.pruning import sparsity
from playout.learning.results import TrainResult
from playout.learning.selection import Candidate, Score, Selection
from playout.runs.files import Tree
from playout.runs.folder import RunFolder
from playout.runs.progress import Progress
from playout.runs.signals import Interrupted, StopRequest

_CHECKPOINT_SECONDS = 2.0
_CHECKPOINT_SHARE = 0.02
_ROWS_PER_EVALUATION = 5
_PRETRAINING_ROWS = 20


class Trainer:
    """Trains into a run folder that is open for writing, from its checkpoint if one is given.

    `config` has been through `with_budget`.
    """

    def __init__(
        self,
        run: RunFolder,
        config: LoopConfig,
        source: Source,
        score: Score,
        stop: StopRequest,
        progress: Progress,
        checkpoint: Tree | None = None,
    ) -> None:
        self._run, self._config, self._source = run, config, source
        self._stop, self._progress = stop, progress
        self._selection = Selection(config, score)
        self._sparsity = config.sparsity if isinstance(config, PruningConfig) else 0.0
        if self._sparsity:
            self._selection.ready = lambda weights: sparsity(weights) >= self._sparsity - 1e-9
        self._evaluated_at = self._logged_at = 0
        self._restarted = False
        self._published: tuple[int, int, float | None] | None = None
        saved = checkpoint or NOT_STARTED
        if checkpoint is not None:
            self._restarted = not source.restore(checkpoint["source"], run.load_part)
            self._selection.restore(checkpoint["best"], run.load_part)
            self._evaluated_at, self._logged_at = saved["evaluated_at"], saved["logged_at"]
        self._budget = Budget(config, saved["seconds"], saved["furthest"])
        used = self._budget.used(source.steps)
        self._journal = Journal(source.steps, source.learner.updates, used, saved.get("journal"))
        self._reason: str | None = self._standing(saved)
        self._restarted &= self._reason is None

    def train(self) -> TrainResult:
        """Run to the end of the budget. Raises `Interrupted`, once all is saved, on a signal."""
        try:
            return self._train()
        except (OSError, WorkerError) as error:
            if isinstance(error, WorkerError):  # The learner's own state is whole.
                self._checkpoint()
            error.add_note(f"Once that is mended, `playout resume` goes on with {self._run.path}.")
            raise

    def _train(self) -> TrainResult:
        self._run.rewind_metrics()
        self._run.write_config(self._config)
        if self._reason is not None:
            self._publish()
            return self._result(self._reason)
        if self._restarted:
            self._progress.say("The environments cannot go on in mid-episode, so episodes restart.")
        self._checkpoint()
        self._reason = self._advance()
        self._log()
        self._checkpoint()
        if self._reason is None:
            raise Interrupted(self._result("interrupted"))
        return self._result(self._reason)

    def _standing(self, saved: Tree) -> str | None:
        """Why a finished run is still finished under the present config, if it is."""
        if saved["stop_reason"] == "stop_at" and saved["stop_at"] == self._config.stop_at:
            return "stop_at"
        learner = self._source.learner
        if learner.pretrained < learner.pretraining and not self._budget.out_of_time():
            return None
        return self._budget.spent(self._source.steps) if saved["stop_reason"] else None

    def _advance(self) -> str | None:
        """Train until there is a reason to finish. None means an interruption."""
        source, budget = self._source, self._budget
        eval_every = self._config.eval_every or 1
        log_every = max(100, eval_every // _ROWS_PER_EVALUATION)
        self._pretrain()
        events = source.events(lambda: budget.moment(source.steps))
        while not self._stop.requested:
            steps = source.steps
            if steps // log_every > self._logged_at // log_every:
                self._log()
            if reason := budget.spent(steps):
                return self._finish(reason)
            if steps // eval_every > self._evaluated_at // eval_every:
                outcome = self._evaluate()
                if outcome is None:  # Still due, so a resume does what an unbroken run would.
                    continue
                if outcome[1]:
                    return "stop_at"
            if self._checkpoint_due():
                self._checkpoint()
            self._show()
            self._journal.note(next(events))
        return None

    def _pretrain(self) -> None:
        learner, budget = self._source.learner, self._budget
        while learner.pretrained < learner.pretraining and not self._stop.requested:
            if budget.out_of_time():
                return
            before, metrics = learner.pretrained, learner.pretrain()
            self._evaluated_at = -1  # So that what it has taught is judged before the first step.
            done, wanted = learner.pretrained, learner.pretraining
            if _PRETRAINING_ROWS * done // wanted > _PRETRAINING_ROWS * before // wanted:
                self._write("pretraining", **metrics)
            if self._progress.due():
                status = f"pretraining: {done:,} updates  loss {metrics['loss']:.3g}"
                self._progress.show(done / wanted, status)
            if self._checkpoint_due():
                self._checkpoint()

    def _finish(self, reason: str) -> str | None:
        kept = list(self._selection.best)
        outcome = self._evaluate()
        if outcome is not None and outcome[1]:
            return "stop_at"
        if outcome is not None:
            self._selection.play_off(outcome[0], self._cut_short)
        if self._stop.requested:
            self._selection.best = kept
            return None
        return reason

    def _evaluate(self) -> tuple[Candidate, bool] | None:
        steps, learner = self._source.steps, self._source.learner
        weights, updates = learner.state.weights, self._updates()
        outcome = self._selection.evaluate(weights, steps, updates, self._cut_short)
        if outcome is not None and steps != self._evaluated_at:
            self._evaluated_at = steps
            result = outcome[0]
            self._write("evaluation", eval_return=result.mean_return, eval_episodes=result.episodes)
        return outcome

    def _cut_short(self) -> bool:
        self._show()
        return self._stop.requested or self._budget.overdue()

    def _show(self) -> None:
        if self._progress.due():
            steps, best = self._source.steps, self._selection.best
            used = self._budget.used(steps)
            top = best[0].mean_return if best else None
            self._progress.show(used, self._journal.status(steps, used, top))

    def _log(self) -> None:
        if self._source.steps > self._logged_at:
            self._logged_at = self._source.steps
            row = self._journal.row(self._logged_at, self._source.learner.updates)
            self._write("training", **row)

    def _write(self, event: str, **row: Any) -> None:
        source, seconds = self._source, round(self._budget.seconds, 3)
        where = {"steps": source.steps, "updates": self._updates(), "seconds": seconds}
        self._run.log({"event": event, **where, **row})

    def _checkpoint_due(self) -> bool:
        period = self._config.checkpoint_every
        if period is None:
            return time.monotonic() >= self._next_checkpoint
        return self._source.steps // period > self._checkpointed_at // period

    def _checkpoint(self) -> None:
        began = time.monotonic()
        source, source_parts = self._source.save()
        best, best_parts = self._selection.save()
        state = {
            "steps": self._source.steps,
            "seconds": self._budget.seconds,
            "furthest": self._budget.furthest,
            "stop_reason": self._reason,
            "stop_at": self._config.stop_at,
            "evaluated_at": self._evaluated_at,
            "logged_at": self._logged_at,
            "journal": self._journal.save(),
            "best": best,
            "source": source,
        }
        self._run.save_checkpoint(state, {**source_parts, **best_parts})
        self._publish()
        now = time.monotonic()
        self._checkpointed_at: int = self._source.steps
        self._next_checkpoint: float = now + max(
            _CHECKPOINT_SECONDS, (now - began) / _CHECKPOINT_SHARE
        )

    def _publish(self) -> None:
        """Write the best evaluated weights as the policy, or the latest until there are some."""
        best, source = self._selection.best, self._source
        steps, updates = best[0][:2] if best else (source.steps, self._updates())
        score = best[0].mean_return if best else None
        if (steps, updates, score) != self._published:
            weights = best[0].weights if best else source.learner.state.weights
            self._run.save_policy({"steps": steps, "weights": weights, "mean_return": score})
            self._published = steps, updates, score

    def _updates(self) -> int:
        return self._source.learner.pretrained + self._source.learner.updates

    def _result(self, reason: str) -> TrainResult:
        best = self._selection.best[0] if self._selection.best else None
        weights = best.weights if best else self._source.learner.state.weights
        return TrainResult(
            run=str(self._run.path),
            steps=self._source.steps,
            updates=self._updates(),
            seconds=round(self._budget.seconds, 3),
            stop_reason=reason,
            best_return=best.mean_return if best else None,
            best_episodes=best.episodes if best else 0,
            best_steps=best.steps if best else self._source.steps,
            episodes_restarted=self._restarted,
            sparsity=sparsity(weights) if self._sparsity else None,
        )
