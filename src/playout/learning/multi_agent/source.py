"""Training many agents: each group has a source of its own, and all step one batch."""

import collections
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import cast

import numpy as np

from playout.envs.contract import Measures, View, mean_measures
from playout.learning.multi_agent.batch import GroupEnv, MultiAgentBatch
from playout.learning.source import Report, Source, Stepwise
from playout.nets.weights import Weights
from playout.runs.budget import ScheduleState
from playout.runs.files import Tree
from playout.runs.folder import Parts

_WINDOW = 50  # Episodes, as for the run's own `return`.


def joined(weights: Sequence[Weights]) -> Weights:
    """The groups' weights as one dict."""
    return {f"{i}/{name}": array for i, own in enumerate(weights) for name, array in own.items()}


def of_group(weights: Weights, index: int) -> Weights:
    prefix = f"{index}/"
    return {name.removeprefix(prefix): w for name, w in weights.items() if name.startswith(prefix)}


class MultiAgentSource(Source):
    """A step is one step of one copy, however many agents act in it.

    `sources` are `Stepwise`, and count their agents' steps. Their metrics get their group's name.
    """

    def __init__(self, batch: MultiAgentBatch, envs: list[GroupEnv], sources: list[Source]) -> None:
        self._batch, self._envs, self._sources = batch, envs, sources
        self._names = [group.spec["name"] for group in batch.groups]
        self._recent: collections.deque[Measures] = collections.deque(maxlen=_WINDOW)
        self.memory_bytes = sum(source.memory_bytes for source in sources)

    @property
    def weights(self) -> Weights:
        return joined([source.weights for source in self._sources])

    @property
    def updates(self) -> int:
        return sum(source.updates for source in self._sources)

    def events(self, now: Callable[[], ScheduleState]) -> Iterator[Report]:
        sources = cast(list[Stepwise], self._sources)
        while True:
            moment = now()
            actions = [source.act(moment) for source in sources]
            steps, finished = self._batch.step(actions)
            self.steps += self._batch.size
            metrics: dict[str, float] = {}
            for name, source, taken, step in zip(self._names, sources, actions, steps, strict=True):
                found = source.observe(taken, step, moment).metrics or {}
                metrics |= {f"{key}.{name}": value for key, value in found.items()}
            if finished:
                self._recent.extend(groups for _, groups in finished)
                metrics |= mean_measures(self._recent, "return.")
            metrics["agent_steps"] = sum(source.steps for source in self._sources)
            yield Report([episode for episode, _ in finished], metrics)

    def player(self, weights: Weights) -> Callable[[View], np.ndarray]:
        raise NotImplementedError("Many agents are evaluated through `score`.")

    def start_from(self, weights: Weights) -> None:
        for index, source in enumerate(self._sources):
            source.start_from(of_group(weights, index))

    def save(self) -> tuple[Tree, Parts]:
        states: list[Tree] = []
        parts: dict[str, Callable[[], Tree]] = {}
        for index, source in enumerate(self._sources):
            state, own = source.save()
            states.append(state)
            parts |= {f"{name}-{index}": part for name, part in own.items()}
        whole = {"steps": self.steps, "envs": self._batch.save(), "recent": list(self._recent)}
        return whole | {"groups": states}, parts

    def restore(self, state: Tree, load: Callable[[str], Tree]) -> bool:
        def load_own(index: int, name: str) -> Tree:
            return load(f"{name}-{index}")

        self.steps, exact = state["steps"], self._batch.restore(state["envs"])
        self._recent.extend(state["recent"])
        for index, source in enumerate(self._sources):
            self._envs[index].restored = exact
            source.restore(state["groups"][index], functools.partial(load_own, index))
        return exact
