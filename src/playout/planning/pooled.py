"""Stepping walkers on the worker pool."""

import functools
import heapq
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import cloudpickle
import numpy as np

from playout.errors import PlayoutError
from playout.planning.actions import Actions
from playout.planning.contract import Held, Holder, Outcome, States
from playout.planning.holding import holder
from playout.planning.states import join, take
from playout.workers.contract import Pool
from playout.workers.host import pack
from playout.workers.supervised import SupervisedPool, succeeded

_WAIT_SECONDS = 0.05
_RESTARTS = 3


class Pooled:
    """A `Holder` that shares each batch among workers, each with the simulator that `make` gives.

    Only the planner draws random numbers, and states travel with each call. So the result is the
    same for any number of workers, and the share of one that fails is simply sent again.
    """

    holds_actions = True

    def __init__(
        self,
        local: Holder,
        make: Callable[[], Any],
        pool: Pool,
        workers: int,
        timeout: float,
        say: Callable[[str], None],
    ) -> None:
        self.action_space, self.categorical = (
            local.action_space,
            getattr(local, "categorical", None),
        )
        self._local, self._workers, self._seed = local, workers, 0
        _check_sendable(local)
        parcel = pack(functools.partial(_Stepper, make))
        self._crew = SupervisedPool(
            pool, parcel, workers, name="worker", timeout=timeout, max_restarts=_RESTARTS, say=say
        )

    def reset(self, seed: int) -> Outcome:
        self._seed = seed
        return self._local.reset(seed)

    def hold(self, states: States, actions: np.ndarray, counts: np.ndarray, losses: bool) -> Held:
        shares = share_out(counts, self._workers)

        def send(place: int) -> Future[bytes]:
            work = _dumps(take((states, actions, counts), shares[place]))
            return self._crew.call(place, "hold", self._seed, work, losses)

        calls = {place: send(place) for place in range(len(shares))}
        while not all(map(succeeded, calls.values())):
            self._crew.wait(_WAIT_SECONDS)
            calls |= {place: send(place) for place in self._crew.replace_failed() if place in calls}
        for place in calls:
            self._crew.expire_failures(place)
        parts = [cloudpickle.loads(calls[place].result()) for place in range(len(shares))]
        return take(join(parts), np.concatenate(shares).argsort())

    def close(self) -> None:
        self._crew.close()


def _check_sendable(simulator: Holder) -> None:
    """Pickling can lose what a deep copy keeps, as it does under Gymnasium's EzPickle."""
    start, once = simulator.reset(0), np.ones(1, np.int64)
    action = Actions(simulator.action_space).idle(start.masks)
    simulator.hold(start.states, action, once, False)  # The simulator's own faults come through.
    sent = _dumps(start.states)
    try:
        simulator.hold(cloudpickle.loads(sent), action, once, False)
    except Exception as error:
        raise _unsendable(error) from None


def share_out(counts: np.ndarray, workers: int) -> list[np.ndarray]:
    """The rows for each worker that has any, so that their steps come out about equal."""
    order, workers = np.argsort(-counts, kind="stable"), min(workers, len(counts))
    if len(counts) > 64 * workers:
        return [order[place::workers] for place in range(workers)]
    loads: list[tuple[int, int, list[int]]] = [(0, place, []) for place in range(workers)]
    for row in order.tolist():
        load, place, rows = loads[0]
        heapq.heapreplace(loads, (load + int(counts[row]), place, [*rows, row]))
    return [np.array(rows) for _, _, rows in loads]


class _Stepper:
    """The worker's side."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._simulator = make()
        self._holder = holder(self._simulator)
        self._seed: int | None = None

    def hold(self, seed: int, work: bytes, losses: bool) -> bytes:
        if seed != self._seed:
            self._holder.reset(seed)
            self._seed = seed
        states, actions, counts = cloudpickle.loads(work)
        return _dumps(self._holder.hold(states, actions, counts, losses))

    def close(self) -> None:
        getattr(self._simulator, "close", lambda: None)()


def _dumps(value: Any) -> bytes:
    """By cloudpickle, since a state may be of a class that only the user's script defines."""
    try:
        return cloudpickle.dumps(value)
    except Exception as error:
        raise _unsendable(error) from None


def _unsendable(error: Exception) -> PlayoutError:
    return PlayoutError(
        f"The simulator's states cannot be sent to workers ({type(error).__name__}: {error}). "
        "Leave out --workers, or make them pickle faithfully."
    )
