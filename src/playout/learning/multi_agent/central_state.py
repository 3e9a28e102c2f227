"""What a central critic reads besides an agent's own features (Yu et al., 2022)."""

from collections.abc import Mapping

import numpy as np

from playout.envs.contract import View
from playout.envs.parallel import BadAgentValue, ParallelEnv, state_of
from playout.envs.spaces import ObservationCodec, Spec

MAX_STATE = 512  # Numbers. Every agent's row holds them, so they must not grow with the crowd.
_MAX_MEANS = 1024


class CentralState:
    """The first of these that is small enough:

    - `state`: the environment's `state()`.
    - `observations`: every agent's observation, and whether it is there. Images are left out.
    - `means`: the mean of those over each group, and the share of the group that is there.
    """

    def __init__(self, spec: Spec, groups: list[Spec]) -> None:
        self._source, self._width = spec["source"], spec["width"]
        self._features = [_features(group) for group in groups]

    @staticmethod
    def describe(env: ParallelEnv, groups: list[Spec]) -> Spec | None:
        """Its `source` and `width`, or None if all are too large. `env` has been reset."""
        sizes = [len(_features(group)[0]) for group in groups]
        widths: dict[str, int] = {}
        try:
            widths["state"] = len(state_of(env)) if env.state() is not None else 0
        except (NotImplementedError, AttributeError, TypeError, ValueError):
            widths["state"] = 0
        widths["observations"] = sum(
            (size + 1) * len(group["agents"]) for size, group in zip(sizes, groups, strict=True)
        )
        widths["means"] = sum(sizes) + len(groups)
        for source, width in widths.items():
            if 0 < width <= (_MAX_MEANS if source == "means" else MAX_STATE):
                return {"source": source, "width": width}
        return None

    def of(self, envs: Mapping[int, ParallelEnv | None], views: list[View]) -> np.ndarray:
        """`[copies, width]`, for these copies and the groups' views of them.

        A copy whose agents are all dead is given as None, and is not asked.
        """
        if self._source == "state":
            return np.array([self._own(env, copy) for copy, env in envs.items()])
        parts = []
        for (columns, values), view in zip(self._features, views, strict=True):
            there, rows = ~view["idle"][:, None], view["observation"]
            if len(columns) == np.count_nonzero(values < 0) == columns.max(initial=-1) + 1:
                features = rows[:, : len(columns)]  # Nothing is an index.
            else:
                features = (
                    np.where(values < 0, rows[:, columns], rows[:, columns] == values) * there
                )
            features = features.reshape(len(envs), len(rows) // len(envs), len(columns))
            there = there.reshape(len(envs), -1)
            if self._source == "means":
                count = there.sum(axis=1, keepdims=True)
                means = features.sum(axis=1, dtype=np.float32) / np.maximum(count, 1)
                parts += [means, count / there.shape[1]]
            else:
                parts += [features.reshape(len(envs), -1), there]
        return np.hstack(parts, dtype=np.float32)

    def _own(self, env: ParallelEnv | None, copy: int) -> np.ndarray:
        state = np.zeros(self._width, np.float32) if env is None else state_of(env)
        if len(state) != self._width:
            problem = f"its state() has {len(state):,} numbers, and had {self._width:,} at first"
            raise BadAgentValue(None, problem, copy)
        if not np.isfinite(state).all():
            raise BadAgentValue(None, "its state() holds NaN or infinity", copy)
        return state


def _features(group: Spec) -> tuple[np.ndarray, np.ndarray]:
    """For each feature outside of images: its column, and the index that it marks, or −1."""
    codec = ObservationCodec(group["observation"], group["shrink"])
    counts = np.maximum(codec.categories, 1)
    for leaf in codec.leaves:
        counts[leaf.columns] *= not leaf.image
    columns = np.repeat(np.arange(codec.width), counts)
    within = np.arange(len(columns)) - (counts.cumsum() - counts)[columns]
    return columns, np.where(codec.categories[columns] > 0, within, -1)
