"""Workers as actors on a Ray cluster that is already running."""

import contextlib
import importlib.util
import logging
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import Future
from typing import TYPE_CHECKING, Generic, NamedTuple, cast

from playout.errors import PlayoutError, WorkerError, warn
from playout.workers.contract import Call, T
from playout.workers.host import Host, resolve
from playout.workers.pool import Address

if TYPE_CHECKING:
    from ray import ObjectRef
    from ray.actor import ActorHandle

_CONNECT_SECONDS = 5
_JOIN_SECONDS = 20
_GROW_SECONDS = 600
_DEFAULTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Else `uv run` rebuilds the environment per worker.
}
_JOIN = "import os, sys, ray; ray.init(address=sys.argv[1], log_to_driver=False); os._exit(0)"


class RayPool:
    """See `Pool`. It uses the script's own connection to Ray if there is one."""

    def __init__(self, address: Address | None, workers: int) -> None:
        self._joined = "ray" not in sys.modules or not sys.modules["ray"].is_initialized()
        if self._joined:
            _join(address)
        import ray

        try:
            _wait_for_cpus(workers)
        except BaseException:
            self.close()
            raise
        # No restarts or retries by Ray: a restarted actor has lost its state, and a retried call
        # can run twice.
        self._host = ray.remote(
            num_cpus=1, num_gpus=0, max_restarts=0, max_task_retries=0, scheduling_strategy="SPREAD"
        )(Host)

    def start(self, payload: bytes) -> "RayWorker":
        return RayWorker(cast("ActorHandle", self._host.remote(payload)))

    def publish(self, value: T) -> "RayValueRef[T]":
        import ray

        return RayValueRef(ray.put(value))

    def close(self) -> None:
        if self._joined:
            sys.modules["ray"].shutdown()


class RayValueRef(NamedTuple, Generic[T]):
    reference: "ObjectRef[T]"

    def fetch(self) -> T:
        import ray

        return ray.get(self.reference)


class RayWorker:
    """See `Worker`."""

    def __init__(self, actor: "ActorHandle") -> None:
        self._actor = actor

    def call(self, method: str, *arguments: object) -> Call:
        future: Call = Future()

        def finish(remote: Future[bytes]) -> None:
            if (error := remote.exception()) is not None:
                future.set_exception(WorkerError(" ".join(str(error).split())))
            else:
                resolve(future, remote.result())

        self._actor.call.remote(method, arguments).future().add_done_callback(finish)
        return future

    def kill(self) -> None:
        sys.modules["ray"].kill(self._actor)


def _wait_for_cpus(workers: int) -> None:
    """Ask for the CPUs, since an autoscaler adds nodes only for requests that are pending."""
    import ray

    seconds = _patience(workers)
    request = ray.util.placement_group([{"CPU": 1}] * workers, "SPREAD")
    try:
        if request.wait(_CONNECT_SECONDS):  # A job that just ended frees its CPUs late.
            return
        if seconds:
            warn(f"Waiting up to {seconds} s for the Ray cluster to have {workers} free CPUs.")
            if any(request.wait(1) for _ in range(seconds)):  # Short waits let a signal through.
                return
    finally:
        ray.util.remove_placement_group(request)
    raise PlayoutError(
        f"The Ray cluster has {ray.available_resources().get('CPU', 0):g} CPUs free, and each of "
        f"the {workers} workers needs one. Ask for fewer, or add nodes. To wait for an autoscaler "
        "or another job, set PLAYOUT_RAY_WAIT to a number of seconds."
    )


def _patience(workers: int) -> int:
    """The seconds to wait for CPUs: by default, none unless the cluster can grow."""
    import ray

    if asked := os.environ.get("PLAYOUT_RAY_WAIT"):
        if not asked.isdecimal():
            raise PlayoutError(f"PLAYOUT_RAY_WAIT must be whole seconds, not {asked!r}.")
        return int(asked)
    most = 0
    with contextlib.suppress(Exception):  # Ray has no public call, and Ray Client none at all.
        most = (ray._private.state.state.get_max_resources_from_cluster_config() or {})["CPU"]
    return _GROW_SECONDS * (most >= workers and most > ray.cluster_resources().get("CPU", 0))


def _join(address: Address | None) -> None:
    if importlib.util.find_spec("ray") is None:
        raise PlayoutError('--ray needs Ray. In Playout\'s folder, run: pip install ".[ray]"')
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    target = "auto"
    if address is not None:
        target = str(address)
        try:
            socket.create_connection(address[:2], _CONNECT_SECONDS).close()
        except OSError as error:
            raise _unreachable(target, error.strerror or "no answer") from None
    # When joining goes wrong, Ray retries for minutes or aborts the process. A child tries first.
    command = [sys.executable, "-P", "-c", _JOIN, target]
    try:
        trial = subprocess.run(command, capture_output=True, timeout=_JOIN_SECONDS)
    except subprocess.TimeoutExpired:
        raise _unreachable(target, f"no answer from Ray in {_JOIN_SECONDS} s") from None
    if trial.returncode:
        errors = [
            line for line in trial.stderr.decode(errors="replace").splitlines() if "Error" in line
        ]
        raise _unreachable(target, (errors or ["Ray gave up"])[-1].strip(" .")[:300])

    import ray

    handler = signal.getsignal(signal.SIGTERM)
    ray.init(address=target, logging_level=logging.ERROR, log_to_driver=False)
    if signal.getsignal(signal.SIGTERM) is not handler:  # Ray's own would exit without saving.
        signal.signal(signal.SIGTERM, handler)


def _unreachable(target: str, reason: str) -> PlayoutError:
    return PlayoutError(
        f"Cannot join a Ray cluster at {target} ({reason}). Check that it is running, that this "
        "machine is one of its nodes, and that the token is the cluster's."
    )
