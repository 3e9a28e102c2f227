"""Ctrl-C and SIGTERM as a request to stop, which a loop honours where its state is whole."""

import signal
import threading
from types import FrameType
from typing import Any, Self


class Interrupted(KeyboardInterrupt):
    """Raised once an interrupted run is saved, so that the calling script stops as well.

    `result` is what the call would have returned.
    """

    def __init__(self, result: Any) -> None:
        super().__init__("the run is saved and can be resumed")
        self.result = result


class StopRequest:
    """While this context is open, a signal sets `requested`. A second Ctrl-C stops at once."""

    def __init__(self) -> None:
        self.requested = False
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._previous[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _handle(self, number: int, _frame: FrameType | None) -> None:
        if self.requested and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.requested = True
