"""Ape-X (Horgan et al., 2018): actors in workers feed the one learner in this process."""

import collections
import functools
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

import numpy as np

from playout.learning.apex_actor import ApeXActor, Delivery, Played, Recipe
from playout.learning.config import LoopConfig
from playout.learning.learner import Learner
from playout.learning.loop import Event
from playout.nets.weights import Weights
from playout.runs.budget import ScheduleState
from playout.runs.files import Tree
from playout.runs.folder import Parts
from playout.workers.contract import Pool, ValueRef
from playout.workers.host import pack
from playout.workers.supervised import SupervisedPool, succeeded

_QUEUE = 2  # Blocks ordered from each actor, so that it has work while one waits to be taken.
_WAIT_SECONDS = 0.05
_PUBLISH_SHARE = 0.1  # Of the learner's time, at most.


def hire_actors(
    pool: Pool, recipe: Recipe, config: LoopConfig, say: Callable[[str], None]
) -> SupervisedPool:
    return SupervisedPool(
        pool,
        pack(functools.partial(ApeXActor, recipe, config)),
        config.actors,
        name="actor",
        timeout=config.actor_timeout,
        max_restarts=config.max_restarts,
        say=say,
    )


class ApeX:
    """A `Source`, as `Loop` is. A step counts when the learner takes it in.

    The learner never makes more updates per step than the single loop. It takes in no block while
    it has made less than `min_update_share` of those, and then the actors' full queues stop them.
    """

    def __init__(
        self, learner: Learner, pool: Pool, crew: SupervisedPool, config: LoopConfig
    ) -> None:
        self.learner = learner
        self.steps = 0
        self._pool, self._crew, self._config = pool, crew, config
        self._orders: list[collections.deque[tuple[Future[Delivery], int]]] = []
        self._ordered = 0  # Steps in orders that have not been taken in.
        self._turn = 0
        self._begun = self._restarts = 0
        self._published: tuple[int, ValueRef] | None = None
        self._next_publication = 0.0

    def events(self, now: Callable[[], ScheduleState]) -> Iterator[Event]:
        config, learner = self._config, self.learner
        while True:
            self._mend()
            moment = now()
            self._order(moment)
            due, done = learner.bursts_due(self.steps), learner.updates // config.updates
            if done >= config.min_update_share * due and (delivery := self._take()):
                age = learner.updates - delivery.version
                yield Event(delivery.episodes, {"weight_age": age, "restarts": self._restarts})
            elif done < due:
                yield Event([], learner.learn(moment))
            else:
                self._crew.wait(_WAIT_SECONDS)
                yield Event([], None)

    def score(self, weights: Weights, seeds: range, stop: Callable[[], bool]) -> Played | None:
        """A `Score` that shares the episodes among the actors, for the sake of slow simulators."""
        places = min(self._config.actors, len(seeds))
        weights = _on_host(weights)
        returns, lengths = np.zeros(len(seeds)), np.zeros(len(seeds), np.int64)

        def start(place: int) -> Future[Any]:
            return self._crew.call(place, "start_evaluation", weights, seeds[place::places])

        self._mend()
        calls = {place: start(place) for place in range(places)}
        while calls:
            if stop():
                return None
            self._crew.wait(_WAIT_SECONDS)
            calls |= {place: start(place) for place in self._mend() if place in calls}
            for place in [place for place, call in calls.items() if succeeded(call)]:
                if (played := calls.pop(place).result()) is None:
                    calls[place] = self._crew.call(place, "evaluate")
                else:
                    returns[place::places], lengths[place::places] = played
        return returns, lengths

    def save(self) -> tuple[Tree, Parts]:
        learner, parts = self.learner.save(self.steps)
        actors = {"begun": self._begun, "restarts": self._restarts}
        return {"steps": self.steps, "learner": learner, "actors": actors}, parts

    def restore(self, state: Tree, load: Callable[[str], Tree]) -> bool:
        self.steps = state["steps"]
        self.learner.restore(state["learner"], load)
        if "actors" in state:
            self._begun, self._restarts = state["actors"]["begun"], state["actors"]["restarts"]
        return False

    def _mend(self) -> list[int]:
        """Begin the actors that are new: all of them at first, and later the replacements."""
        if self._orders:
            places = self._crew.replace_failed()
            self._restarts += len(places)
        else:
            places = list(range(self._config.actors))
            self._orders = [collections.deque() for _ in places]
        for place in places:
            self._ordered -= sum(steps for _, steps in self._orders[place])
            self._orders[place].clear()
            self._begun += 1
            seed = [self._config.seed, 4, self.steps, self._begun]
            self._crew.call(place, "begin", place, seed, self._ticket())
        return places

    def _order(self, moment: ScheduleState) -> None:
        """Fill every actor's queue, in turn, but order no steps beyond the budget."""
        config = self._config
        for depth in range(_QUEUE):
            for place, orders in enumerate(self._orders):
                ahead = self.steps + self._ordered
                steps = config.block_steps
                if config.steps is not None:
                    steps = min(steps, config.steps - ahead)
                if len(orders) == depth and steps > 0:
                    steps += -steps % config.envs
                    then = moment._replace(steps=ahead)
                    call = self._crew.call(place, "collect", self._ticket(), then, steps)
                    orders.append((call, steps))
                    self._ordered += steps

    def _take(self) -> Delivery | None:
        """Take in one block, from the next actor in turn that has one."""
        for _ in self._orders:
            place = self._turn = (self._turn + 1) % len(self._orders)
            if self._orders[place] and succeeded(self._orders[place][0][0]):
                call, steps = self._orders[place].popleft()
                delivery = call.result()
                self._crew.expire_failures(place)
                self._ordered -= steps
                self.steps += delivery.steps
                self.learner.add(delivery.block, f"actor {place}", delivery.errors)
                return delivery
        return None

    def _ticket(self) -> ValueRef:
        version, began = self.learner.updates, time.monotonic()
        if self._published is None or (
            self._published[0] != version and began >= self._next_publication
        ):
            ticket = self._pool.publish((version, _on_host(self.learner.state.weights)))
            self._published = (version, ticket)
            self._next_publication = began + (time.monotonic() - began) / _PUBLISH_SHARE
        return self._published[1]


def _on_host(weights: Weights) -> Weights:
    return {name: np.asarray(value) for name, value in weights.items()}
