"""Rollouts: a fixed number of steps in each environment, all played with the same weights."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

import numpy as np

from playout.envs.contract import BatchedEnv, Step, View, network_input, real_steps
from playout.envs.jax_env import JaxBatch
from playout.learning.networks import state_layout
from playout.learning.policy_function import PolicyFunction
from playout.learning.source import Ended, ended_episodes, streams
from playout.nets.weights import Weights
from playout.replay.columns import check_fits
from playout.runs.files import Tree

if TYPE_CHECKING:
    from playout.learning.algorithms.base import Setup
    from playout.learning.algorithms.ppo import PPOConfig

Rollout = dict[str, np.ndarray]
"""Arrays `[T, E, ...]`: `observation`, `action`, `reward`, `terminated` and `truncated`, and:

- `next_observation`: the true last one, where an episode ended.
- `real`: false for a step that a batched simulator spent on a reset, or whose agent is away.
- `state` and `next_state`, for a central critic.
- `mask`, and the `carry` before the observation, where there are such.
"""

_COPIES = 3  # NumPy's, JAX's, and one that is cut into sequences.


class Collector(Protocol):
    """Plays rollouts: in this process, in actors, or in compiled code."""

    def advance(self, weights: Weights, hold: float) -> tuple[int, list[Ended]]:
        """Play on, with the noise of `rollout_noise`. Gives the steps and the ended episodes."""

    def take(self) -> Rollout | None:
        """The rollout, once it is complete. The next then begins."""

    def save(self) -> Tree:
        """The whole state."""

    def restore(self, state: Tree) -> bool:
        """Go back to a saved state. False means that the episodes had to start over."""


def open_collector(
    function: PolicyFunction, make: Callable[[], PolicyFunction], setup: Setup, config: PPOConfig
) -> contextlib.AbstractContextManager[Collector]:
    """The collector that suits the environments. `make` makes `function` in another process."""
    if config.actors:
        from playout.learning.rollout_actors import open_actors

        return open_actors(make, setup, config)
    rng = streams(config.seed, 1)
    return contextlib.nullcontext(local_collector(function, setup.envs, config, rng))


def local_collector(
    function: PolicyFunction, envs: BatchedEnv, config: PPOConfig, rng: np.random.Generator
) -> Collector:
    if isinstance(envs, JaxBatch) and config.frames == 1:
        from playout.learning.compiled_rollouts import CompiledCollector

        return CompiledCollector(function, envs, config.rollout_steps, rng)
    return StepCollector(function, envs, config.rollout_steps, rng)


def rollout_bytes(function: PolicyFunction, setup: Setup, config: PPOConfig) -> int:
    """What a rollout and its update take at most. Refuses more than the machine has."""
    codec, size = setup.envs.codec, function.actions.size
    row = 2 * config.frames * codec.width * codec.dtype.itemsize + 9 * size + 4 * function.memory
    row += 8 * layout.width if (layout := state_layout(setup.spec)) else 0
    row = _COPIES * (row + 32) + 12 * config.epochs
    check_fits(config.rollout, row, "--rollout-steps times --envs", "A rollout")
    return config.rollout * row


def rollout_noise(
    function: PolicyFunction, rng: np.random.Generator, shape: tuple[int, int], hold: float
) -> np.ndarray:
    """Noise `[T, E, size]`, which every other environment keeps for about `hold` steps at a time.

    Held or not, each step's noise draws an action from the policy.
    """
    noise = function.noise(rng, *shape)
    if hold <= 1:
        return noise
    fresh = (rng.random(shape) < 1 / hold) | (np.arange(shape[1]) % 2 == 1)
    drawn_at = np.maximum.accumulate(fresh * np.arange(shape[0])[:, None])
    return noise[drawn_at, np.arange(shape[1])]


class StepCollector:
    """Steps `envs` in this process, once for each `advance`."""

    _view: View
    _columns: Rollout
    _filled: int  # Steps of the rollout so far.
    _noise: np.ndarray
    _carry: np.ndarray | None
    _clock: int
    _returns: np.ndarray
    _began: np.ndarray

    def __init__(
        self, function: PolicyFunction, envs: BatchedEnv, length: int, rng: np.random.Generator
    ) -> None:
        self._function, self._envs, self._length, self._rng = function, envs, length, rng
        self._restart()

    def advance(self, weights: Weights, hold: float) -> tuple[int, list[Ended]]:
        actions = self.act(weights, hold)
        return self.observe(actions, self._envs.step(actions))

    def act(self, weights: Weights, hold: float) -> np.ndarray:
        """The half of `advance` that comes before the environments move."""
        at, view, columns, size = self._filled, self._view, self._columns, self._envs.size
        if at == 0:
            self._noise = rollout_noise(self._function, self._rng, (self._length, size), hold)
        mask, carry = view.get("mask"), self._carry
        actions, self._carry = self._function.act(
            weights, network_input(view), mask, self._noise[at], carry
        )
        columns["observation"][at], columns["action"][at] = network_input(view), actions
        if mask is not None:
            columns["mask"][at] = mask
        if carry is not None:
            columns["carry"][at] = carry
        if "state" in view:
            columns["state"][at] = view["state"]
        return actions

    def observe(self, actions: np.ndarray, step: Step) -> tuple[int, list[Ended]]:
        """The half that comes after."""
        at, view, columns = self._filled, self._view, self._columns
        columns["reward"][at] = step.reward
        if "idle" in view:
            columns["real"][at] = ~view["idle"]
        self._view, self._filled = step.view, at + 1
        self._clock += 1
        self._returns += step.reward
        if step.last is None:
            return real_steps(view), []
        columns["terminated"][at], columns["truncated"][at] = step.terminated, step.truncated
        ended = np.flatnonzero(step.terminated | step.truncated)
        columns["next_observation"][at, ended] = network_input(step.last)
        if "state" in view:
            columns["next_state"][at, ended] = step.last["state"]
        if self._carry is not None:
            self._carry = self._carry.copy()
            self._carry[ended] = 0
        returns, lengths = self._returns[ended], self._clock - self._began[ended]
        self._returns[ended], self._began[ended] = 0.0, self._clock
        return real_steps(view), ended_episodes(self._envs, view, ended, returns, lengths)

    def blank(self) -> Rollout:
        """A rollout of zeros, to compile the update with."""
        return {name: np.zeros(c.shape, c.dtype) for name, c in self._columns.items()}

    def take(self) -> Rollout | None:
        if self._filled < self._length:
            return None
        rollout = self._columns
        going = ~(rollout["terminated"] | rollout["truncated"])
        newest = {"observation": network_input(self._view), "state": self._view.get("state")}
        for name, row in newest.items():
            if row is not None:
                following = np.concatenate([rollout[name][1:], row[None]])
                rollout[f"next_{name}"][going] = following[going]
        self._begin(self._view)
        return rollout

    def save(self) -> Tree:
        return {
            "rng": self._rng.bit_generator.state,
            "envs": self._envs.save(),
            "columns": {name: c[: self._filled].copy() for name, c in self._columns.items()},
            "noise": self._noise,
            "carry": self._carry,
            "returns": self._returns.copy(),
            "lengths": self._clock - self._began,
        }

    def restore(self, state: Tree) -> bool:
        if "envs" not in state:  # It was saved by another collector.
            return False
        self._rng.bit_generator.state = state["rng"]
        view = self._envs.restore(state["envs"])
        if view is None:
            self._restart()
            return False
        self._begin(view)
        self._filled, self._noise, self._carry = (
            len(state["columns"]["real"]),
            state["noise"],
            state["carry"],
        )
        for name, column in self._columns.items():
            column[: self._filled] = state["columns"][name]
        self._returns, self._began = state["returns"].copy(), self._clock - state["lengths"]
        return True

    def _restart(self) -> None:
        size = self._envs.size
        self._carry = self._function.first_carry(size)
        self._begin(self._envs.reset(int(self._rng.integers(2**32))))
        self._clock, self._returns, self._began = 0, np.zeros(size), np.zeros(size, np.int64)

    def _begin(self, view: View) -> None:
        """Start an empty rollout from this view."""
        size, seen = self._envs.size, network_input(view)
        like = {
            "observation": seen,
            "next_observation": seen,
            "action": self._function.actions.blank(size),
            "reward": np.zeros(size, np.float32),
            **dict.fromkeys(["terminated", "truncated", "real"], np.zeros(size, bool)),
            "mask": view.get("mask"),
            **dict.fromkeys(["state", "next_state"], view.get("state")),
            "carry": self._carry,
        }
        self._columns = {
            name: np.zeros((self._length, *row.shape), row.dtype)
            for name, row in like.items()
            if row is not None
        }
        self._columns["real"][:] = True
        self._view, self._filled, self._noise = view, 0, np.zeros(0, np.float32)
