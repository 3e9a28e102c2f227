"""What a central critic reads besides an agent's own features (Yu et al., 2022)."""

from collections.abc import Iterable, Mapping

import numpy as np

from playout.envs.contract import View
from playout.envs.parallel import BadAgentValue, ParallelEnv, ParallelEpisode, state_of
from playout.envs.spaces import Observation, ObservationCodec, Spec
from playout.learning.config import SMALL_GROUP

MAX_STATE = 512  # Numbers in each part. Every agent's row holds them, so they must stay few.


class CentralState:
    """A row has each of these parts that is small enough, in this order:

    - `own` numbers of the environment's `state()`, unless that just repeats the observations.
    - `means`: the mean observation of each group, and the share of the group that is there.
    - `each`, in place of `means` for a few agents: every observation, and whether its agent is
      there.

    Images are left out of the observations.
    """

    def __init__(self, spec: Spec, groups: list[Spec]) -> None:
        self._width, self._source = spec["own"], spec["observations"]
        self._features = [_features(group) for group in groups]

    @staticmethod
    def describe(episode: ParallelEpisode, groups: list[Spec]) -> Spec | None:
        """Its parts, and the critic's `layout` of them; None if it has none. It follows a reset."""
        sizes = [len(_features(group)[0]) + 1 for group in groups]
        counts = [len(group["agents"]) for group in groups]
        state, source, blocks = _first_state(episode.env), None, []
        if sum(counts) <= SMALL_GROUP and np.dot(sizes, counts) <= MAX_STATE:
            source, blocks = "each", list(map(list, zip(counts, sizes, strict=True)))
        elif sum(sizes) <= MAX_STATE:
            source = "means"
        repeated = source == "each" and _repeats(state, episode.scene.observations.values())
        own = 0 if repeated or len(state) > MAX_STATE else len(state)
        layout = {"flat": own + sum(sizes) * (source == "means"), "groups": blocks}
        return {"own": own, "observations": source, "layout": layout} if own or source else None

    def of(self, envs: Mapping[int, ParallelEnv | None], views: list[View]) -> np.ndarray:
        """`[copies, width]`, for these copies and the groups' views of them.

        A copy whose agents are all dead is given as None, and is not asked.
        """
        parts = [np.array([self._own(env, c) for c, env in envs.items()])] if self._width else []
        for index, view in enumerate(views if self._source else []):
            parts.append(self._observations(index, view, len(envs)))
        return np.hstack(parts, dtype=np.float32)

    def _observations(self, group: int, view: View, copies: int) -> np.ndarray:
        (columns, values), size = self._features[group], len(view["idle"]) // copies
        there, rows = ~view["idle"][:, None], view["observation"]
        if len(columns) == np.count_nonzero(values < 0) == columns.max(initial=-1) + 1:
            features = rows[:, : len(columns)]  # Nothing is an index.
        else:
            features = np.where(values < 0, rows[:, columns], rows[:, columns] == values) * there
        if self._source == "each":
            return np.hstack([features, there]).reshape(copies, -1)
        sums = features.reshape(copies, size, len(columns)).sum(axis=1, dtype=np.float32)
        count = there.reshape(copies, -1).sum(axis=1, keepdims=True)
        return np.hstack([sums / np.maximum(count, 1), count / size])

    def _own(self, env: ParallelEnv | None, copy: int) -> np.ndarray:
        state = np.zeros(self._width, np.float32) if env is None else state_of(env)
        if len(state) != self._width:
            problem = f"its state() has {len(state):,} numbers, and had {self._width:,} at first"
            raise BadAgentValue(None, problem, copy)
        if not np.isfinite(state).all():
            raise BadAgentValue(None, "its state() holds NaN or infinity", copy)
        return state


def _first_state(env: ParallelEnv) -> np.ndarray:
    """It is empty if the environment has none."""
    try:
        return np.zeros(0) if env.state() is None else state_of(env)
    except (NotImplementedError, AttributeError, TypeError, ValueError):
        return np.zeros(0)


def _repeats(state: np.ndarray, observations: Iterable[Observation]) -> bool:
    arrays = [seen.ravel() if isinstance(seen, np.ndarray) else [np.nan] for seen in observations]
    return bool(state.any()) and np.array_equal(state, np.concatenate(arrays).astype(np.float32))


def _features(group: Spec) -> tuple[np.ndarray, np.ndarray]:
    """For each feature outside of images: its column, and the index that it marks, or −1."""
    codec = ObservationCodec(group["observation"], group["shrink"])
    counts = np.maximum(codec.categories, 1)
    for leaf in codec.leaves:
        counts[leaf.columns] *= not leaf.image
    columns = np.repeat(np.arange(codec.width), counts)
    within = np.arange(len(columns)) - (counts.cumsum() - counts)[columns]
    return columns, np.where(codec.categories[columns] > 0, within, -1)
