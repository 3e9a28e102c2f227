"""Progress on standard error: a live bar on a terminal, and plain lines anywhere else."""

import sys
import time
from typing import Any, Self

_BAR_SECONDS = 0.2
_LINE_SECONDS = 3.0


def duration(seconds: float) -> str:
    """A time as a person would say it: `4.2 s`, `3 min 05 s`, `1 h 20 min`."""
    if seconds < 60:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest:02d} s"
    return f"{minutes // 60} h {minutes % 60:02d} min"


class Progress:
    """Shows how far a run is. Ask `due` first, so that no text is made for nothing."""

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self._bar: Any = None
        self._next = 0.0

    def __enter__(self) -> Self:
        if not self._quiet and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import BarColumn, TaskProgressColumn, TextColumn
            from rich.progress import Progress as Bar

            console = Console(stderr=True, highlight=False, markup=False, emoji=False)
            if console.is_interactive:
                self._bar = Bar(
                    BarColumn(bar_width=12),
                    TaskProgressColumn(),
                    TextColumn("{task.description}", markup=False),
                    console=console,
                    auto_refresh=False,  # A drawing thread would fight the loop for the GIL.
                    transient=True,
                )
                self._task = self._bar.add_task("starting", total=1.0)
                self._bar.start()
        self._next = time.monotonic() + (0.0 if self._bar else 1.0)
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def due(self) -> bool:
        return not self._quiet and time.monotonic() >= self._next

    def show(self, fraction: float, status: str) -> None:
        self._next = time.monotonic() + (_BAR_SECONDS if self._bar else _LINE_SECONDS)
        if self._bar:
            self._bar.update(self._task, completed=fraction, description=status, refresh=True)
        elif not self._quiet:
            print(f"{fraction:4.0%}  {status}", file=sys.stderr, flush=True)

    def say(self, text: str) -> None:
        """A line that stays."""
        if self._bar:
            self._bar.console.print(text, soft_wrap=True)
        elif not self._quiet:
            print(text, file=sys.stderr, flush=True)
