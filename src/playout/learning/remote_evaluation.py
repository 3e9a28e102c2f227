"""Evaluations whose episodes are shared among actors, for the sake of slow simulators."""

import time
from collections.abc import Callable, Generator
from typing import Protocol

import numpy as np

from playout.envs.contract import BatchedEnv, Measures, Played, View
from playout.nets.weights import Weights
from playout.workers.contract import Call
from playout.workers.supervised import SupervisedPool, succeeded

ANSWER_SECONDS = 1.0  # Every call to an actor answers about this soon, so silence means a hang.
WAIT_SECONDS = 0.05


class EvaluationEnv(BatchedEnv, Protocol):
    """Environments for evaluation."""

    def playing(
        self, act: Callable[[View], np.ndarray], seeds: range
    ) -> Generator[None, None, Played]:
        """Yields at each step, and ends with the return and length of an episode per seed."""


class EvaluatingActor:
    """The part of an actor that evaluates, as it runs in a worker."""

    _evaluation_envs: EvaluationEnv

    def player(self, weights: Weights) -> Callable[[View], np.ndarray]:
        raise NotImplementedError

    def start_evaluation(self, weights: Weights, seeds: range) -> Played | None:
        self._playing = self._evaluation_envs.playing(self.player(weights), seeds)
        return self.evaluate()

    def evaluate(self) -> Played | None:
        """Play on for a while. Gives the result once there is one."""
        deadline = time.monotonic() + ANSWER_SECONDS
        try:
            while time.monotonic() < deadline:
                next(self._playing)
        except StopIteration as end:
            return end.value
        return None


def shared_evaluation(
    actors: SupervisedPool,
    count: int,
    begin_new: Callable[[], list[int]],
    weights: Weights,
    seeds: range,
) -> Generator[None, None, Played]:
    """A `Score` on `count` actors. `begin_new` begins any new ones, and gives their places."""
    places, weights = min(count, len(seeds)), on_host(weights)
    returns, lengths = np.zeros(len(seeds)), np.zeros(len(seeds), np.int64)
    infos: list[Measures] = [{}] * len(seeds)
    repeated = False

    def start(place: int) -> Call:
        return actors.call(place, "start_evaluation", weights, seeds[place::places])

    begin_new()
    calls = {place: start(place) for place in range(places)}
    while calls:
        yield
        actors.wait(WAIT_SECONDS)
        calls |= {place: start(place) for place in begin_new() if place in calls}
        for place in [place for place, call in calls.items() if succeeded(call)]:
            if (played := calls.pop(place).result()) is None:
                calls[place] = actors.call(place, "evaluate")
            else:
                returns[place::places], lengths[place::places] = played[:2]
                infos[place::places], repeated = played.infos, repeated or played.repeated
    return Played(returns, lengths, infos, repeated)


def on_host(weights: Weights) -> Weights:
    return {name: np.asarray(value) for name, value in weights.items()}
