"""Running a batch of jobs on a solver's workers: in this process, or on a pool."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

from playout.runs.task import Say
from playout.solving.config import SolveConfig
from playout.workers.host import pack
from playout.workers.pool import open_pool
from playout.workers.supervised import SupervisedPool, succeeded

_WAIT_SECONDS = 0.1

T = TypeVar("T")
W = TypeVar("W")

Job = tuple[object, ...]
"""The arguments of one call of a worker's method."""

Initializer = Callable[[int], tuple[str, Job]]
"""From a worker's index to the method that a new worker must run first, and its arguments."""


class Executor(Generic[W]):
    """Either one worker in this process, `local`, or `size` of them in a `pool`."""

    def __init__(self, local: W | None, pool: SupervisedPool | None = None, size: int = 1) -> None:
        self.local, self._pool, self.size = local, pool, size
        self._uninitialized = set(range(size))

    def map(
        self, method: Callable[..., T], jobs: Sequence[Job], initializer: Initializer | None = None
    ) -> list[T]:
        """Call a method of the workers' class for each job, and wait for all of the results.

        Job i goes to worker `i % size`. A worker that fails is replaced, and its jobs are redone.
        """
        if self._pool is None:
            return [method(self.local, *job) for job in jobs]
        pool, unsent = self._pool, list(range(len(jobs)))
        calls: dict[int, Future[T]] = {}
        results: dict[int, T] = {}
        while unsent or calls:
            for index in unsent:
                worker = index % self.size
                if worker in self._uninitialized and initializer is not None:
                    name, arguments = initializer(worker)
                    pool.call(worker, name, *arguments)
                self._uninitialized.discard(worker)
                calls[index] = pool.call(worker, method.__name__, *jobs[index])
            pool.wait(_WAIT_SECONDS)
            # In this order, so that no result is taken from a worker whose initializer failed.
            done = [index for index, call in calls.items() if succeeded(call)]
            replaced = pool.replace_failed()
            self._uninitialized.update(replaced)
            unsent = [index for index in calls if index % self.size in replaced]
            for index in set(done) - set(unsent):
                results[index] = calls.pop(index).result()
                pool.expire_failures(index % self.size)
        return [results[index] for index in range(len(jobs))]


@contextlib.contextmanager
def open_executor(
    make_worker: Callable[[], W], config: SolveConfig, ray: str | None, say: Say
) -> Iterator[Executor[W]]:
    if not config.workers:
        yield Executor(make_worker())
        return
    with open_pool(ray, config.workers) as backend:
        pool = SupervisedPool(
            backend, pack(make_worker), config.workers, name="worker", say=say,
            timeout=config.worker_timeout, max_restarts=config.max_restarts,
        )  # fmt: skip
        with contextlib.closing(pool):
            yield Executor(None, pool, config.workers)
