"""Sending a function to a worker, running it there, and bringing its answers back."""

import gc
import os
import pickle
import sys
import traceback
from collections.abc import Callable
from pathlib import Path

import cloudpickle

from playout.errors import PlayoutError, WorkerError
from playout.workers.contract import Call

ENVIRONMENT = {
    "JAX_PLATFORMS": "cpu",
    "PJRT_NPROC": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
}


def pack(make: Callable[[], object]) -> bytes:
    """Serialise a function for `Pool.start`, with the folders that its imports may need.

    Whatever the main script defines goes by value, so that script is never run again and needs
    no main guard.
    """
    try:
        function = cloudpickle.dumps(make)
    except Exception as error:
        raise PlayoutError(
            f"The environment cannot be sent to workers ({error}). Open files, sockets and locks "
            "inside the function that makes it, or name it as module:Id."
        ) from error
    return pickle.dumps(([str(Path(folder).absolute()) for folder in sys.path], function))


def collect_seldom() -> None:
    """Collecting garbage during JAX's import only slows it."""
    gc.set_threshold(100_000, 20, 100)


class Host:
    """The worker's side. The object is made at the first call, so that a failure is reported."""

    def __init__(self, payload: bytes) -> None:
        os.environ.update(ENVIRONMENT, PLAYOUT_WORKER=str(os.getpid()))
        collect_seldom()
        folders, self._function = pickle.loads(payload)
        sys.path += [folder for folder in folders if folder not in sys.path]
        self._object: object = None

    def call(self, method: str, arguments: tuple[object, ...]) -> bytes:
        answer: tuple[object, Exception | None]
        try:
            if self._object is None:
                self._object = self._unpack()()
            answer = getattr(self._object, method)(*arguments), None
            return pickle.dumps(answer, pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            # One with a cause wraps a failure of the user's code, which may not happen again.
            if isinstance(error, PlayoutError) and error.__cause__ is None:
                return pickle.dumps((None, PlayoutError(str(error))))
            return pickle.dumps((None, WorkerError(traceback.format_exc().rstrip())))

    def _unpack(self) -> Callable[[], object]:
        try:
            return pickle.loads(self._function)
        except Exception as error:
            raise PlayoutError(
                f"A worker cannot load the code that it was sent ({error}). Install the same "
                "Playout and your environment's module on every machine."
            ) from None


def resolve(future: Call, answer: bytes) -> None:
    """The caller's side: complete a future with what `Host.call` gave."""
    try:
        value, error = pickle.loads(answer)
    except Exception as failure:
        value, error = None, WorkerError(f"Its answer cannot be read: {failure}")
    if error is None:
        future.set_result(value)
    else:
        future.set_exception(error)
