"""A fixed number of workers, of which any that fails or hangs is replaced."""

import collections
import concurrent.futures
import threading
import time
from collections.abc import Callable

from playout.errors import PlayoutError, WorkerError
from playout.workers.contract import Call, Pool, Worker

_START_SECONDS = 120.0  # More time for the first answer, which waits for imports and compilation.
_CLOSE_SECONDS = 4.0
_EXPIRY_SECONDS = 600.0  # How long a failure counts towards `max_restarts`.


class _Monitor:
    """A worker, with its first error and the time since it last answered."""

    def __init__(self, worker: Worker, changed: threading.Event) -> None:
        self.worker = worker
        self.error: BaseException | None = None
        self._changed = changed
        self._asked = self._answered = 0
        self._since = time.monotonic()

    def call(self, method: str, *arguments: object) -> Call:
        if self._asked == self._answered:
            self._since = time.monotonic()
        self._asked += 1
        future = self.worker.call(method, *arguments)
        future.add_done_callback(self._on_done)
        return future

    @property
    def started(self) -> bool:
        return self._answered > 0

    def silent_for(self) -> float:
        if self._asked == self._answered:
            return 0.0
        return time.monotonic() - self._since - (0 if self.started else _START_SECONDS)

    def _on_done(self, future: Call) -> None:
        self.error = self.error or future.exception()
        self._since = time.monotonic()
        self._answered += 1
        self._changed.set()


class SupervisedPool:
    """`size` workers, called `name` in messages.

    One that leaves a call unanswered for `timeout` seconds has hung. The worker at each index is
    replaced up to `max_restarts` times, not counting expired failures. A further failure is raised.
    """

    def __init__(
        self,
        pool: Pool,
        payload: bytes,
        size: int,
        *,
        name: str,
        timeout: float,
        max_restarts: int,
        say: Callable[[str], None],
    ) -> None:
        self._pool, self._payload, self._name, self._say = pool, payload, name, say
        self._timeout, self._max_restarts = timeout, max_restarts
        self._changed = threading.Event()
        self._failures: list[collections.deque[float]] = [collections.deque() for _ in range(size)]
        self._monitors: list[_Monitor] = []
        try:
            for _ in range(size):
                self._monitors.append(self._start())
        except BaseException:
            self.close()
            raise

    def call(self, index: int, method: str, *arguments: object) -> Call:
        """Use the future only if `succeeded`. `replace_failed` deals with every other outcome."""
        return self._monitors[index].call(method, *arguments)

    def wait(self, seconds: float) -> None:
        """Return once a call has ended since the last wait, or after `seconds`."""
        self._changed.wait(seconds)
        self._changed.clear()

    def replace_failed(self) -> list[int]:
        """Replace the workers that have failed, and give their indices."""
        replaced = []
        for index, monitor in enumerate(self._monitors):
            error = monitor.error
            if error is None and monitor.silent_for() > self._timeout:
                error = WorkerError(
                    f"It gave no answer for {self._timeout:g} s. "
                    f"If it was only slow, raise --{self._name}-timeout."
                )
            if error is not None:
                self._replace(index, error)
                replaced.append(index)
        return replaced

    def expire_failures(self, index: int) -> None:
        """Discard a worker's old failures. Call it once that worker has completed some work."""
        failures = self._failures[index]
        while failures and failures[0] < time.monotonic() - _EXPIRY_SECONDS:
            failures.popleft()

    def close(self) -> None:
        """Call each worker's `close` if it has one, wait briefly, and then kill it."""
        try:
            closing = [monitor.call("close") for monitor in self._monitors if monitor.started]
            concurrent.futures.wait(closing, _CLOSE_SECONDS)
        finally:
            for monitor in self._monitors:
                monitor.worker.kill()

    def _replace(self, index: int, error: BaseException) -> None:
        if isinstance(error, PlayoutError):  # Bad input, which a new worker would meet too.
            raise error
        failures = self._failures[index]
        failures.append(time.monotonic())
        who = f"{self._name.capitalize()} {index}"
        if len(failures) > self._max_restarts:
            times = "" if len(failures) == 1 else f" {len(failures)} times"
            raise WorkerError(f"{who} has failed{times}, so the run stops.\n{error}")
        self._say(f"{who} failed and is being replaced. {str(error).splitlines()[-1]}")
        self._monitors[index].worker.kill()
        self._monitors[index] = self._start()

    def _start(self) -> _Monitor:
        return _Monitor(self._pool.start(self._payload), self._changed)


def succeeded(future: Call) -> bool:
    return future.done() and future.exception() is None
