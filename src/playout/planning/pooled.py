"""Stepping walkers on the worker pool."""

import functools
import heapq
from collections.abc import Callable
from concurrent.futures import Future

import cloudpickle
import numpy as np

from playout.errors import PlayoutError
from playout.planning.action_repeat import as_action_repeat
from playout.planning.actions import Actions
from playout.planning.contract import ActionRepeat, Held, Outcome, Simulator, States
from playout.planning.states import join, take
from playout.workers.contract import Pool
from playout.workers.host import pack
from playout.workers.supervised import SupervisedPool, succeeded

_WAIT_SECONDS = 0.05
_RESTARTS = 3


class Pooled:
    """An `ActionRepeat` that splits each batch among workers. Each makes its own simulator.

    Only the planner draws random numbers, and states travel with each call. So the result is the
    same for any number of workers, and the share of one that fails is sent again.
    """

    holds_actions = True

    def __init__(
        self,
        local: ActionRepeat,
        make: Callable[[], Simulator],
        pool: Pool,
        workers: int,
        timeout: float,
        say: Callable[[str], None],
    ) -> None:
        self.action_space = local.action_space
        self.categorical = getattr(local, "categorical", None)
        self._local, self._workers, self._seed = local, workers, 0
        _check_sendable(local)
        factory = pack(functools.partial(_Stepper, make))
        self._pool = SupervisedPool(
            pool, factory, workers, name="worker", timeout=timeout, max_restarts=_RESTARTS, say=say
        )

    def reset(self, seed: int) -> Outcome:
        self._seed = seed
        return self._local.reset(seed)

    def hold(self, states: States, actions: np.ndarray, counts: np.ndarray, losses: bool) -> Held:
        shares = split_evenly(counts, self._workers)

        def send(worker: int) -> Future[bytes]:
            work = _dumps(take((states, actions, counts), shares[worker]))
            return self._pool.call(worker, "hold", self._seed, work, losses)

        calls = {worker: send(worker) for worker in range(len(shares))}
        while not all(map(succeeded, calls.values())):
            self._pool.wait(_WAIT_SECONDS)
            calls |= {
                worker: send(worker) for worker in self._pool.replace_failed() if worker in calls
            }
        for worker in calls:
            self._pool.expire_failures(worker)
        parts = [cloudpickle.loads(calls[worker].result()) for worker in range(len(shares))]
        return take(join(parts), np.concatenate(shares).argsort())

    def close(self) -> None:
        self._pool.close()


def _check_sendable(simulator: ActionRepeat) -> None:
    """Pickling can lose what a deep copy keeps, as it does under Gymnasium's EzPickle."""
    start, once = simulator.reset(0), np.ones(1, np.int64)
    action = Actions(simulator.action_space).idle(start.masks)
    simulator.hold(start.states, action, once, False)  # The simulator's own faults come through.
    sent = _dumps(start.states)
    try:
        simulator.hold(cloudpickle.loads(sent), action, once, False)
    except Exception as error:
        raise _unsendable(error) from None


def split_evenly(counts: np.ndarray, workers: int) -> list[np.ndarray]:
    """The rows for each worker that has any, so that their steps come out about equal."""
    order, workers = np.argsort(-counts, kind="stable"), min(workers, len(counts))
    if len(counts) > 64 * workers:
        return [order[worker::workers] for worker in range(workers)]
    loads: list[tuple[int, int, list[int]]] = [(0, worker, []) for worker in range(workers)]
    for row in order.tolist():
        load, worker, rows = loads[0]
        heapq.heapreplace(loads, (load + int(counts[row]), worker, [*rows, row]))
    return [np.array(rows) for _, _, rows in loads]


class _Stepper:
    """Runs in a worker, and steps its share of each batch."""

    def __init__(self, make: Callable[[], Simulator]) -> None:
        self._simulator = make()
        self._repeat = as_action_repeat(self._simulator)
        self._seed: int | None = None

    def hold(self, seed: int, work: bytes, losses: bool) -> bytes:
        if seed != self._seed:
            self._repeat.reset(seed)
            self._seed = seed
        states, actions, counts = cloudpickle.loads(work)
        return _dumps(self._repeat.hold(states, actions, counts, losses))

    def close(self) -> None:
        getattr(self._simulator, "close", lambda: None)()


def _dumps(value: object) -> bytes:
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
