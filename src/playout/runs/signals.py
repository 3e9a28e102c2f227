"""Ctrl-C, SIGTERM and SIGHUP as a request to stop, which a run honours where it can be saved."""

import os
import signal
import socket
import threading
from types import FrameType
from typing import Any, Self

GRACE_SECONDS = 10.0
"""How long a run has, after a signal, to reach a point where it can be saved."""


class Interrupted(KeyboardInterrupt):
    """Raised once an interrupted run is saved, so that the calling script stops as well.

    `result` is what the call would have returned.
    """

    def __init__(self, result: Any) -> None:
        super().__init__("the run is saved and can be resumed")
        self.result = result


class StopRequest:
    """While this context is open, a signal sets `requested`.

    A second Ctrl-C raises `KeyboardInterrupt` at once, as does a request that is not acknowledged
    in `GRACE_SECONDS`. Native code may never let that happen, so after as long again a signal that
    would have ended the process does end it.
    """

    def __init__(self) -> None:
        self.requested = False
        self._previous: dict[int, signal._HANDLER] = {}
        self._acknowledged = threading.Event()

    def acknowledge(self) -> None:
        """The run is being saved, which may take as long as it needs."""
        self._acknowledged.set()

    def __enter__(self) -> Self:
        if threading.current_thread() is not threading.main_thread():
            return self
        hangup = getattr(signal, "SIGHUP", signal.SIGTERM)
        ignored = signal.getsignal(hangup) == signal.SIG_IGN  # As under nohup.
        for number in {signal.SIGINT, signal.SIGTERM, signal.SIGTERM if ignored else hangup}:
            self._previous[number] = signal.signal(number, self._handle) or signal.SIG_DFL
        # A handler waits for the interpreter, but this socket hears of a signal at once.
        reader, self._writer = socket.socketpair()
        self._writer.setblocking(False)
        self._wakeup = signal.set_wakeup_fd(self._writer.fileno(), warn_on_full_buffer=False)
        threading.Thread(target=self._watch, args=[reader], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.acknowledge()
        if self._previous:
            signal.set_wakeup_fd(self._wakeup)
            self._writer.close()
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def _handle(self, number: int, _frame: FrameType | None) -> None:
        if self.requested and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.requested = True

    def _watch(self, reader: socket.socket) -> None:
        with reader:
            numbers = (byte[0] for byte in iter(lambda: reader.recv(1), b""))
            number = next((n for n in numbers if n in self._previous), None)
            if number is None or self._acknowledged.wait(GRACE_SECONDS):
                return
            self.requested = True
            os.kill(os.getpid(), signal.SIGINT)
            fatal = self._previous[number] == signal.SIG_DFL
            if not self._acknowledged.wait(GRACE_SECONDS) and fatal:
                os._exit(128 + number)
