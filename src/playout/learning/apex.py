"""Ape-X (Horgan et al., 2018): actors in workers feed the one learner in this process."""

import collections
import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future

import numpy as np

from playout.envs.contract import BatchedEnv, View
from playout.learning.agent import Agent
from playout.learning.apex_actor import ApeXActor, Delivery, Recipe
from playout.learning.config import LoopConfig
from playout.learning.loop import Loop, ReplaySource
from playout.learning.remote_evaluation import WAIT_SECONDS, on_host, shared_evaluation
from playout.learning.source import Report
from playout.runs.budget import ScheduleState
from playout.runs.files import Tree
from playout.runs.folder import Parts
from playout.runs.task import Say
from playout.workers.contract import Pool, ValueRef
from playout.workers.host import pack
from playout.workers.supervised import SupervisedPool, succeeded

_QUEUE = 2  # Blocks ordered from each actor, so that it has work while one waits to be taken.
_PUBLISH_SHARE = 0.1  # Of the learner's time, at most.


@contextlib.contextmanager
def open_source(
    agent: Agent,
    envs: BatchedEnv,
    recipe: Recipe,
    config: LoopConfig,
    pool: Pool | None,
    say: Say,
    continuous: np.ndarray | None = None,
) -> Iterator[ReplaySource]:
    """Train `agent` in `envs`, or with actors in `pool` that make their own from `recipe`.

    With actors, `envs` are only reset, to see what their views hold.
    """
    if pool is None:
        loop = Loop(agent, envs, config, continuous)
        with contextlib.closing(loop.learner):
            yield loop
        return
    source = ApeX(agent, envs.reset(config.seed), config, continuous)
    with contextlib.closing(source.learner), source.start_actors(pool, recipe, say):
        yield source


class ApeX(ReplaySource):
    """A step counts when the learner takes it in. `start_actors` comes before `events`.

    The learner never makes more updates per step than the single loop. It takes in no block while
    it has made less than `min_update_share` of those, and then the actors' full queues stop them.
    """

    def __init__(
        self, agent: Agent, view: View, config: LoopConfig, continuous: np.ndarray | None = None
    ) -> None:
        super().__init__(agent, view, config, continuous)
        self._orders: list[collections.deque[tuple[Future[Delivery], int]]] = []
        self._ordered = 0  # Steps in orders that have not been taken in.
        self._turn = 0
        self._begun = self._restarts = 0
        self._published: tuple[int, ValueRef] | None = None
        self._next_publication = 0.0

    def start_actors(
        self, pool: Pool, recipe: Recipe, say: Say
    ) -> contextlib.closing[SupervisedPool]:
        config, self._pool = self._config, pool
        self._actors = SupervisedPool(
            pool,
            pack(functools.partial(ApeXActor, recipe, config)),
            config.actors,
            name="actor",
            timeout=config.actor_timeout,
            max_restarts=config.max_restarts,
            say=say,
        )
        self.score = functools.partial(
            shared_evaluation, self._actors, config.actors, self._begin_new_actors
        )
        return contextlib.closing(self._actors)

    def events(self, now: Callable[[], ScheduleState]) -> Iterator[Report]:
        config, learner = self._config, self.learner
        while True:
            self._begin_new_actors()
            moment = now()
            self._order(moment)
            due, done = learner.bursts_due(self.steps), learner.updates // config.updates
            if done >= config.min_update_share * due and (delivery := self._take()):
                age = learner.updates - delivery.version
                yield Report(delivery.episodes, {"weight_age": age, "restarts": self._restarts})
            elif done < due:
                yield Report([], learner.learn(moment))
            else:
                self._compile_ahead(moment)
                self._actors.wait(WAIT_SECONDS)
                yield Report([], None)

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

    def _begin_new_actors(self) -> list[int]:
        """Begin the actors that are new: all of them at first, and later the replacements."""
        if self._orders:
            places = self._actors.replace_failed()
            self._restarts += len(places)
        else:
            places = list(range(self._config.actors))
            self._orders = [collections.deque() for _ in places]
        for place in places:
            self._ordered -= sum(steps for _, steps in self._orders[place])
            self._orders[place].clear()
            self._begun += 1
            seed = [self._config.seed, 4, self.steps, self._begun]
            self._actors.call(place, "begin", place, seed, self._latest_weights())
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
                    call = self._actors.call(place, "collect", self._latest_weights(), then, steps)
                    orders.append((call, steps))
                    self._ordered += steps

    def _take(self) -> Delivery | None:
        """Take in one block, from the next actor in turn that has one."""
        for _ in self._orders:
            place = self._turn = (self._turn + 1) % len(self._orders)
            if self._orders[place] and succeeded(self._orders[place][0][0]):
                call, steps = self._orders[place].popleft()
                delivery = call.result()
                self._actors.expire_failures(place)
                self._ordered -= steps
                self.steps += delivery.steps
                self.learner.add(delivery.block, f"actor {place}", delivery.errors)
                return delivery
        return None

    def _latest_weights(self) -> ValueRef:
        version, began = self.learner.updates, time.monotonic()
        if self._published is None or (
            self._published[0] != version and began >= self._next_publication
        ):
            reference = self._pool.publish((version, on_host(self.learner.acting)))
            self._published = (version, reference)
            self._next_publication = began + (time.monotonic() - began) / _PUBLISH_SHARE
        return self._published[1]
