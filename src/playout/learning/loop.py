"""The single-process loop: act, store, and learn in bursts."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from playout.envs.contract import BatchedEnv, View
from playout.learning.actor import Actor
from playout.learning.agent import Agent
from playout.learning.config import LoopConfig
from playout.learning.learner import Learner
from playout.replay.blocks import frames_of
from playout.replay.buffer import layout_for
from playout.runs.budget import ScheduleState
from playout.runs.files import Tree
from playout.runs.folder import Parts


class Event(NamedTuple):
    """What has happened since the last event. Between two events, the state can be saved."""

    episodes: list[tuple[float, int]]  # The return and length of each that ended.
    metrics: dict[str, float] | None  # Those that have changed.


class Source(Protocol):
    """A way of training, as the trainer sees it."""

    steps: int
    learner: Learner

    def events(self, now: Callable[[], ScheduleState]) -> Iterator[Event]:
        """Train for as long as events are taken."""

    def save(self) -> tuple[Tree, Parts]:
        """The whole state, with its large pieces as parts."""

    def restore(self, state: Tree, load: Callable[[str], Tree]) -> bool:
        """Go back to a saved state. False means that the episodes had to start over."""


def streams(seed: int, *purpose: int) -> np.random.Generator:
    """An independent generator for each purpose, from one seed."""
    return np.random.default_rng([seed, *purpose])


def learner_for(
    agent: Agent, view: View, config: LoopConfig, continuous: np.ndarray | None
) -> Learner:
    """A learner whose replay holds views like this one."""
    frames = frames_of(view)
    layout = layout_for(view, agent.action, frames)
    return Learner(agent, layout, config, streams(config.seed, 2), continuous, frames)


class Loop:
    """One actor and one learner, taking turns. Periods count steps over all environments."""

    def __init__(
        self,
        agent: Agent,
        envs: BatchedEnv,
        config: LoopConfig,
        continuous: np.ndarray | None = None,
    ) -> None:
        self._agent, self._config = agent, config
        self._actor = Actor(agent, envs, config, streams(config.seed, 1))
        self.learner = learner_for(agent, self._actor.view, config, continuous)
        self.steps = 0

    def events(self, now: Callable[[], ScheduleState]) -> Iterator[Event]:
        agent, actor, learner, config = self._agent, self._actor, self.learner, self._config
        while True:
            moment = now()
            actor.envs.set_progress(moment.furthest)
            exploration = agent.exploration(moment)
            if self.steps < config.warmup:
                exploration = exploration._replace(epsilon=1.0)
            episodes = actor.step(learner.state.weights, exploration)
            before, self.steps = self.steps, self.steps + actor.envs.size
            metrics = None
            if periods := self.steps // config.learn_every - before // config.learn_every:
                learner.add(actor.recorder.take())
                owed = learner.bursts_due(self.steps) - learner.updates // config.updates
                for _ in range(min(owed, 2 * periods)):  # A backlog is made up by and by.
                    metrics = learner.learn(moment) | {"epsilon": float(exploration.epsilon)}
            yield Event(episodes, metrics)

    def save(self) -> tuple[Tree, Parts]:
        learner, parts = self.learner.save(self.steps)
        return {"steps": self.steps, "learner": learner, "actor": self._actor.save()}, parts

    def restore(self, state: Tree, load: Callable[[str], Tree]) -> bool:
        self.steps = state["steps"]
        self.learner.restore(state["learner"], load)
        if "actor" not in state:  # It was saved by Ape-X.
            return False
        abandoned = self._actor.restore(state["actor"])
        if abandoned is not None:
            self.learner.add(abandoned.take(flush=True))
        return abandoned is None
