"""Runs a lesson in a run folder: logs, evaluates, checkpoints and stops."""

import math
import time
from typing import Any

from playout.errors import PlayoutError
from playout.learning.budget import NOT_STARTED, Budget, Limits
from playout.learning.coach.lesson import Lesson
from playout.learning.coach.results import CoachResult
from playout.learning.config import LoopConfig
from playout.learning.episode_stats import EpisodeStats
from playout.learning.selection import Selection
from playout.learning.source import Report, Score, completed
from playout.runs.files import Tree
from playout.runs.folder import RunFolder
from playout.runs.progress import Progress
from playout.runs.signals import Interrupted, StopRequest

_CHECKPOINT_SECONDS, _CHECKPOINT_SHARE = 2.0, 0.02
_LOG_EVERY, _MAX_ROWS = 100, 1000


class Keeper:
    """Unlike `Trainer`, it always delivers the latest policy: no reward may have a say in that.

    `config` is a resolved `LessonConfig` that also names its `teacher`.
    """

    def __init__(
        self,
        run: RunFolder,
        config: Any,
        lesson: Lesson,
        score: Score,
        stop: StopRequest,
        progress: Progress,
        checkpoint: Tree | None,
    ) -> None:
        self._run, self._config, self._lesson, self._pupil = run, config, lesson, lesson.pupil
        self._score, self._stop, self._progress = score, stop, progress
        self._saved = saved = checkpoint or NOT_STARTED
        self._restarted = bool(checkpoint) and not lesson.restore(saved["lesson"], run.load_part)
        self._budget = Budget(Limits(config.steps, config.minutes), saved["seconds"])
        self._journal = EpisodeStats(lesson.steps, self._updates, saved.get("journal"))
        self._evaluation: Tree = saved.get("evaluation", {"steps": 0, "updates": -1})
        self._logged_at = lesson.steps, self._updates
        self._checkpointed_at, self._next_checkpoint, self._published = 0, 0.0, -1

    def keep(self) -> CoachResult:
        """Run to the end. Raises `Interrupted`, once all is saved, on a signal."""
        self._run.rewind_metrics()
        self._run.write_config(self._config)
        if reason := self._standing():
            self._publish()
            return self._result(reason)
        if self._restarted:
            self._progress.say("The environment cannot go on in mid-episode, so it restarts.")
        self._checkpoint()
        try:
            reason = self._teach()
        except Exception as error:  # The pupil is whole, and someone's time went into it.
            self._log()
            self._checkpoint()
            kept = f"The lesson so far is saved in {self._run.path}."
            if isinstance(error, PlayoutError):
                raise PlayoutError(f"{error} {kept}") from error
            error.add_note(kept)
            raise
        self._log()
        self._checkpoint(reason)
        if reason == "interrupted":
            raise Interrupted(self._result(reason))
        return self._result(reason)

    def _standing(self) -> str | None:
        """Why a finished lesson is still finished under the present config, if it is."""
        before = self._saved["stop_reason"]
        if before == "stop_at":
            same = self._saved["stop_at"] == self._config.stop_at
            return before if same else self._spent()
        return None if before in (None, "closed", "interrupted") else self._spent()

    def _teach(self) -> str:
        lesson, config = self._lesson, self._config
        log_every = max(_LOG_EVERY, (config.steps or 0) // _MAX_ROWS)
        while not self._stop.requested:
            if lesson.teacher.closed:
                return "closed"
            steps, reason = lesson.steps, self._spent()
            if steps // log_every > self._logged_at[0] // log_every:
                self._log()
            due = steps // config.eval_every > self._evaluation["steps"] // config.eval_every
            if config.eval_episodes and (due or reason):
                if self._evaluate():
                    return "stop_at"
                if self._stop.requested or lesson.teacher.closed:
                    continue
            if reason:
                return reason
            if self._checkpoint_due():
                self._checkpoint()
            self._show()
            self._journal.note(Report(lesson.advance(), None))
        return "interrupted"

    def _spent(self) -> str | None:
        if self._pupil.corrections >= (self._config.corrections or math.inf):
            return "corrections"
        return self._budget.spent(self._lesson.steps)

    def _used(self) -> float:
        share = self._pupil.corrections / (self._config.corrections or math.inf)
        return max(share, self._budget.used(self._lesson.steps))

    def _evaluate(self) -> bool:
        """True if the policy really reaches `stop_at`."""
        names = ("seed", "stop_at", "eval_episodes", "confirm_episodes")
        rules = LoopConfig(**{name: getattr(self._config, name) for name in names})
        where = {"steps": self._lesson.steps, "updates": self._updates}
        outcome = completed(
            Selection(rules, self._score).evaluate(
                self._pupil.weights, where["steps"], where["updates"], self._cut_short
            )
        )
        if outcome is None:
            return False
        found = {"eval_return": outcome[0].mean_return, "eval_episodes": outcome[0].episodes}
        self._evaluation = where | found
        self._write("evaluation", found)
        return outcome[1]

    def _cut_short(self) -> bool:
        self._show()
        self._lesson.teacher.wait("Evaluating")
        return self._stop.requested or self._lesson.teacher.closed or self._budget.overdue()

    def _show(self) -> None:
        if self._progress.due():
            used, pupil = self._used(), self._pupil
            status = f"{pupil.corrections:,} corrections  "
            if 0 < pupil.pretrained < pupil.pretraining:
                status = f"training the autoencoder: {pupil.pretrained:,} updates  "
            self._progress.show(used, status + self._journal.status(self._lesson.steps, None))

    def _log(self) -> None:
        if (now := (self._lesson.steps, self._updates)) != self._logged_at:
            self._logged_at, pupil = now, self._pupil
            frozen = {"frozen": pupil.frozen} if pupil.has_encoder else {}
            self._write("training", self._journal.row(*now) | pupil.metrics | frozen)

    def _write(self, event: str, row: dict[str, Any]) -> None:
        counts = {"steps": self._lesson.steps, "updates": self._updates}
        counts["corrections"] = self._pupil.corrections
        self._run.log({"event": event, **counts, "seconds": round(self._budget.seconds, 3), **row})

    def _checkpoint_due(self) -> bool:
        if every := self._config.checkpoint_every:
            return self._lesson.steps // every > self._checkpointed_at // every
        return time.monotonic() >= self._next_checkpoint

    def _checkpoint(self, reason: str | None = None) -> None:
        began = time.monotonic()
        lesson, parts = self._lesson.save()
        state = {
            "steps": self._lesson.steps,
            "corrections": self._pupil.corrections,
            "seconds": self._budget.seconds,
            "stop_reason": reason,
            "stop_at": self._config.stop_at,
            "evaluation": self._evaluation,
            "journal": self._journal.save(),
            "lesson": lesson,
        }
        self._run.save_checkpoint(state, parts)
        self._publish()
        pause = max(_CHECKPOINT_SECONDS, (time.monotonic() - began) / _CHECKPOINT_SHARE)
        self._checkpointed_at, self._next_checkpoint = self._lesson.steps, began + pause

    def _publish(self) -> None:
        if self._published != self._updates:
            self._run.save_policy({"steps": self._lesson.steps, "weights": self._pupil.weights})
            self._published = self._updates

    @property
    def _updates(self) -> int:
        return self._pupil.pretrained + self._pupil.updates

    def _result(self, reason: str) -> CoachResult:
        judged = self._evaluation if self._evaluation["updates"] == self._updates else {}
        return CoachResult(
            run=str(self._run.path),
            teacher=self._config.teacher,
            steps=self._lesson.steps,
            corrections=self._pupil.corrections,
            updates=self._updates,
            episodes=self._lesson.episodes,
            seconds=round(self._budget.seconds, 3),
            stop_reason=reason,
            eval_return=judged.get("eval_return"),
            eval_episodes=judged.get("eval_episodes", 0),
            episodes_restarted=self._restarted,
        )
