"""An Ape-X actor, as it runs in a worker."""

import contextlib
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from playout.envs.contract import BatchedEnv, View, real_steps
from playout.learning import schedules
from playout.learning.actor import Actor
from playout.learning.agent import Agent
from playout.learning.config import ExplorationConfig, LoopConfig
from playout.learning.remote_evaluation import ANSWER_SECONDS, EvaluatingActor, EvaluationEnv
from playout.learning.source import Ended
from playout.nets.weights import Weights
from playout.replay.blocks import Block, Recorder, frames_of, transitions
from playout.runs.budget import ScheduleState
from playout.workers.contract import ValueRef


class Recipe(NamedTuple):
    """How to make the parts of a run, in any process."""

    agent: Callable[[], Agent]
    envs: Callable[[], BatchedEnv]
    evaluation_envs: Callable[[], EvaluationEnv] | None = None


class Delivery(NamedTuple):
    steps: int
    block: Block | None
    errors: np.ndarray | None  # The block's first priorities.
    episodes: list[Ended]
    version: int  # How many updates the weights that played had had.


def actor_epsilons(config: LoopConfig, place: int) -> np.ndarray:
    """The ε of each of an actor's environments.

    The ladder of Horgan et al. (2018), 0.4^(1 + 7i/(N − 1)), runs over the N environments of all
    actors. A list of the user's own is spread over them evenly.
    """
    total = config.actors * config.envs
    index = place * config.envs + np.arange(config.envs)
    if config.actor_epsilons:
        return np.array(config.actor_epsilons)[index * len(config.actor_epsilons) // total]
    return 0.4 ** (1 + 7 * index / max(total - 1, 1))


class ApeXActor(EvaluatingActor):
    """`begin` comes first. The other methods can then come in any order."""

    def __init__(self, recipe: Recipe, config: LoopConfig) -> None:
        self._recipe, self._config = recipe, config
        self._agent = recipe.agent()
        self._opened = contextlib.ExitStack()

    def begin(self, place: int, seed: list[int], latest: ValueRef) -> None:
        config = self._config
        self._epsilons = actor_epsilons(config, place)
        envs = self._opened.enter_context(contextlib.closing(self._recipe.envs()))
        self._actor = Actor(self._agent, envs, config, np.random.default_rng(seed))
        # Start every simulator and compile now, while a slow answer is not yet taken for a hang.
        if self._recipe.evaluation_envs is not None:
            self._evaluation_envs = self._opened.enter_context(
                contextlib.closing(self._recipe.evaluation_envs())
            )
            self._evaluation_envs.reset(0)
        weights, view = latest.fetch()[1], self._actor.view
        recorder, never = Recorder(view, 1, config.gamma), np.zeros(config.envs, bool)
        recorder.record(
            self._agent.act(weights, view), view, np.zeros(len(never)), never, never, None
        )
        self._priorities(weights, recorder.take())

    def collect(self, latest: ValueRef, moment: ScheduleState, steps: int) -> Delivery:
        """Take up to `steps` steps with the newest weights."""
        config, actor = self._config, self._actor
        version, weights = latest.fetch()
        epsilon = self._epsilons
        if moment.steps < config.random_steps:
            epsilon = np.ones_like(epsilon)
        elif config.decay_to_ladder and isinstance(config, ExplorationConfig):
            now = moment.steps, moment.furthest
            epsilon = np.array([schedules.epsilon(config, *now, end) for end in epsilon])
        exploration = self._agent.exploration(moment)._replace(epsilon=epsilon)
        actor.envs.set_progress(moment.furthest)
        taken, episodes, deadline = 0, [], time.monotonic() + ANSWER_SECONDS
        while taken < steps and time.monotonic() < deadline:
            taken += real_steps(actor.view)
            episodes += actor.step(weights, exploration)
        block = actor.recorder.take()
        # Before the first update the weights have no statistics, and so not the learner's scale.
        errors = self._priorities(weights, block) if version else None
        return Delivery(taken, block, errors, episodes, version)

    def player(self, weights: Weights) -> Callable[[View], np.ndarray]:
        return lambda view: self._agent.act(weights, view)

    def close(self) -> None:
        self._opened.close()

    def _priorities(self, weights: Weights, block: Block | None) -> np.ndarray | None:
        if block is None or not len(block.row) or not self._config.prioritized:
            return None
        count, size = len(block.row), self._config.block_steps
        frames = frames_of(self._actor.view)
        # Batches of one size, the last padded with repeats, so that nothing recompiles.
        picks = np.arange(-(-count // size) * size).reshape(-1, size) % count
        errors = [self._agent.errors(weights, transitions(block, pick, frames)) for pick in picks]
        return np.concatenate(errors)[:count]
