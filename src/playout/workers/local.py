"""Workers as fresh Python processes on this machine."""

import collections
import contextlib
import functools
import os
import pickle
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
import zlib
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Generic, NamedTuple

import psutil

from playout.errors import PlayoutError, WorkerError
from playout.workers.contract import Call, T
from playout.workers.host import ENVIRONMENT, resolve

_HEADER = struct.Struct("<QI")  # The length and checksum of the published value.
_SERVE = (sys.executable, "-P", "-m", "playout.workers.serve")
_WORKER_BYTES = 250 * 10**6


class LocalPool:
    """See `Pool`. Its shared memory has no name, so the system frees it with its last user."""

    def __init__(self, workers: int, preload: str = "") -> None:
        if os.name != "posix":
            raise PlayoutError("Local workers need Linux or macOS. On Windows, use WSL.")
        if workers * _WORKER_BYTES > (memory := psutil.virtual_memory().total):
            raise PlayoutError(
                f"{workers} local workers take about {workers * _WORKER_BYTES / 1e9:.0f} GB, and "
                f"this machine has {memory / 1e9:.0f} GB. Ask for fewer, or give --ray."
            )
        self._parent_pipe = os.pipe()  # Nothing is written to it. See serve.py.
        if hasattr(os, "memfd_create"):
            self._memory = os.memfd_create("playout")
        else:
            self._memory, path = tempfile.mkstemp()
            os.unlink(path)  # noqa: PTH108
        self._new = functools.partial(LocalWorker, self._memory, self._parent_pipe[0], preload)
        self._waiting = [self._new() for _ in range(workers if preload else 0)]

    def start(self, payload: bytes) -> "LocalWorker":
        worker = self._waiting.pop() if self._waiting else self._new()
        worker.load(payload)
        return worker

    def publish(self, value: T) -> "LocalValueRef[T]":
        data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        os.pwrite(self._memory, _HEADER.pack(len(data), zlib.crc32(data)) + data, 0)
        return LocalValueRef(self._memory)

    def close(self) -> None:
        for worker in self._waiting:
            worker.kill()
        for descriptor in (self._memory, *self._parent_pipe):
            os.close(descriptor)


class LocalValueRef(NamedTuple, Generic[T]):
    memory: int

    def fetch(self) -> T:
        # A checksum in place of a lock, which a hung reader could hold against the writer.
        while True:
            length, checksum = _HEADER.unpack(os.pread(self.memory, _HEADER.size, 0))
            data = os.pread(self.memory, length, _HEADER.size)
            if zlib.crc32(data) == checksum:
                return pickle.loads(data)
            time.sleep(0.001)


class LocalWorker:
    """See `Worker`. Threads do the sending and receiving, so a hung process blocks no caller."""

    def __init__(self, memory: int, parent_pipe: int, preload: str) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            # The same import path as here, for a Playout that is not installed.
            path = os.pathsep.join(str(folder) or "." for folder in sys.path)
            self._process = subprocess.Popen(
                [*_SERVE, str(theirs.fileno()), str(parent_pipe), preload],
                env=os.environ | ENVIRONMENT | {"PYTHONPATH": path},
                stdin=subprocess.DEVNULL,
                pass_fds=(theirs.fileno(), memory, parent_pipe),
                start_new_session=True,  # Ctrl-C is for the main process, which then saves.
            )
        self._connection = Connection(ours.detach())
        self._waiting: collections.deque[Call] = collections.deque()
        self._lock = threading.Lock()
        self._exit_error: WorkerError | None = None
        self._sender = ThreadPoolExecutor(1)
        self._receiver = threading.Thread(target=self._receive, daemon=True)
        self._receiver.start()

    def load(self, payload: bytes) -> None:
        """It comes once, before any call."""
        self._sender.submit(self._connection.send_bytes, payload)

    def call(self, method: str, *arguments: object) -> Call:
        message = pickle.dumps((method, arguments), pickle.HIGHEST_PROTOCOL)
        future: Call = Future()
        with self._lock:
            if self._exit_error is not None:
                future.set_exception(self._exit_error)
                return future
            self._waiting.append(future)
        self._sender.submit(self._connection.send_bytes, message)
        return future

    def kill(self) -> None:
        self._signal()
        self._receiver.join()
        self._sender.shutdown(cancel_futures=True)
        self._connection.close()

    def _signal(self) -> None:
        if self._process.returncode is None:  # Once it is reaped, its number may be another's.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)  # With any simulator that it started.

    def _receive(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                answer = self._connection.recv_bytes()
                resolve(self._waiting.popleft(), answer)
        self._signal()
        code = self._process.wait()
        cause = f"by signal {-code}" if code < 0 else f"with exit code {code}"
        with self._lock:
            self._exit_error = WorkerError(f"Its process ended {cause}.")
        while self._waiting:
            self._waiting.popleft().set_exception(self._exit_error)
