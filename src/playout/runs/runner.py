"""The one loop of every run: its budget, signals, failures, checkpoints, metrics and progress."""

import contextlib
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Generic

from playout.errors import PlayoutError
from playout.runs.budget import Budget
from playout.runs.files import Tree
from playout.runs.progress import Progress
from playout.runs.results import Callback, Event
from playout.runs.signals import Interrupted, StopRequest
from playout.runs.task import R, Say, Task

_CHECKPOINT_SECONDS = 2.0
_CHECKPOINT_SHARE = 0.02  # Of the run's time, at most.

Callbacks = Callback | Iterable[Callback] | None


def run(
    open_task: Callable[[Say], contextlib.AbstractContextManager[Task[R]]],
    callbacks: Callbacks = None,
    quiet: bool = False,
) -> R:
    """Open a task and run it to its end. After a signal, raise `Interrupted` once it is saved.

    Opening is part of the run, so that a signal during a slow start is honoured too.
    """
    listeners = _checked(callbacks)
    failure: BaseException | None = None
    with StopRequest() as stop, Progress(quiet) as progress, open_task(progress.say) as task:
        runner = Runner(task, progress)
        for event in runner.events():
            try:
                answers = [listen(event) for listen in listeners] if event else []
                if any(answers):
                    runner.stop("callback")
            except BaseException as error:
                failure, listeners = error, []
            if stop.requested or failure is not None:
                stop.acknowledge()
                runner.stop("interrupted")
        if failure is not None:
            failure.add_note(f"The run is saved in {task.folder.path}, and can be resumed.")
            raise failure
    if stop.requested:
        raise Interrupted(runner.result)
    return runner.result


class Runner(Generic[R]):
    """Drives one task for as long as its `events` are taken. After the last, it has a `result`."""

    result: R

    def __init__(self, task: Task[R], progress: Progress) -> None:
        self._task, self._progress = task, progress
        saved, config = task.checkpoint or {}, task.config
        self._seconds: float = saved.get("seconds", 0.0)  # At the last checkpoint.
        total, furthest = getattr(config, task.unit, None), saved.get("furthest", 0.0)
        self.budget = Budget(total, config.minutes, self._seconds, furthest, task.unit)
        self._period: int | None = getattr(config, "checkpoint_every", None)
        self._saved_count: int | None = None  # None until this runner has saved.
        self._next_checkpoint = 0.0
        self._reason: str | None = None

    def stop(self, reason: str) -> None:
        """End the run at this event, unless it is ending already."""
        self._reason = self._reason or reason

    def events(self) -> Generator[Event | None, None, None]:
        """Yields each row that is logged, and None wherever else the run may be stopped."""
        task, folder = self._task, self._task.folder
        folder.rewind_metrics()
        folder.write_config(task.config)
        self._progress.say(f"{task.title} in {folder.path}")
        with contextlib.closing(task.advance(self.budget)) as work, self._noting_checkpoint():
            while self._reason is None:
                try:
                    item = next(work)
                except StopIteration as end:
                    self._reason = end.value
                    break
                except BaseException as error:
                    if task.survives(error):
                        yield from self._finish("interrupted")
                    raise
                event = item and self._logged(item)
                if self._checkpoint_due():
                    self._checkpoint(None)
                if self._progress.due():
                    self._progress.show(task.used(self.budget), task.status(), task.warming_up())
                yield event or None
            assert self._reason is not None
            if self._saved_count is None and self._reason == task.earlier_reason:
                task.publish()  # It was finished already.
            else:
                yield from self._finish(self._reason)
        self.result = task.result(self._reason, round(self._seconds, 3))

    def _finish(self, reason: str) -> Iterator[Event]:
        events = [self._logged(item) for item in self._task.finish()]
        self._checkpoint(reason)
        yield from events

    def _logged(self, item: Tree | Event) -> Event:
        if isinstance(item, Event):
            return item
        row = self._task.folder.log(item | {"seconds": round(self.budget.seconds, 3)})
        return Event(row["event"], row, str(self._task.folder.path))

    def _checkpoint_due(self) -> bool:
        if self._saved_count is None or self._task.wants_checkpoint():
            return True
        if self._period:
            return self._task.count // self._period > self._saved_count // self._period
        return time.monotonic() >= self._next_checkpoint

    def _checkpoint(self, reason: str | None) -> None:
        task, began = self._task, time.monotonic()
        state, parts = task.save()
        self._seconds = self.budget.seconds
        clock = {"seconds": self._seconds, "furthest": self.budget.furthest}
        task.folder.save_checkpoint(state | clock | {"stop_reason": reason}, parts)
        task.publish()
        self._saved_count, now = task.count, time.monotonic()
        cost = max(now - began, task.save_seconds)
        self._next_checkpoint = now + max(_CHECKPOINT_SECONDS, cost / _CHECKPOINT_SHARE)

    @contextlib.contextmanager
    def _noting_checkpoint(self) -> Iterator[None]:
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            if self._saved_count is not None:
                error.add_note(
                    f"{self._task.folder.path} keeps its last checkpoint, for `playout resume`."
                )
            raise


def _checked(callbacks: Callbacks) -> list[Callback]:
    given = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
    if callbacks is not None and not all(map(callable, given)):
        raise PlayoutError(f"callbacks must be a list of functions of an event, not {callbacks!r}.")
    return [callback for callback in given if callback is not None]
