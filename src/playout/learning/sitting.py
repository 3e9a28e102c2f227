"""Putting one sitting of training together: the single loop or Ape-X, and a trainer on it."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from playout.envs.contract import BatchedEnv
from playout.learning.agent import Agent
from playout.learning.apex import ApeX, hire_actors
from playout.learning.apex_actor import Recipe
from playout.learning.config import LoopConfig
from playout.learning.loop import Loop, Source, learner_for
from playout.learning.results import TrainResult
from playout.learning.selection import Score
from playout.learning.trainer import Trainer
from playout.runs.files import Tree
from playout.runs.folder import RunFolder
from playout.runs.progress import Progress
from playout.runs.signals import StopRequest
from playout.workers.pool import open_pool


@contextlib.contextmanager
def open_source(
    agent: Agent,
    envs: BatchedEnv,
    recipe: Recipe,
    config: LoopConfig,
    ray: str | None,
    say: Callable[[str], None],
    continuous: np.ndarray | None = None,
) -> Iterator[Source]:
    """Train `agent` in `envs`, or with actors that make their own from `recipe`.

    With actors, `envs` are only reset, to see what their views hold.
    """
    if not config.actors:
        yield Loop(agent, envs, config, continuous)
        return
    learner = learner_for(agent, envs.reset(config.seed), config, continuous)
    with (
        open_pool(ray, config.actors) as pool,
        contextlib.closing(hire_actors(pool, recipe, config, say)) as crew,
    ):
        yield ApeX(learner, pool, crew, config)


@dataclasses.dataclass
class Sitting:
    """Training that is ready to go. All that could be refused has been built, but no folder yet."""

    title: str
    config: LoopConfig
    source: Source
    score: Score
    stop: StopRequest
    progress: Progress
    usual: LoopConfig | None = None  # The defaults, where they are not those of the config's class.

    def __post_init__(self) -> None:
        self.config = dataclasses.replace(self.config, buffer=self.source.learner.replay.capacity)

    def train(self, run: RunFolder, checkpoint: Tree | None = None) -> TrainResult:
        with self.progress as progress:
            parts = self.config, self.source, self.score, self.stop, progress
            trainer = Trainer(run, *parts, checkpoint)
            verb = "Training" if checkpoint is None else "Resuming"
            progress.say(f"{verb} {self.title} in {run.path}")
            if unused := _unused_exploration(self.config, self.usual):
                progress.say(unused)
            return trainer.train()


def _unused_exploration(config: LoopConfig, usual: LoopConfig | None) -> str | None:
    """Why a setting has no effect. It is no error, as a resume can change the number of actors."""
    if not config.actors:
        return "--actor-epsilons applies only with --actors." if config.actor_epsilons else None
    for field in config.fields():
        ignored = field.name == "epsilon_end" or (
            field.name.startswith("epsilon_") and not config.decay_to_ladder
        )
        if ignored and getattr(config, field.name) != getattr(usual, field.name, field.default):
            return (
                f"With actors, {field.name} has no effect here. Their epsilons come from "
                "--actor-epsilons or the ladder, and fall to those with --decay-to-ladder."
            )
    return None
