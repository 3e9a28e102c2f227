"""A way of training, as the trainer sees it: the single loop, Ape-X, or rollouts."""

from __future__ import annotations

import abc
import contextlib
import itertools
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np

from playout.envs.contract import BatchedEnv, Measures, Played, Step, View
from playout.errors import PlayoutError
from playout.runs.budget import ScheduleState
from playout.runs.files import Tree
from playout.runs.folder import Parts
from playout.runs.settings import Values
from playout.workers.contract import Pool
from playout.workers.pool import open_pool

if TYPE_CHECKING:
    from playout.nets.weights import Weights

T = TypeVar("T")

Score = Callable[["Weights", range], Generator[None, None, Played]]
"""Plays one greedy episode for each seed, and yields often meanwhile."""


class Ended(NamedTuple):
    """An episode of training."""

    score: float
    length: int
    info: Measures = {}  # noqa: RUF012


def ended_episodes(
    envs: BatchedEnv, before: View, rows: np.ndarray, returns: np.ndarray, lengths: np.ndarray
) -> list[Ended]:
    """The episodes of the `rows` that the latest step ended. An idle row's reset is no episode."""
    infos = getattr(envs, "measures", None) or [{}] * len(rows)
    episodes = map(Ended, returns.tolist(), lengths.tolist(), infos)
    if (whole := getattr(envs, "whole", None)) is not None:  # The others began along a plan.
        return list(itertools.compress(episodes, whole))
    return list(
        itertools.compress(episodes, ~before["idle"][rows]) if "idle" in before else episodes
    )


class Report(NamedTuple):
    """What has happened since the last report. Between two of them, the state can be saved."""

    episodes: Sequence[Ended | tuple[float, int]]
    metrics: dict[str, float] | None  # Those that have changed.


class Source(abc.ABC):
    """Collects steps and learns from them."""

    steps = 0
    pretraining = 0  # How many updates come before the first step. `pretrain` makes them.
    memory_bytes = 0  # That its largest arrays will take.
    score: Score | None = None  # Its own way to evaluate, in place of `player` in this process.

    @property
    @abc.abstractmethod
    def weights(self) -> Weights:
        """All that a policy needs. New weights come in a new dict."""

    @property
    @abc.abstractmethod
    def updates(self) -> int:
        """Those of pretraining included."""

    @abc.abstractmethod
    def events(self, now: Callable[[], ScheduleState]) -> Iterator[Report]:
        """Train for as long as reports are taken."""

    @abc.abstractmethod
    def player(self, weights: Weights) -> Callable[[View], np.ndarray]:
        """The greedy policy of these weights, for one evaluation."""

    @abc.abstractmethod
    def save(self) -> tuple[Tree, Parts]:
        """The whole state, with its large pieces as parts."""

    @abc.abstractmethod
    def restore(self, state: Tree, load: Callable[[str], Tree]) -> bool:
        """Go back to a saved state. False means that the episodes had to start over."""

    def pretrain(self) -> dict[str, float]:
        """Make some of the updates of `pretraining`, and give their metrics."""
        raise NotImplementedError

    def start_from(self, weights: Weights) -> None:
        """Take another run's policy in place of the fresh weights, before the first step."""
        raise PlayoutError("This algorithm cannot start from another run. Leave out --start-from.")

    def chosen_settings(self) -> Values:
        """Settings that were left open, and that it has chosen. The run stores them."""
        return {}


@runtime_checkable
class Stepwise(Protocol):
    """A source that lets its caller step the environments, so that several can share them."""

    def act(self, moment: ScheduleState) -> np.ndarray:
        """An encoded action for each row of the latest view."""

    def observe(self, actions: np.ndarray, step: Step, moment: ScheduleState) -> Report:
        """Take in what those actions led to, and learn if that is due."""


def actors_pool(ray: str | None, actors: int) -> contextlib.AbstractContextManager[Pool | None]:
    """The pool for Ape-X's actors, if there are any.

    Open it before JAX is imported, so that local actors import it at the same time.
    """
    if not actors:
        return contextlib.nullcontext()
    return open_pool(ray, actors, preload="playout.learning.apex_actor")


def streams(seed: int, *purpose: int) -> np.random.Generator:
    """An independent generator for each purpose, from one seed."""
    return np.random.default_rng([seed, *purpose])


def completed(playing: Generator[None, None, T]) -> T:
    """Play an evaluation to its end."""
    try:
        while True:
            next(playing)
    except StopIteration as end:
        return end.value
