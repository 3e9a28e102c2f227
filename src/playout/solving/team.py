"""Jobs for a solver's workers, done in step: in this process, or on the worker pool."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from playout.solving.config import SolveConfig
from playout.workers.host import pack
from playout.workers.pool import open_pool
from playout.workers.supervised import SupervisedPool, succeeded

_WAIT_SECONDS = 0.1

Briefing = Callable[[int], tuple[Any, ...]]
"""From a worker's place to the method and arguments that a new worker there must run first."""


class Team(Protocol):
    size: int

    def map(
        self, method: str, jobs: Sequence[tuple[Any, ...]], briefing: Briefing | None = None
    ) -> list[Any]:
        """Job i goes to place `i % size`. A worker that fails is replaced, and its jobs redone."""


class Alone:
    """One worker, in this process."""

    size = 1

    def __init__(self, worker: Any) -> None:
        self.worker = worker

    def map(
        self, method: str, jobs: Sequence[tuple[Any, ...]], briefing: Briefing | None = None
    ) -> list[Any]:
        return [getattr(self.worker, method)(*job) for job in jobs]


class _Hired:
    def __init__(self, crew: SupervisedPool, size: int) -> None:
        self._crew, self.size = crew, size
        self._new = set(range(size))

    def map(
        self, method: str, jobs: Sequence[tuple[Any, ...]], briefing: Briefing | None = None
    ) -> list[Any]:
        crew, results = self._crew, [None] * len(jobs)
        calls: dict[int, Any] = {}
        unsent = list(range(len(jobs)))
        while unsent or calls:
            for index in unsent:
                place = index % self.size
                if place in self._new and briefing is not None:
                    crew.call(place, *briefing(place))
                self._new.discard(place)
                calls[index] = crew.call(place, method, *jobs[index])
            crew.wait(_WAIT_SECONDS)
            done = [index for index, call in calls.items() if succeeded(call)]
            replaced = (
                crew.replace_failed()
            )  # After the look above: a failed briefing spoils what follows.
            self._new.update(replaced)
            unsent = [index for index in calls if index % self.size in replaced]
            for index in set(done) - set(unsent):
                results[index] = calls.pop(index).result()
                crew.expire_failures(index % self.size)
        return results


@contextlib.contextmanager
def open_team(
    make: Callable[[], Any], config: SolveConfig, ray: str | None, say: Callable[[str], None]
) -> Iterator[Team]:
    if not config.workers:
        yield Alone(make())
        return
    limits: dict[str, Any] = {"timeout": config.worker_timeout, "max_restarts": config.max_restarts}
    with open_pool(ray, config.workers) as pool:
        crew = SupervisedPool(pool, pack(make), config.workers, name="worker", say=say, **limits)
        with contextlib.closing(crew):
            yield _Hired(crew, config.workers)
