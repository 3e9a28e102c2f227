"""The task of training: takes a source's reports, evaluates, and keeps the best policy."""

from collections.abc import Callable, Generator, Iterator
from typing import cast

from playout.envs.contract import mean_measures
from playout.errors import WorkerError
from playout.learning.algorithms.base import TrainConfig
from playout.learning.config import PruningConfig, TrainerConfig
from playout.learning.episode_stats import EpisodeStats
from playout.learning.pruning import sparsity
from playout.learning.results import TrainResult
from playout.learning.selection import Candidate, Selection
from playout.learning.source import Score, Source
from playout.nets.devices import device_name
from playout.runs.budget import Budget
from playout.runs.files import Tree
from playout.runs.folder import Parts, RunFolder
from playout.runs.task import Say, Task, Work

_ROWS_PER_EVALUATION = 5
_PRETRAINING_ROWS = 20


class Trainer(Task[TrainResult]):
    """`config` has been through `with_budget`. `subject` is such as "dqn on CartPole-v1".

    Without a `score` there are no evaluations. `scored_on` names an environment that was given in
    place of the run's own, on which the kept policies are first scored again.
    """

    config: TrainerConfig
    advice: Callable[[Budget, int], str | None] | None = None  # From the steps. It is said once.

    def __init__(
        self,
        folder: RunFolder,
        config: TrainerConfig,
        checkpoint: Tree | None,
        subject: str,
        source: Source,
        score: Score | None,
        say: Say,
        scored_on: str | None = None,
    ) -> None:
        verb = "Training" if checkpoint is None else "Resuming"
        super().__init__(folder, config, checkpoint, f"{verb} {subject} with the {device_name()}")
        self._source, self._say = source, say
        self._selection, self._evaluates = Selection(config, cast(Score, score)), score is not None
        self._scored_on, self._stale = scored_on, False
        self._sparsity = config.sparsity if isinstance(config, PruningConfig) else 0.0
        if self._sparsity:
            self._selection.ready = lambda weights: sparsity(weights) >= self._sparsity - 1e-9
        self._evaluated_at = self._logged_at = 0
        self._restarted = self._reached = False
        self._published: tuple[int, int, float | None] | None = None
        if checkpoint is None and isinstance(config, TrainConfig) and config.start_from:
            self._evaluated_at = -1  # The policy that it starts from may be the best.
        if checkpoint is not None:
            elsewhere = scored_on or checkpoint.get("scored_on") or checkpoint.get("stale")
            self._stale = bool(elsewhere and checkpoint["best"])
            self._restarted = not source.restore(checkpoint["source"], folder.load_part)
            self._selection.restore(checkpoint["best"], folder.load_part)
            self._evaluated_at = checkpoint["evaluated_at"]
            self._logged_at = checkpoint["logged_at"]
            reached = checkpoint.get("reached", checkpoint["stop_reason"] == "stop_at")
            self._reached = reached and checkpoint["stop_at"] == config.stop_at
        self._stats = EpisodeStats(source.steps, source.updates, (checkpoint or {}).get("journal"))

    @property
    def count(self) -> int:
        return self._source.steps

    def advance(self, budget: Budget) -> Work:
        source = self._source
        if self._stale:
            if (yield from self._selection.rescore()):
                self._say("The kept policies score differently here, and have been ranked again.")
                self._reached = False
            self._stale = False
            yield None
        pretraining = source.updates < source.pretraining and not budget.out_of_time()
        spent = budget.spent(source.steps) if self.earlier_reason and not pretraining else None
        if reason := "stop_at" if self._reached else spent:
            self._restarted = False
            return reason
        if self._restarted:
            self._say("The environments cannot go on in mid-episode, so episodes restart.")
        yield None
        yield from self._pretrain(budget)
        eval_every = self.config.eval_every or 1
        log_every = max(100, eval_every // _ROWS_PER_EVALUATION)
        reports = source.events(lambda: budget.schedule(source.steps))
        while not self._reached:
            steps = source.steps
            if self.advice and (words := self.advice(budget, steps)):
                self._say(words)
                self.advice = None
            if steps // log_every > self._logged_at // log_every:
                yield from self.finish()
            if reason := budget.spent(steps):
                latest = yield from self._evaluate(budget)
                if self._reached:
                    break
                if latest is not None:
                    yield from self._selection.compare_best(latest, budget.overdue)
                return reason
            if steps // eval_every > self._evaluated_at // eval_every:
                yield from self._evaluate(budget)
            else:
                self._stats.note(next(reports))
                yield None
        return "stop_at"

    def finish(self) -> Iterator[Tree]:
        """A row of training, if there are steps since the last."""
        if self._source.steps > self._logged_at:
            self._logged_at = self._source.steps
            yield self._row("training", self._stats.row(self._logged_at, self._source.updates))

    def survives(self, error: BaseException) -> bool:
        return isinstance(error, WorkerError)  # An actor failed, and the learner is unharmed.

    def status(self) -> str:
        if self._source.updates < self._source.pretraining:
            return f"pretraining: {self._source.updates:,} of {self._source.pretraining:,} updates"
        return self._stats.status(self._source.steps, self._delivered()[1])

    def warming_up(self) -> bool:
        return not self._source.updates

    def save(self) -> tuple[Tree, Parts]:
        source, source_parts = self._source.save()
        best, best_parts = self._selection.save()
        state = {
            "steps": self._source.steps,
            "reached": self._reached,
            "stop_at": self.config.stop_at,
            "evaluated_at": self._evaluated_at,
            "logged_at": self._logged_at,
            "scored_on": self._scored_on,
            "stale": self._stale,
            "journal": self._stats.save(),
            "best": best,
            "source": source,
        }
        return state, {**source_parts, **best_parts}

    def publish(self) -> None:
        best, score = self._delivered()
        self.folder.save_last(self._source.weights)
        if (best.steps, best.updates, score) != self._published:
            policy = {"steps": best.steps, "weights": best.weights, "mean_return": score}
            self.folder.save_policy(policy | {"scored_on": self._scored_on})
            self._published = best.steps, best.updates, score

    def result(self, stop_reason: str, seconds: float) -> TrainResult:
        best, score = self._delivered()
        return TrainResult(
            run=str(self.folder.path),
            steps=self._source.steps,
            updates=self._source.updates,
            seconds=seconds,
            stop_reason=stop_reason,
            best_return=score,
            best_episodes=best.episodes,
            best_steps=best.steps,
            episodes_restarted=self._restarted,
            best_info={} if score is None else best.info,
            device=device_name(),
            best_groups={} if score is None else best.groups,
            sparsity=sparsity(best.weights) if self._sparsity else None,
        )

    def _delivered(self) -> tuple[Candidate, float | None]:
        """The best evaluated weights and their mean return, or the latest until there are some."""
        if best := self._selection.best:
            return best[0], None if self._stale else best[0].mean_return
        source = self._source
        return Candidate(source.steps, source.updates, 0.0, 0, 0.0, source.weights), None

    def _pretrain(self, budget: Budget) -> Iterator[Tree | None]:
        source, wanted = self._source, self._source.pretraining
        while (before := source.updates) < wanted and not budget.out_of_time():
            metrics = source.pretrain()
            self._evaluated_at = -1  # So that its outcome is evaluated before the first step.
            due = (
                _PRETRAINING_ROWS * source.updates // wanted > _PRETRAINING_ROWS * before // wanted
            )
            yield self._row("pretraining", metrics) if due else None

    def _evaluate(self, budget: Budget) -> Generator[Tree | None, None, Candidate | None]:
        """Evaluate the latest weights. None means that the time ran out, or that there are none."""
        steps, source = self._source.steps, self._source
        if not self._evaluates:
            self._evaluated_at = steps
            return None
        outcome = yield from self._selection.evaluate(
            source.weights, steps, source.updates, budget.overdue
        )
        if outcome is None:
            return None
        latest, self._reached = outcome
        if steps != self._evaluated_at:
            self._evaluated_at = steps
            found = {"eval_return": latest.mean_return, "eval_episodes": latest.episodes}
            found |= mean_measures([latest.groups], "eval_return.")
            yield self._row("evaluation", found | mean_measures([latest.info], "eval_info."))
        return latest

    def _row(self, event: str, values: Tree) -> Tree:
        source = self._source
        return {"event": event, "steps": source.steps, "updates": source.updates, **values}
