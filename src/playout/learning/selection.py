"""Choosing the policy that a run delivers. A DQN forgets, so the last may not be the best."""

import dataclasses
from collections.abc import Callable, Generator
from typing import NamedTuple

import numpy as np

from playout.envs.contract import Measures, Played, mean_measures
from playout.errors import warn
from playout.learning.config import TrainerConfig
from playout.learning.source import Score
from playout.nets.weights import Weights
from playout.runs.files import Tree
from playout.runs.folder import Parts

REPEATS = (
    "The copies of the environment repeat each other's episodes, whatever their seeds, so training "
    "and evaluation see few of them. Choose each episode with self.np_random, or give --envs 1."
)


class Candidate(NamedTuple):
    steps: int
    updates: int  # With actors, the weights can change while the steps stand still.
    mean_return: float
    episodes: int
    mean_length: float
    weights: Weights
    info: Measures = {}  # noqa: RUF012
    seed: int | None = None  # Of its first episode.
    groups: Measures = {}  # noqa: RUF012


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
        blank = Candidate(steps, updates, 0.0, 0, 0.0, weights)
        outcome = yield from self._scored(blank, self._seeds(steps, 0, config.eval_episodes), stop)
        reached, target = False, config.stop_at if self.ready(weights) else None
        if outcome and target is not None and outcome[0].mean_return >= target:
            # Of many small evaluations one is bound to be lucky, so judge on fresh episodes alone.
            seeds = self._seeds(steps, 1, config.confirm_episodes)
            outcome = yield from self._scored(blank, seeds, stop)
            reached = outcome is not None and _cautious_mean(outcome[1].returns) >= target
        if outcome is None:
            return None
        candidate = outcome[0]
        others = [
            other for other in self.best if other.steps != steps and self.ready(other.weights)
        ]
        others = others if outcome[1].ranked else []  # In self-play, the latest is the best.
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
            outcome = yield from self._scored(
                candidate, self._seeds(latest.steps, 2, episodes), stop
            )
            if outcome is None:
                return
            results.append(outcome[0])
        self.best = _ranked(results)[: self.config.keep_best]

    def rescore(self) -> Generator[None, None, bool]:
        """Play the episodes of each kept policy again. True means that a score has changed."""
        results: list[Candidate] = []
        for old in self.best:
            first = old.seed or self._seeds(old.steps, 0, old.episodes).start
            outcome = yield from self._scored(
                old, range(first, first + old.episodes), lambda: False
            )
            results += outcome[:1] if outcome else []
        changed = [c.mean_return for c in results] != [c.mean_return for c in self.best]
        self.best = _ranked(results) if changed else results
        return changed

    def save(self) -> tuple[list[Tree], Parts]:
        rows = [{k: v for k, v in c._asdict().items() if k != "weights"} for c in self.best]
        return rows, {f"best-{c.steps}-{c.updates}": c.weights.copy for c in self.best}

    def restore(self, rows: list[Tree], load: Callable[[str], Tree]) -> None:
        self.best = [
            Candidate(**row, weights=load("best-{steps}-{updates}".format(**row))) for row in rows
        ]

    def _scored(
        self, candidate: Candidate, seeds: range, stop: Callable[[], bool]
    ) -> Generator[None, None, tuple[Candidate, Played] | None]:
        steps = self.score(candidate.weights, seeds)
        try:
            while not stop():
                yield next(steps)
            return None
        except StopIteration as end:
            played: Played = end.value
        if played.repeated and len(seeds) >= 8 and np.ptp(played.returns) > 0:
            warn(REPEATS)
        scored = candidate._replace(
            mean_return=float(played.returns.mean()),
            episodes=len(seeds),
            mean_length=float(played.lengths.mean()),
            info=mean_measures(played.infos),
            seed=seeds.start,
            groups=mean_measures(played.groups),
        )
        return scored, played

    def _seeds(self, steps: int, purpose: int, count: int) -> range:
        # From 2³⁰ up, far from the small seeds that a person would check a policy with.
        rng = np.random.default_rng([self.config.seed, 3, steps, purpose])
        first = int(rng.integers(2**30, 2**31 - count))
        return range(first, first + count)


def _ranked(candidates: list[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda c: (c.mean_return, c.steps), reverse=True)


def _cautious_mean(returns: np.ndarray) -> float:
    """The mean less one standard error."""
    spread = (returns - returns[0]).std()  # Exactly 0 when all are equal.
    return float(returns.mean() - spread / np.sqrt(len(returns)))
