"""The task of coaching: steps the loop, logs and evaluates."""

import math
from collections.abc import Generator, Iterator

from playout.envs.contract import mean_measures
from playout.errors import PlayoutError
from playout.learning.coach.config import KEYBOARD, CoachConfig
from playout.learning.coach.loop import CoachLoop
from playout.learning.coach.results import CoachResult
from playout.learning.config import TrainerConfig
from playout.learning.episode_stats import EpisodeStats
from playout.learning.source import Report, Score
from playout.nets.devices import device_name
from playout.runs.budget import Budget
from playout.runs.files import Tree
from playout.runs.folder import Parts, RunFolder
from playout.runs.task import Say, Task, Work

_LOG_EVERY, _MAX_ROWS = 100, 1000


class CoachTask(Task[CoachResult]):
    """Always publishes the latest policy, so that rewards have no effect on the result."""

    config: CoachConfig

    def __init__(
        self,
        folder: RunFolder,
        config: CoachConfig,
        checkpoint: Tree | None,
        loop: CoachLoop,
        score: Score,
        say: Say,
    ) -> None:
        who = "at the keyboard" if config.teacher == KEYBOARD else "with a simulated teacher"
        title = f"Coaching on {config.env} {who}, learning with the {device_name()}"
        super().__init__(folder, config, checkpoint, title)
        self._loop, self._learner, self._score, self._say = loop, loop.learner, score, say
        saved = checkpoint or {}
        self._restarted = bool(saved) and not loop.restore(saved["lesson"], folder.load_part)
        reached = saved.get("reached", saved.get("stop_reason") == "stop_at")
        self._reached = reached and saved["stop_at"] == config.stop_at
        self._stats = EpisodeStats(*self._position, saved.get("journal"))
        self._evaluation: Tree = saved.get("evaluation", {"steps": 0, "updates": -1})
        self._logged_at, self._published = self._position, -1

    @property
    def count(self) -> int:
        return self._loop.steps

    def advance(self, budget: Budget) -> Work:
        spent = None if self.earlier_reason in (None, "closed") else self._spent(budget)
        if reason := "stop_at" if self._reached else spent:
            self._restarted = False
            return reason
        if self._restarted:
            self._say("The environment cannot go on in mid-episode, so it restarts.")
        yield None
        if self.config.teacher == KEYBOARD:
            self._learner.compile()
        try:
            return (yield from self._coach(budget))
        except PlayoutError as error:
            raise PlayoutError(f"{error} The run so far is saved in {self.folder.path}.") from error

    def _coach(self, budget: Budget) -> Work:
        config, teacher = self.config, self._loop.teacher
        log_every = max(_LOG_EVERY, (config.steps or 0) // _MAX_ROWS)
        eval_every = config.eval_every or 1
        while not teacher.closed:
            steps, reason = self.count, self._spent(budget)
            if steps // log_every > self._logged_at[0] // log_every:
                yield from self.finish()
            evaluated = self._evaluation["steps"], self._evaluation["updates"]
            due = reason or steps // eval_every > evaluated[0] // eval_every
            if config.eval_episodes and due and evaluated != self._position:
                yield from self._evaluate(budget)
                if self._reached:
                    return "stop_at"
                if teacher.closed:
                    break
            if reason:
                return reason
            self._stats.note(Report(self._loop.advance(), None))
            yield None
        return "closed"

    def _evaluate(self, budget: Budget) -> Generator[Tree | None, None, None]:
        from playout.learning.selection import Selection  # It imports JAX.

        def stop() -> bool:
            self._loop.teacher.wait("Evaluating")
            return self._loop.teacher.closed or budget.overdue()

        names = ("seed", "stop_at", "eval_episodes", "confirm_episodes")
        rules = TrainerConfig.build({name: getattr(self.config, name) for name in names})
        steps, updates = self._position
        selection = Selection(rules, self._score)
        if outcome := (yield from selection.evaluate(self._learner.weights, steps, updates, stop)):
            latest, self._reached = outcome
            found = {"eval_return": latest.mean_return, "eval_episodes": latest.episodes}
            self._evaluation = {"steps": steps, "updates": updates} | found
            yield self._row("evaluation", found | mean_measures([latest.info], "eval_info."))

    def finish(self) -> Iterator[Tree]:
        """A row of training, if there are steps or updates since the last."""
        if self._position != self._logged_at:
            self._logged_at, learner = self._position, self._learner
            frozen = {"frozen": learner.frozen} if learner.has_encoder else {}
            yield self._row("training", self._stats.row(*self._position) | learner.metrics | frozen)

    def survives(self, error: BaseException) -> bool:
        """A failure of the teacher, the environment or an update leaves the learner intact."""
        return isinstance(error, Exception)

    def used(self, budget: Budget) -> float:
        share = self._learner.corrections / (self.config.corrections or math.inf)
        return max(share, budget.used(self.count))

    def status(self) -> str:
        learner = self._learner
        if 0 < learner.pretrained < learner.pretraining:
            return f"training the autoencoder: {learner.pretrained:,} updates"
        return f"{learner.corrections:,} corrections  {self._stats.status(self.count, None)}"

    def save(self) -> tuple[Tree, Parts]:
        loop, parts = self._loop.save()
        state = {
            "steps": self.count,
            "corrections": self._learner.corrections,
            "reached": self._reached,
            "stop_at": self.config.stop_at,
            "evaluation": self._evaluation,
            "journal": self._stats.save(),
            "lesson": loop,
        }
        return state, parts

    def publish(self) -> None:
        if self._published != self._updates:
            self.folder.save_policy({"steps": self.count, "weights": self._learner.weights})
            self._published = self._updates

    def result(self, stop_reason: str, seconds: float) -> CoachResult:
        evaluation = self._evaluation if self._evaluation["updates"] == self._updates else {}
        return CoachResult(
            run=str(self.folder.path),
            teacher=self.config.teacher,
            steps=self.count,
            corrections=self._learner.corrections,
            updates=self._updates,
            episodes=self._loop.episodes,
            seconds=seconds,
            stop_reason=stop_reason,
            eval_return=evaluation.get("eval_return"),
            eval_episodes=evaluation.get("eval_episodes", 0),
            episodes_restarted=self._restarted,
        )

    @property
    def _updates(self) -> int:
        return self._learner.pretrained + self._learner.updates

    @property
    def _position(self) -> tuple[int, int]:
        return self.count, self._updates

    def _spent(self, budget: Budget) -> str | None:
        if self._learner.corrections >= (self.config.corrections or math.inf):
            return "corrections"
        return budget.spent(self.count)

    def _row(self, event: str, values: Tree) -> Tree:
        counts = {"steps": self.count, "updates": self._updates}
        return {"event": event, **counts, "corrections": self._learner.corrections, **values}
