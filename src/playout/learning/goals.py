"""The goals of an environment that follows Gymnasium-Robotics' convention, for `--her`."""

import contextlib
from collections.abc import Callable

import numpy as np

from playout.envs.adapter import GymBatch
from playout.envs.spaces import Leaf, name_of, same_shapes
from playout.errors import PlayoutError

Compute = Callable[[np.ndarray, np.ndarray, object], object]
"""An environment's `compute_reward` or `compute_terminated`."""

_ROUNDED_SHARE = 1e-4  # Of steps, whose reward may change because replay holds float32.


class EnvGoals:
    """The `Goals` of these environments. With `clip`, rewards are their signs."""

    def __init__(self, envs: GymBatch, clip: bool) -> None:
        if type(envs) is not GymBatch:
            raise PlayoutError(
                "--her calls the compute_reward of one gymnasium.Env, and this is a batched "
                "simulator. Name the single environment, and set --envs."
            )
        leaves = {leaf.path: leaf for leaf in envs.codec.leaves}
        achieved, desired = leaves.get(("achieved_goal",)), leaves.get(("desired_goal",))
        if achieved is None or desired is None or not same_shapes(achieved.spec, desired.spec):
            raise PlayoutError(
                "--her needs a Dict observation whose achieved_goal and desired_goal are arrays of "
                f"one space, and this one is {name_of(envs.spaces['observation'])}. Add those to "
                "the environment, or leave out --her."
            )
        if achieved.shrinks:
            raise PlayoutError(
                "--her needs the goals as they were, and images of this size are stored shrunk. "
                "Give --encoder flat or nature."
            )
        if not envs.first.has_wrapper_attr("compute_reward"):
            raise PlayoutError(
                "--her needs the environment's compute_reward(achieved_goal, desired_goal, info), "
                "to reward a step for another goal. Add that method, or leave out --her."
            )
        self.achieved, self.desired, self._clip = achieved.columns, desired.columns, clip
        rows = np.concatenate([envs.reset(seed)["observation"][:2] for seed in range(2)])
        goals = np.concatenate([rows[:, self.achieved], rows[:, self.desired]])
        self._reward = _Method(envs, "compute_reward", achieved, goals)
        self._terminated = None
        if envs.first.has_wrapper_attr("compute_terminated"):
            with contextlib.suppress(NotImplementedError):  # The base class leaves it open.
                self._terminated = _Method(envs, "compute_terminated", achieved, goals)
        self._checked = self._different = 0

    def rewards(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        rewards = self._reward(achieved, desired)
        return np.sign(rewards) if self._clip else rewards

    def terminations(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        if self._terminated is None:
            return np.zeros(len(achieved), bool)
        return self._terminated(achieved, desired) != 0

    def check(self, before: np.ndarray, after: np.ndarray, rewards: np.ndarray) -> None:
        computed = self.rewards(after[:, self.achieved], after[:, self.desired])
        differs = ~np.isclose(computed, rewards, 1e-3, 1e-4)
        if differs.any():  # A step that reaches its goal may show the next goal already.
            earlier = self.rewards(after[:, self.achieved], before[:, self.desired])
            differs &= ~np.isclose(earlier, rewards, 1e-3, 1e-4)
        self._checked += len(rewards)
        self._different += int(differs.sum())
        if differs.any() and self._different > 2 + _ROUNDED_SHARE * self._checked:
            raise PlayoutError(
                f"A step's reward is {rewards[differs][0]:.6g}, but compute_reward gives "
                f"{computed[differs][0]:.6g} for its goals. --her needs the two to agree, so a "
                "wrapper that changes rewards or goals has to define compute_reward too."
            )


class _Method:
    """Calls a method on goals from replay: on all at once if it can take a batch.

    That is tried on the `sample`, since one that cannot may give a wrong answer with no error.
    """

    def __init__(self, envs: GymBatch, name: str, leaf: Leaf, sample: np.ndarray) -> None:
        self._compute: Compute = envs.first.get_wrapper_attr(name)
        self._name, self._leaf, self._batched = name, leaf, False
        pairs = sample.repeat(len(sample), axis=0), np.tile(sample, (len(sample), 1))
        singly, self._batched = self(*pairs), True
        try:
            self._batched = np.allclose(self(*pairs), singly)
        except Exception:
            self._batched = False

    def __call__(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        goals, count = (self._raw(achieved), self._raw(desired)), len(achieved)
        try:
            if self._batched:
                answers = self._compute(*goals, np.full(count, {}))
            else:
                answers = [self._compute(a, d, {}) for a, d in zip(*goals, strict=True)]
        except KeyError as error:
            raise PlayoutError(
                f"{self._name} looks up {error}, but replay keeps no info, so --her gives it an "
                "empty one. Move what the reward depends on into achieved_goal."
            ) from error
        values = np.asarray(answers)
        if values.size != count or values.dtype.kind not in "biuf" or not np.isfinite(values).all():
            raise PlayoutError(
                f"{self._name} has to give one finite number for each pair of goals."
            )
        return values.reshape(count).astype(np.float32)

    def _raw(self, columns: np.ndarray) -> np.ndarray:
        """Goals as the environment gave them."""
        spec, goals = self._leaf.spec, columns.reshape(-1, *self._leaf.shape)
        if "start" in spec:
            return goals.astype(np.int64) + spec["start"]
        return goals.astype(spec.get("dtype", "int8"))
