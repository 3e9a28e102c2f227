"""Progress on standard error: a live bar on a terminal, and plain lines anywhere else."""

import collections
import contextlib
import io
import itertools
import os
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Self, TextIO, cast

from playout.errors import printable

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

_BAR_SECONDS = 0.2
_LINE_SECONDS = 3.0
_PAUSE_SHARE = 0.4


def duration(seconds: float) -> str:
    """A time as a person would say it: `4.2 s`, `3 min 05 s`, `1 h 20 min`."""
    if seconds < 60:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest:02d} s"
    return f"{minutes // 60} h {minutes % 60:02d} min"


class Pace:
    """Estimates the time left from the later half of the time so far, which leaves start-up out."""

    def __init__(self) -> None:
        self._points: collections.deque[tuple[float, float]] = collections.deque()
        self._began: float | None = None

    def left(self, now: float, fraction: float) -> float | None:
        """The seconds left, or None while one long pause, such as a compilation, would decide."""
        points = self._points
        self._began = now if self._began is None else self._began
        points.append((now, fraction))
        while points[0][0] < (self._began + now) / 2:
            points.popleft()
        seconds, done = now - points[0][0], fraction - points[0][1]
        first = itertools.pairwise(itertools.islice(points, 100))
        if done <= 0 or any(b[0] - a[0] > _PAUSE_SHARE * seconds for a, b in first):
            return None
        return seconds / done * (1 - fraction)


class Progress:
    """Shows how far a run is. Ask `due` first, so that no text is made for nothing.

    While it is open, whatever is printed to a closed pipe or terminal is dropped.
    """

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self._bar: Bar | None = None
        self._next = self._next_line = 0.0
        self._pace, self._steady_pace = Pace(), Pace()

    def __enter__(self) -> Self:
        self._stack = contextlib.ExitStack()
        self._stack.enter_context(contextlib.redirect_stdout(unfailing(sys.stdout)))
        self._stack.enter_context(contextlib.redirect_stderr(unfailing(sys.stderr)))
        if not self._quiet and sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            console = Console(stderr=True, highlight=False, markup=False, emoji=False)
            if console.is_interactive:
                self._bar = progress.Progress(
                    progress.BarColumn(bar_width=12),
                    progress.TaskProgressColumn(),
                    progress.TextColumn("{task.description}", markup=False),
                    console=console,
                    auto_refresh=False,  # A drawing thread would compete for the GIL.
                    transient=True,
                )
                self._task = self._bar.add_task("starting", total=1.0)
                self._stack.enter_context(self._bar)
        self._next_line = time.monotonic() + 1.0
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def due(self) -> bool:
        return not self._quiet and time.monotonic() >= self._next

    def show(self, fraction: float, status: str, warming_up: bool = False) -> None:
        """Show the status, with the time left once that can be told.

        Work that is done while `warming_up` is quicker than the rest, and does not set the pace.
        """
        now = time.monotonic()
        self._next = now + _BAR_SECONDS
        least = self._pace.left(now, fraction)
        if not warming_up and (left := self._steady_pace.left(now, fraction)) is not None:
            status += f"  {duration(left)} left"
        elif least is not None:
            status += f"  at least {duration(least)} left"
        if self._bar:
            status = printable(status)
            self._bar.update(self._task, completed=fraction, description=status, refresh=True)
        elif now >= self._next_line:
            self._next_line = now + _LINE_SECONDS
            self.say(f"{fraction:4.0%}  {status}")

    def say(self, text: str) -> None:
        """Print a line above the progress bar."""
        if self._bar:
            self._bar.console.print(printable(text), soft_wrap=True)
        elif not self._quiet:
            print(printable(text), file=sys.stderr, flush=True)


def unfailing(stream: TextIO | None) -> TextIO:
    """The stream, but for this: once a write fails, that and all later ones are dropped."""
    return cast(TextIO, _Unfailing(stream or io.StringIO()))


class _Unfailing:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except OSError:  # Redirect the descriptor too, or Python's last flush would fail.
            with contextlib.suppress(OSError), open(os.devnull, "wb") as sink:  # noqa: PTH123
                os.dup2(sink.fileno(), self._stream.fileno())
