"""Updates that run in another thread, while the next steps are collected."""

import functools
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import jax
import numpy as np

from playout.learning.learner import Learner
from playout.nets.weights import Weights
from playout.runs.budget import ScheduleState
from playout.runs.files import Tree
from playout.runs.folder import Parts

_Outcome = tuple[np.ndarray, dict[str, float]]


class OverlappingLearner(Learner):
    """`learn` starts a burst, and gives the metrics of the one before.

    Steps are collected with the weights from before the running burst, and its priorities are set
    once the next has been drawn. So nothing depends on how long a burst takes.
    """

    _running: Future[_Outcome] | None = None
    _ids = np.zeros((0, 0), np.int64)  # Of the replayed rows in the running burst.
    _acting: Weights | None = None

    @property
    def weights(self) -> Weights:
        self._outcome()
        return super().weights

    @property
    def acting(self) -> Weights:
        return self._acting or self.state.weights

    def learn(self, moment: ScheduleState) -> dict[str, float]:
        self._precompiler.wait()
        drawn = self._draw(moment, self._rng)
        batches = jax.device_put(drawn.batches)  # An accelerator receives them while it computes.
        errors, metrics = self._outcome()
        if self._ids.size:
            self.replay.update_priorities(self._ids, errors[:, -self._ids.shape[1] :])
        self._ids, self._acting = drawn.ids, self.state.weights
        rng = np.random.default_rng(self._rng.integers(2**63))
        self._running = self._thread.submit(
            self._apply, batches, self._statistics.weights(), moment, moment.furthest, rng
        )
        self.updates += self._config.updates
        return metrics | drawn.metrics

    def close(self) -> None:
        super().close()
        self._thread.shutdown()

    def save(self, steps: int) -> tuple[Tree, Parts]:
        errors, _ = self._outcome()
        state, parts = super().save(steps)
        acting = jax.device_get(self._acting)
        return state | {"burst": {"ids": self._ids, "errors": errors, "acting": acting}}, parts

    def restore(self, state: Tree, load: Callable[[str], Tree]) -> None:
        super().restore(state, load)
        if burst := state.get("burst"):  # Ape-X saves none.
            self._ids, self._acting = burst["ids"], jax.device_put(burst["acting"])
            self._running = Future()
            self._running.set_result((burst["errors"], {}))

    @functools.cached_property
    def _thread(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(1)

    def _outcome(self) -> _Outcome:
        """The errors and metrics of the latest burst, once it has ended."""
        return (np.zeros((0, 0)), {}) if self._running is None else self._running.result()
