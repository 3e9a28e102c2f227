"""Choosing the policy that a run delivers. A DQN forgets, so the last may not be the best."""

import dataclasses
from collections.abc import Callable, Generator
from typing import NamedTuple

import numpy as np

from playout.learning.config import TrainerConfig
from playout.learning.source import Played, Score
from playout.nets.weights import Weights
from playout.runs.files import Tree
from playout.runs.folder import Parts


class Candidate(NamedTuple):
    steps: int
    updates: int  # With actors, the weights can change while the steps stand still.
    mean_return: float
    episodes: int
    mean_length: float
    weights: Weights


@dataclasses.dataclass
class Selection:
    """Evaluates weights, and keeps the `best` few, the very best first.

    Weights that are not `ready`, such as those that are still being pruned, reach no target, and
    are kept only until later ones come.
    """

    config: TrainerConfig
    score: Score
    ready: Callable[[Weights], bool] = lambda _: True
    best: list[Candidate] = dataclasses.field(default_factory=list)

    def evaluate(
        self, weights: Weights, steps: int, updates: int, stop: Callable[[], bool]
    ) -> Generator[None, None, tuple[Candidate, bool] | None]:
        """The result, and whether it really reaches `stop_at`. None if `stop` came first."""
        config = self.config
        played = yield from self._play(weights, self._seeds(steps, 0, config.eval_episodes), stop)
        reached, target = False, config.stop_at if self.ready(weights) else None
        if played and target is not None and played[0].mean() >= target:
            # Of many small evaluations one is bound to be lucky, so judge on fresh episodes alone.
            played = yield from self._play(
                weights, self._seeds(steps, 1, config.confirm_episodes), stop
            )
            reached = played is not None and _cautious_mean(played[0]) >= target
        if played is None:
            return None
        candidate = _candidate(steps, updates, weights, *played)
        others = [
            other for other in self.best if other.steps != steps and self.ready(other.weights)
        ]
        ranked = [candidate, *others] if reached else _ranked([candidate, *others])
        self.best = ranked[: config.keep_best]
        return candidate, reached

    def compare_best(
        self, latest: Candidate, stop: Callable[[], bool]
    ) -> Generator[None, None, None]:
        """Rank the best few and the latest again, on the same fresh episodes.

        This takes at most about half as many steps as training did, so a short run has none.
        """
        candidates = [latest, *(other for other in self.best if other.steps != latest.steps)]
        affordable = int(latest.steps / 2 / sum(candidate.mean_length for candidate in candidates))
        episodes = min(self.config.confirm_episodes, affordable)
        if len(candidates) == 1 or episodes < self.config.eval_episodes:
            return
        results = []
        for candidate in candidates:
            played = yield from self._play(
                candidate.weights, self._seeds(latest.steps, 2, episodes), stop
            )
            if played is None:
                return
            results.append(
                _candidate(candidate.steps, candidate.updates, candidate.weights, *played)
            )
        self.best = _ranked(results)[: self.config.keep_best]

    def save(self) -> tuple[list[Tree], Parts]:
        rows = [{k: v for k, v in c._asdict().items() if k != "weights"} for c in self.best]
        return rows, {f"best-{c.steps}-{c.updates}": c.weights.copy for c in self.best}

    def restore(self, rows: list[Tree], load: Callable[[str], Tree]) -> None:
        self.best = [
            Candidate(**row, weights=load("best-{steps}-{updates}".format(**row))) for row in rows
        ]

    def _play(
        self, weights: Weights, seeds: range, stop: Callable[[], bool]
    ) -> Generator[None, None, Played | None]:
        steps = self.score(weights, seeds)
        try:
            while not stop():
                yield next(steps)
        except StopIteration as end:
            return end.value
        return None

    def _seeds(self, steps: int, purpose: int, count: int) -> range:
        # From 2³⁰ up, far from the small seeds that a person would check a policy with.
        rng = np.random.default_rng([self.config.seed, 3, steps, purpose])
        first = int(rng.integers(2**30, 2**31 - count))
        return range(first, first + count)


def _candidate(
    steps: int, updates: int, weights: Weights, returns: np.ndarray, lengths: np.ndarray
) -> Candidate:
    mean_return, mean_length = float(returns.mean()), float(lengths.mean())
    return Candidate(steps, updates, mean_return, len(returns), mean_length, weights)


def _ranked(candidates: list[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda c: (c.mean_return, c.steps), reverse=True)


def _cautious_mean(returns: np.ndarray) -> float:
    """The mean less one standard error."""
    spread = (returns - returns[0]).std()  # Exactly 0 when all are equal.
    return float(returns.mean() - spread / np.sqrt(len(returns)))
