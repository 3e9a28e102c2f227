"""The single-process loop: act, store, and learn in bursts."""

from collections.abc import Callable, Iterator

import numpy as np

from playout.envs.contract import BatchedEnv, Step, View, real_steps
from playout.learning.actor import Actor
from playout.learning.agent import Agent
from playout.learning.config import DemoConfig, LoopConfig
from playout.learning.learner import Learner
from playout.learning.overlap import OverlappingLearner
from playout.learning.source import Report, Source, streams
from playout.nets.weights import Weights
from playout.replay.blocks import Block
from playout.runs.budget import ScheduleState
from playout.runs.files import Tree
from playout.runs.folder import Parts
from playout.runs.settings import Values


class ReplaySource(Source):
    """A source whose `learner` learns from a replay of views like this one."""

    def __init__(
        self, agent: Agent, view: View, config: LoopConfig, continuous: np.ndarray | None
    ) -> None:
        self._agent, self._config = agent, config
        learner = OverlappingLearner if config.overlaps else Learner
        self.learner = learner(agent, view, config, streams(config.seed, 2), continuous)
        self.memory_bytes = self.learner.replay.bytes

    @property
    def weights(self) -> Weights:
        return self.learner.weights

    @property
    def updates(self) -> int:
        return self.learner.updates + self.learner.pretrained

    def demonstrate(self, config: DemoConfig, blocks: list[Block]) -> None:
        self.learner.demonstrate(config, blocks)
        self.pretraining = config.pretrain_updates

    def pretrain(self) -> dict[str, float]:
        return self.learner.pretrain()

    def start_from(self, weights: Weights) -> None:
        self.learner.start_from(weights)

    def player(self, weights: Weights) -> Callable[[View], np.ndarray]:
        return lambda view: self._agent.act(weights, view)

    def chosen_settings(self) -> Values:
        return {"buffer": self.learner.replay.capacity}

    def _compile_ahead(self, moment: ScheduleState) -> None:
        """A run that ends within its warm-up needs no update."""
        if self._config.steps is None or self._config.steps > self._config.warmup:
            self.learner.compile_ahead(moment)


class Loop(ReplaySource):
    """One actor and one learner, taking turns. Periods count steps over all environments.

    It is `Stepwise`.
    """

    def __init__(
        self,
        agent: Agent,
        envs: BatchedEnv,
        config: LoopConfig,
        continuous: np.ndarray | None = None,
    ) -> None:
        self._actor = Actor(agent, envs, config, streams(config.seed, 1))
        super().__init__(agent, self._actor.view, config, continuous)
        self._epsilon = 1.0
        self._unstored = 0  # Rows that have been recorded since the last block.

    def events(self, now: Callable[[], ScheduleState]) -> Iterator[Report]:
        envs = self._actor.envs
        while True:
            moment = now()
            envs.set_progress(moment.furthest)
            actions = self.act(moment)
            yield self.observe(actions, envs.step(actions), moment)

    def act(self, moment: ScheduleState) -> np.ndarray:
        exploration = self._agent.exploration(moment)
        if self.steps < self._config.random_steps:
            exploration = exploration._replace(epsilon=1.0)
        self._epsilon = float(exploration.epsilon)
        return self._actor.act(self.learner.acting, exploration)

    def observe(self, actions: np.ndarray, step: Step, moment: ScheduleState) -> Report:
        actor, learner, config = self._actor, self.learner, self._config
        before, self.steps = self.steps, self.steps + real_steps(actor.view)
        episodes, metrics = actor.observe(actions, step), None
        self._unstored += len(actions)
        periods = self.steps // config.learn_every - before // config.learn_every
        # Idle rows are no steps, but a block has to stay small however many there are.
        if periods or self._unstored > 4 * config.learn_every:
            learner.add(actor.recorder.take())
            self._unstored = 0
        if periods:
            owed = learner.bursts_due(self.steps) - learner.updates // config.updates
            for _ in range(min(owed, 2 * periods)):  # A backlog is made up by and by.
                metrics = learner.learn(moment) | {"epsilon": self._epsilon}
            self._compile_ahead(moment)
        return Report(episodes, metrics)

    def save(self) -> tuple[Tree, Parts]:
        learner, parts = self.learner.save(self.steps)
        state = {"steps": self.steps, "learner": learner, "actor": self._actor.save()}
        return state | {"unstored": self._unstored}, parts

    def restore(self, state: Tree, load: Callable[[str], Tree]) -> bool:
        self.steps, self._unstored = state["steps"], state.get("unstored", 0)
        self.learner.restore(state["learner"], load)
        if "actor" not in state:  # It was saved by Ape-X.
            return False
        abandoned = self._actor.restore(state["actor"])
        if abandoned is not None:
            self.learner.add(abandoned.take(flush=True))
        return abandoned is None
