"""Running statistics that make learning indifferent to the units of observations and rewards.

Replay holds raw values. The statistics travel with the weights, and apply inside compiled code.
"""

import jax
import jax.numpy as jnp
import numpy as np

from playout.nets.weights import Weights
from playout.runs.files import Tree

_CLIP = 10.0  # In deviations.
OWN_DEVIATION = 1
_INHERITED_ROWS = 20_000  # How many steps the statistics of an earlier run count as.


class Statistics:
    """Follows the observation columns marked in `continuous`, and the size of the rewards.

    A mark above `OWN_DEVIATION` names a group, such as an image. Its columns each lose their own
    mean, which takes a still background away, and share one deviation.
    """

    def __init__(self, continuous: np.ndarray | None, rewards: bool) -> None:
        marks = np.zeros(0, np.int64) if continuous is None else continuous.astype(np.int64)
        self._continuous = marks > 0 if marks.any() else None
        self._groups = [marks == mark for mark in np.unique(marks[marks > OWN_DEVIATION])]
        self.stride = 7 if self._groups else 1  # Every image would take long, and tell no more.
        self._rewards = rewards
        shape = () if self._continuous is None else self._continuous.shape
        self._rows, self._mean, self._squares = 0, np.zeros(shape), np.zeros(shape)
        self._reward_count, self._reward_squares = 0, 0.0
        self._unseen = np.zeros(shape, bool)  # Inherited constants, whose value may be another now.

    def start_from(self, weights: Weights) -> None:
        """Go on from the statistics in a policy, so that its inputs keep their meaning."""
        if self._continuous is not None:
            self._rows, self._mean = _INHERITED_ROWS, np.array(weights["scaling/mean"], np.float64)
            self._unseen = np.asarray(weights["scaling/clip"]) == 0
            deviation = np.where(self._unseen, 0.0, weights["scaling/deviation"])
            self._squares = _INHERITED_ROWS * np.square(deviation, dtype=np.float64)
        self._reward_count = _INHERITED_ROWS
        self._reward_squares = _INHERITED_ROWS * float(reward_unit(weights)) ** 2

    def observe(self, observations: np.ndarray, rewards: np.ndarray) -> None:
        if self._continuous is not None and len(observations):
            if self._unseen.any():
                self._mean = np.where(self._unseen, observations[0], self._mean)
                self._unseen = np.zeros_like(self._unseen)
            self._rows += len(observations)
            before = observations - self._mean  # Welford's update, for a batch.
            self._mean = self._mean + before.sum(axis=0) / self._rows
            self._squares = self._squares + (before * (observations - self._mean)).sum(axis=0)
        # Zeros are left out, or a rare reward would be magnified without bound.
        self._reward_count += int(np.count_nonzero(rewards))
        self._reward_squares += float(np.square(rewards, dtype=np.float64).sum())

    def weights(self) -> Weights:
        weights = {}
        if self._continuous is not None:
            deviation = np.sqrt(np.maximum(self._squares, 0) / max(self._rows, 1))
            for group in self._groups:
                deviation[group] = np.sqrt(np.square(deviation[group]).mean())
            # A reading that has never varied is clipped to 0, so that it has no effect later.
            constant = (deviation == 0) & (self._rows > 1)
            # The floor is relative, to suit any unit. Below it lies only float32 rounding.
            deviation = np.maximum(deviation, 1e-6 * np.abs(self._mean))
            scaled = self._continuous & (deviation > 1e-30)
            weights["scaling/mean"] = np.where(self._continuous, self._mean, 0.0)
            weights["scaling/deviation"] = np.where(scaled, deviation, 1.0)
            weights["scaling/clip"] = np.where(self._continuous, _CLIP * ~constant, 2.0**24)
        if self._rewards:
            size = (self._reward_squares / max(self._reward_count, 1)) ** 0.5
            weights["scaling/reward"] = np.array(size if size > 1e-30 else 1.0)
        return {name: value.astype(np.float32) for name, value in weights.items()}

    def save(self) -> Tree:
        return {
            "rows": self._rows,
            "mean": self._mean,
            "squares": self._squares,
            "unseen": self._unseen,
            "reward_count": self._reward_count,
            "reward_squares": self._reward_squares,
        }

    def restore(self, state: Tree) -> None:
        self._rows, self._mean, self._squares = state["rows"], state["mean"], state["squares"]
        self._unseen = state.get("unseen", self._unseen)
        self._reward_count, self._reward_squares = state["reward_count"], state["reward_squares"]


def ignoring_constants(weights: Weights) -> Weights:
    """A policy of release 0.1.0, in which readings that never varied now have no effect."""
    if not np.any(weights.get("scaling/mean", 0)):
        return weights
    mean, deviation, clip = map(np.asarray, observation_scaling(weights))
    constant = (deviation <= 1.001e-6 * np.abs(mean)) | ((mean == 0) & (deviation == 1))
    return weights | {"scaling/clip": np.where(constant & (clip == _CLIP), np.float32(0), clip)}


def scale_observations(weights: Weights, observations: jax.Array) -> jax.Array:
    if "scaling/mean" not in weights:
        return observations
    mean, deviation, clip = observation_scaling(weights)
    return jnp.clip((observations - mean) / deviation, -clip, clip)


def observation_scaling(weights: Weights) -> tuple[jax.Array | float, ...]:
    """The mean, deviation and clip that `scale_observations` applies."""
    if "scaling/mean" not in weights:
        return 0.0, 1.0, np.inf
    return weights["scaling/mean"], weights["scaling/deviation"], weights["scaling/clip"]


def reward_unit(weights: Weights) -> jax.Array:
    """The reward that a network's output of 1 stands for."""
    return weights.get("scaling/reward", 1.0)
