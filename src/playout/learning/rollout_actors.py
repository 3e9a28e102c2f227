"""Rollouts that actors play in other processes, each on its own environments.

Every actor sends its state along with its share of a rollout. One that is replaced, or resumed,
starts again from there, so neither a failure nor the actors' timing changes what is learned.
"""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from playout.envs.adapter import GymBatch
from playout.envs.contract import View
from playout.learning.policy_function import PolicyFunction
from playout.learning.remote_evaluation import (
    ANSWER_SECONDS,
    WAIT_SECONDS,
    EvaluatingActor,
    on_host,
    shared_evaluation,
)
from playout.learning.rollouts import Rollout, local_collector
from playout.learning.source import Ended, streams
from playout.nets.weights import Weights
from playout.runs.files import Tree
from playout.workers.contract import Call, Pool, ValueRef
from playout.workers.host import pack
from playout.workers.pool import open_pool
from playout.workers.supervised import SupervisedPool, succeeded

if TYPE_CHECKING:
    from playout.learning.algorithms.base import Setup
    from playout.learning.algorithms.ppo import PPOConfig


class Share(NamedTuple):
    """One actor's part of a rollout."""

    rollout: Rollout
    episodes: list[Ended]
    state: Tree  # Of its collector, afterwards.


class RolloutActor(EvaluatingActor):
    """As it runs in a worker. `begin` comes first."""

    def __init__(
        self,
        function: Callable[[], PolicyFunction],
        envs: Callable[[], GymBatch],
        evaluation_envs: Callable[[], GymBatch] | None,
        config: PPOConfig,
    ) -> None:
        self._function, self._config, self._opened = function(), config, contextlib.ExitStack()
        self._envs = self._opened.enter_context(contextlib.closing(envs()))
        if evaluation_envs is not None:
            opened = self._opened.enter_context(contextlib.closing(evaluation_envs()))
            opened.reset(0)  # Now, while a slow answer is not yet taken for a hang.
            self._evaluation_envs = opened

    def begin(self, place: int, state: Tree | None) -> bool:
        """False means that the episodes of `state` had to start over."""
        rng = streams(self._config.seed, 4, place)
        self._collector = local_collector(self._function, self._envs, self._config, rng)
        self._episodes: list[Ended] = []
        return state is None or self._collector.restore(state)

    def collect(self, latest: ValueRef[Weights], hold: float) -> Share | None:
        """Play on for a while. Gives the share once it is complete."""
        weights, deadline = latest.fetch(), time.monotonic() + ANSWER_SECONDS
        while time.monotonic() < deadline:
            self._episodes += self._collector.advance(weights, hold)[1]
            if (rollout := self._collector.take()) is not None:
                episodes, self._episodes = self._episodes, []
                return Share(rollout, episodes, self._collector.save())
        return None

    def player(self, weights: Weights) -> Callable[[View], np.ndarray]:
        return self._function.player(weights)

    def close(self) -> None:
        self._opened.close()


class ActorCollector:
    """A rollout's steps count once every actor has sent its share."""

    def __init__(self, pool: Pool, actors: SupervisedPool, count: int) -> None:
        self._pool, self._actors, self._count = pool, actors, count
        self._states: list[Tree | None] = [None] * count
        self._begun: dict[int, Call] = {}
        self._orders: dict[int, Call] = {}
        self._shares: dict[int, Share] = {}
        self._latest: ValueRef[Weights] | None = None
        self._rollout: Rollout | None = None
        self.score = functools.partial(shared_evaluation, actors, count, self._begin_new)

    def advance(self, weights: Weights, hold: float) -> tuple[int, list[Ended]]:
        if self._latest is None:
            self._latest = self._pool.publish(on_host(weights))
        self._begin_new()
        for place in set(range(self._count)) - self._shares.keys():
            if place in self._orders and succeeded(self._orders[place]):
                self._actors.expire_failures(place)
                if (share := self._orders.pop(place).result()) is not None:
                    self._shares[place] = share
            if place not in self._orders and place not in self._shares:
                self._orders[place] = self._actors.call(place, "collect", self._latest, hold)
        if self._orders:
            self._actors.wait(WAIT_SECONDS)
            return 0, []
        shares = [self._shares.pop(place) for place in range(self._count)]
        self._states, self._latest = [share.state for share in shares], None
        self._rollout = {
            name: np.concatenate([share.rollout[name] for share in shares], axis=1)
            for name in shares[0].rollout
        }
        return int(self._rollout["real"].sum()), [e for share in shares for e in share.episodes]

    def take(self) -> Rollout | None:
        rollout, self._rollout = self._rollout, None
        return rollout

    def save(self) -> Tree:
        return {"actors": self._states}

    def restore(self, state: Tree) -> bool:
        if len(state.get("actors", ())) != self._count:
            return False
        self._states = state["actors"]
        while self._begin_new() or not all(map(succeeded, self._begun.values())):
            self._actors.wait(WAIT_SECONDS)
        return all(call.result() for call in self._begun.values())

    def _begin_new(self) -> list[int]:
        """Begin the actors that are new: all of them at first, and later the replacements."""
        places = self._actors.replace_failed() if self._begun else list(range(self._count))
        for place in places:
            self._orders.pop(place, None)
            self._shares.pop(place, None)
            self._begun[place] = self._actors.call(place, "begin", place, self._states[place])
        return places


@contextlib.contextmanager
def open_actors(
    function: Callable[[], PolicyFunction], setup: Setup, config: PPOConfig
) -> Iterator[ActorCollector]:
    envs = setup.envs.factory(config.envs), setup.evaluation_envs
    with open_pool(setup.ray, config.actors) as pool:
        actors = SupervisedPool(
            pool,
            pack(functools.partial(RolloutActor, function, *envs, config)),
            config.actors,
            name="actor",
            timeout=config.actor_timeout,
            max_restarts=config.max_restarts,
            say=setup.say,
        )
        with contextlib.closing(actors):
            yield ActorCollector(pool, actors, config.actors)
