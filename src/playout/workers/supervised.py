"""A fixed number of workers, of which any that fails or hangs is replaced."""

import collections
import concurrent.futures
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from playout.errors import PlayoutError, WorkerError
from playout.workers.contract import Pool, Worker

_START_SECONDS = 120.0  # More time for the first answer, which waits for imports and compilation.
_CLOSE_SECONDS = 4.0
_MEMORY_SECONDS = 600.0  # How long a failure counts against a place.


class _Member:
    """A worker, and how it has been answering."""

    def __init__(self, worker: Worker, changed: threading.Event) -> None:
        self.worker = worker
        self.error: BaseException | None = None
        self._changed = changed
        self._asked = self._answered = 0
        self._since = time.monotonic()

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        if self._asked == self._answered:
            self._since = time.monotonic()
        self._asked += 1
        future = self.worker.call(method, *arguments)
        future.add_done_callback(self._note)
        return future

    @property
    def started(self) -> bool:
        return self._answered > 0

    def silent_for(self) -> float:
        if self._asked == self._answered:
            return 0.0
        return time.monotonic() - self._since - (0 if self.started else _START_SECONDS)

    def _note(self, future: Future[Any]) -> None:
        self.error = self.error or future.exception()
        self._since = time.monotonic()
        self._answered += 1
        self._changed.set()


class SupervisedPool:
    """Workers in `size` places, called `name` in messages.

    One that owes an answer for `timeout` seconds has hung. A place gets `max_restarts` new
    workers that `expire_failures` has not forgotten, and a failure after that is raised.
    """

    def __init__(
        self,
        pool: Pool,
        parcel: bytes,
        size: int,
        *,
        name: str,
        timeout: float,
        max_restarts: int,
        say: Callable[[str], None],
    ) -> None:
        self._pool, self._parcel, self._name, self._say = pool, parcel, name, say
        self._timeout, self._max_restarts = timeout, max_restarts
        self._changed = threading.Event()
        self._failures: list[collections.deque[float]] = [collections.deque() for _ in range(size)]
        self._members: list[_Member] = []
        try:
            for _ in range(size):
                self._members.append(self._hire())
        except BaseException:
            self.close()
            raise

    def call(self, place: int, method: str, *arguments: Any) -> Future[Any]:
        """Use the future only if `succeeded`. `replace_failed` deals with every other outcome."""
        return self._members[place].call(method, *arguments)

    def wait(self, seconds: float) -> None:
        """Return once a call has ended since the last wait, or after `seconds`."""
        self._changed.wait(seconds)
        self._changed.clear()

    def replace_failed(self) -> list[int]:
        """Replace the workers that have failed, and give their places."""
        replaced = []
        for place, member in enumerate(self._members):
            error = member.error
            if error is None and member.silent_for() > self._timeout:
                error = WorkerError(
                    f"It gave no answer for {self._timeout:g} s. "
                    f"If it was only slow, raise --{self._name}-timeout."
                )
            if error is not None:
                self._replace(place, error)
                replaced.append(place)
        return replaced

    def expire_failures(self, place: int) -> None:
        """Forget a place's old failures, since it has now finished real work."""
        failures = self._failures[place]
        while failures and failures[0] < time.monotonic() - _MEMORY_SECONDS:
            failures.popleft()

    def close(self) -> None:
        """Give each worker a moment for its own `close`, and then end it."""
        try:
            closing = [member.call("close") for member in self._members if member.started]
            concurrent.futures.wait(closing, _CLOSE_SECONDS)
        finally:
            for member in self._members:
                member.worker.kill()

    def _replace(self, place: int, error: BaseException) -> None:
        if isinstance(error, PlayoutError):  # Bad input, which a new worker would meet too.
            raise error
        failures = self._failures[place]
        failures.append(time.monotonic())
        who = f"{self._name.capitalize()} {place}"
        if len(failures) > self._max_restarts:
            times = "" if len(failures) == 1 else f" {len(failures)} times"
            raise WorkerError(f"{who} has failed{times}, so the run stops.\n{error}")
        self._say(f"{who} failed and is being replaced. {str(error).splitlines()[-1]}")
        self._members[place].worker.kill()
        self._members[place] = self._hire()

    def _hire(self) -> _Member:
        return _Member(self._pool.start(self._parcel), self._changed)


def succeeded(future: Future[Any]) -> bool:
    return future.done() and future.exception() is None
