"""A trained policy, which needs no environment."""

import functools
import operator
from typing import Any, Protocol

import jax
import numpy as np

from playout.envs.actions import ActionCodec
from playout.envs.contract import View, network_input
from playout.envs.spaces import Spec, codec_of, encode_masks
from playout.errors import PlayoutError, require
from playout.nets.weights import Skeleton, Weights, check_shapes

_SCREEN_WIDTH = 160


class Function(Protocol):
    """A network with its scaling, from encoded observations to held actions."""

    skeleton: Skeleton

    def best(self, weights: Weights, observations: jax.Array, mask: Any = None) -> jax.Array:
        """The greedy actions, as a pure function that can be traced."""

    def greedy(self, weights: Weights, observations: np.ndarray, mask: Any = None) -> np.ndarray:
        """The same, compiled."""


class Policy:
    """The greedy policy of a run. `playout.load` makes one."""

    def __init__(self, spec: Spec, weights: Weights, function: Function) -> None:
        self.spec, self.function = spec, function
        self._codec = codec_of(spec)
        self._actions = ActionCodec(spec["action"])
        self._frames = spec.get("frames", 1)
        self._history: np.ndarray | None = None
        self._newest: Any = None  # The observation that `act` was last given.
        network = {name: w for name, w in weights.items() if name.startswith("network/")}
        check_shapes(network, function.skeleton.initial)
        self.weights = jax.device_put(weights)

    def act(self, observation: Any, mask: Any = None) -> Any:
        """The best action, in the environment's own space, for one raw observation.

        `mask` has a 0 or 1 for each action, as `info["action_mask"]` does. A policy that sees
        several frames takes a stack of them, oldest first, or single ones, which it remembers.
        """
        view = {} if mask is None else {"mask": self._mask(mask)}
        view["observation"] = self._history = self._encode(observation)
        self._newest = observation
        return self._actions.decode(self.act_batch(view))[0]

    def reset(self) -> None:
        """Forget the frames of the last episode."""
        self._history = self._newest = None

    def q_values(self, observation: Any, actions: Any = None) -> np.ndarray:
        """The expected discounted return of each action, in the rewards that it learned from.

        For Box actions, those are a list of `actions`, or just the policy's own. Only `act`
        remembers a frame.
        """
        values = getattr(self.function, "values", None)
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
            return every.copy() if held is None else every[held]
        held = self.act_batch({"observation": rows}) if held is None else held
        return values(self.weights, rows, held).copy()

    def to_onnx(self) -> bytes:
        """What `playout.export` writes. This is not part of the public API."""
        require("onnx", "Exporting to ONNX", "onnx")
        from playout.learning.onnx_export import to_onnx

        return to_onnx(self.spec, self.function, self.weights)

    def act_batch(self, view: View) -> np.ndarray:
        """Held actions for encoded observations. This is not part of the public API."""
        return self.function.greedy(self.weights, network_input(view), view.get("mask"))

    def _mask(self, mask: Any) -> np.ndarray:
        if self._actions.continuous:
            raise PlayoutError("A mask is for Discrete actions, and this policy's are a Box.")
        try:
            legal = encode_masks([mask], self._actions.size)
        except ValueError as error:
            raise PlayoutError(f"The mask {error}.") from None
        if not legal.any():
            raise PlayoutError("The mask allows no action.")
        return legal

    def _encode(self, observation: Any) -> np.ndarray:
        """A batch of one row, or of one stack of rows."""
        try:
            if self._is_stack(observation):
                space = self.spec["observation"]
                frames = [_frame(observation, space, i) for i in range(self._frames)]
                return self._codec.encode(list(map(self._prepared, frames)))[None]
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

    def _is_stack(self, observation: Any) -> bool:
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

    def _prepared(self, frame: Any) -> Any:
        """An Atari screen as training saw it."""
        if self.spec.get("atari") and np.shape(frame)[1:] in ((_SCREEN_WIDTH,), (_SCREEN_WIDTH, 3)):
            from playout.envs.atari import from_screen

            return from_screen(np.asarray(frame))
        return frame


def _frame(stack: Any, space: Spec, index: int) -> Any:
    if "items" not in space:
        return stack[index]
    return {key: _frame(stack[key], item, index) for key, item in space["items"]}
