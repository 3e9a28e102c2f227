"""A trained policy, which needs no environment."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import cloudpickle
import jax
import numpy as np
from numpy.typing import ArrayLike

from playout.envs.actions import Action, ActionCodec
from playout.envs.contract import View, network_input
from playout.envs.spaces import Observation, Spec, codec_of, mask_columns
from playout.errors import PlayoutError, require
from playout.learning.policy_function import PolicyFunction
from playout.nets.runtime import no_preallocation
from playout.nets.weights import Skeleton, Weights, check_shapes

_SCREEN_WIDTH = 160
_Pickled = tuple[Spec, Weights, bytes, np.ndarray | None, np.ndarray | None]


class Function(Protocol):
    """A network with its scaling, from encoded observations to encoded actions.

    One that has a distribution over actions also has `sample(weights, observations, mask, rng)`.
    One that has a `memory` is a `PolicyFunction`.
    """

    skeleton: Skeleton

    def best(
        self, weights: Weights, observations: jax.Array, mask: jax.Array | None = None
    ) -> jax.Array:
        """The greedy actions, as a pure function that can be traced."""

    def greedy(
        self, weights: Weights, observations: np.ndarray, mask: np.ndarray | None = None
    ) -> np.ndarray:
        """The same, compiled."""


class Policy:
    """The policy of a run. `playout.load` makes one. It can be pickled."""

    def __init__(self, spec: Spec, weights: Weights, make_function: Callable[[], Function]) -> None:
        self.spec, self.function, self._make_function = spec, make_function(), make_function
        self._codec = codec_of(spec)
        self._actions = ActionCodec(spec["action"])
        self._frames = spec.get("frames", 1)
        self._mask_columns = mask_columns(spec)
        self._history: np.ndarray | None = None
        self._newest: Observation = None  # The observation that `act` was last given.
        self._carry: np.ndarray | None = None  # The memory of each row that was last acted on.
        self._rng = np.random.default_rng()
        network = {name: w for name, w in weights.items() if name.startswith("network/")}
        check_shapes(network, self.function.skeleton.initial)
        with no_preallocation():
            self.weights = jax.device_put(weights)
        function = self.function
        self._recurrent = (
            function if isinstance(function, PolicyFunction) and function.memory else None
        )
        self._player = self._recurrent.player(self.weights) if self._recurrent else None

    def __getstate__(self) -> _Pickled:
        make = cloudpickle.dumps(self._make_function)
        return self.spec, jax.device_get(self.weights), make, self._history, self._carry

    def __setstate__(self, state: _Pickled) -> None:
        Policy.__init__(self, state[0], state[1], cloudpickle.loads(state[2]))
        self._history, self._carry = state[3:]

    def act(
        self, observation: Observation, mask: ArrayLike | None = None, *, deterministic: bool = True
    ) -> Action:
        """The best action, in the environment's own space, for one raw observation.

        `mask` has a 0 or 1 for each action, or for each option of each dimension;
        by default it is the observation's `action_mask`, if it has one. A policy that sees several
        frames takes a stack of them, oldest first, or single ones, which it remembers. Unless
        `deterministic`, a policy that has a distribution draws from it. A recurrent policy
        remembers every observation until `reset`.
        """
        rows = self._encode(observation)
        actions = self._act(rows, None if mask is None else [mask], deterministic)
        self._history, self._newest = rows, observation
        return self._actions.decode(actions)[0]

    def act_batch(
        self,
        observations: Observation,
        masks: ArrayLike | None = None,
        *,
        deterministic: bool = True,
        first: ArrayLike | None = None,
    ) -> Action:
        """As `act`, with a leading batch axis in and out. It remembers no frames.

        A Dict or Tuple comes as a list of observations, or as one whose arrays have that axis. A
        recurrent policy keeps a memory for each row, and clears it where `first` is true.
        """
        try:
            if self._frames > 1 or self.spec.get("atari"):
                rows = np.concatenate([self._stack(one) for one in self._split(observations)])
            elif isinstance(observations, list | np.ndarray) and not len(observations):
                return self._actions.decode_batch(self._actions.blank(0))
            else:
                rows = self._codec.encode_batch(observations)
        except (TypeError, ValueError, LookupError) as error:
            stack = f", each a stack of {self._frames}" if self._frames > 1 else ""
            raise PlayoutError(
                f"An observation {error}. Pass observations with a leading batch axis{stack}."
            ) from None
        return self._actions.decode_batch(np.array(self._act(rows, masks, deterministic, first)))

    def reset(self, seed: int | None = None) -> None:
        """Forget the last episode's frames and memory. A `seed` makes drawn actions repeatable."""
        self._history = self._newest = self._carry = None
        if seed is not None:
            self._rng = np.random.default_rng(seed)

    def q_values(self, observation: Observation, actions: Action = None) -> np.ndarray:
        """The expected discounted return of each action, in the rewards that it learned from.

        For Box actions, those are a list of `actions`, or just the policy's own. With several
        discrete dimensions and no `actions`, they are each dimension's options in turn, with the
        other dimensions at their best. Only `act` remembers a frame.
        """
        values = getattr(self.function, "values", None)
        if isinstance(self.function, PolicyFunction):
            raise PlayoutError("PPO learns no values of actions. The DQN, SAC and TD3 do.")
        if values is None:
            raise PlayoutError("This policy was taught with no reward, so it has no values.")
        rows = self._encode(observation)
        if observation is self._newest and self._frames > 1 and self._history is not None:
            rows = self._history if np.array_equal(rows[:, -1], self._history[:, -1]) else rows
        try:
            held = None if actions is None else self._actions.encode(actions)
        except (TypeError, ValueError):
            raise PlayoutError("actions must be a list of the environment's actions.") from None
        if not self._actions.continuous:
            every = values(self.weights, rows)[0]
            if held is not None and held.ndim == 2:  # Each option's regret counts once.
                firsts = np.cumsum([0, *self._actions.options[:-1]])
                return every.max() + (every[held + firsts] - every.max()).sum(axis=1)
            return every.copy() if held is None else every[held]
        held = self.act_encoded({"observation": rows}) if held is None else held
        return values(self.weights, rows, held).copy()

    def to_onnx(self) -> bytes:
        """What `playout.export` writes. This is not part of the public API."""
        require("onnx", "Exporting to ONNX", "onnx")
        from playout.learning.onnx_export import to_onnx

        return to_onnx(self.spec, self.function, self.weights)

    def act_encoded(self, view: View) -> np.ndarray:
        """Encoded actions for encoded observations. This is not part of the public API."""
        if self._player is not None:
            return self._player(view)
        return self.function.greedy(self.weights, network_input(view), view.get("mask"))

    def _act(
        self, rows: np.ndarray, masks: Any, deterministic: bool, first: ArrayLike | None = None
    ) -> np.ndarray:
        if masks is None and self._mask_columns:
            newest = rows if self._frames == 1 else rows[:, -1]
            masks = np.hstack([newest[:, piece] for piece in self._mask_columns])
        legal = None if masks is None else self._masks(masks, len(rows))
        if (function := self._recurrent) is not None:
            noise = None if deterministic else function.noise(self._rng, len(rows))
            carry = self._remembered(function, len(rows), first)
            actions, self._carry = function.act(self.weights, rows, legal, noise, carry)
            return actions
        if deterministic or not hasattr(self.function, "sample"):
            return self.function.greedy(self.weights, rows, legal)
        return self.function.sample(self.weights, rows, legal, self._rng)

    def _remembered(
        self, function: PolicyFunction, count: int, first: ArrayLike | None
    ) -> np.ndarray:
        carry = (
            np.zeros((count, function.memory), np.float32) if self._carry is None else self._carry
        )
        if len(carry) != count:
            raise PlayoutError(
                f"The policy remembers {len(carry):,} episodes, and was given observations of "
                f"{count:,}. Call reset() before a batch of another size."
            )
        if first is not None and np.shape(first) != (count,):
            raise PlayoutError(f"first must have one bool for each of the {count:,} observations.")
        return carry if first is None else carry * ~np.asarray(first, bool)[:, None]

    def _masks(self, masks: Sequence[object], count: int) -> np.ndarray:
        if not self._actions.options:
            raise PlayoutError("A mask is for Discrete actions, and this policy's are a Box.")
        try:
            legal = self._actions.encode_masks(masks)
        except ValueError as error:
            raise PlayoutError(f"The mask {error}.") from None
        if len(legal) != count:
            raise PlayoutError(f"There are {len(legal):,} masks for {count:,} observations.")
        if not self._actions.playable(legal).all():
            raise PlayoutError("The mask allows no action.")
        return legal

    def _split(self, observations: Observation) -> Sequence[Observation]:
        """A batch as a list of observations."""
        if not isinstance(observations, dict | tuple) or not self._codec.leaves[0].path:
            return observations
        first: Observation = observations
        for key in self._codec.leaves[0].path:
            first = first[key]
        return [_frame(observations, self.spec["observation"], i) for i in range(len(first))]

    def _stack(self, observation: Observation) -> np.ndarray:
        """A batch of one whole input."""
        if self._frames == 1:
            return self._codec.encode([self._prepared(observation)])
        if not self._is_stack(observation):
            raise ValueError("is not a stack of frames")
        frames = [_frame(observation, self.spec["observation"], i) for i in range(self._frames)]
        return self._codec.encode(list(map(self._prepared, frames)))[None]

    def _encode(self, observation: Observation) -> np.ndarray:
        """A batch of one row, or of one stack of rows."""
        try:
            if self._is_stack(observation):
                return self._stack(observation)
            row = self._codec.encode([self._prepared(observation)])
        except ValueError as error:
            stack = f", or a stack of {self._frames}" if self._frames > 1 else ""
            raise PlayoutError(
                f"The observation {error}. "
                f"Pass one observation, as the environment gives it{stack}."
            ) from None
        if self._frames == 1:
            return row
        if self._history is None:
            return np.repeat(row[None], self._frames, axis=1)
        return np.concatenate([self._history[:, 1:], row[None]], axis=1)

    def _is_stack(self, observation: Observation) -> bool:
        """In a Dict or Tuple each array is stacked, as `FrameStackObservation` does it."""
        if self._frames == 1:
            return False
        try:
            shapes = [
                (np.shape(functools.reduce(operator.getitem, leaf.path, observation)), leaf.shape)
                for leaf in self._codec.leaves
            ]
        except (LookupError, TypeError):
            return False
        return all(len(shape) > len(one) and shape[0] == self._frames for shape, one in shapes)

    def _prepared(self, frame: Observation) -> Observation:
        """An Atari screen as training saw it."""
        if self.spec.get("atari") and np.shape(frame)[1:] in ((_SCREEN_WIDTH,), (_SCREEN_WIDTH, 3)):
            from playout.envs.atari import from_screen

            return from_screen(np.asarray(frame))
        return frame


def _frame(stack: Observation, space: Spec, index: int) -> Observation:
    if "items" not in space:
        return stack[index]
    return {key: _frame(stack[key], item, index) for key, item in space["items"]}
