"""A policy as an ONNX model, from raw observations to actions in the environment's own space."""

import json
import math
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from playout.envs.actions import ActionCodec, ActionPart
from playout.envs.spaces import Leaf, Spec, codec_of, in_row, mask_columns
from playout.learning.policy_function import PolicyFunction
from playout.learning.qfunction import QFunction
from playout.nets.onnx_graph import BATCH, Graph, Value
from playout.nets.weights import Weights

if TYPE_CHECKING:
    from playout.learning.policy import Function


def to_onnx(spec: Spec, function: "Function", weights: Weights) -> bytes:
    """It has an input for each array of the observation, and first gives those of the action.

    A Q-network also gives `q_values`, and PPO `logits`, so that the caller can apply a mask. A
    policy with a memory takes `state` last, and gives `next_state` last.
    """
    graph, codec, frames = Graph(), codec_of(spec), spec.get("frames", 1)
    stack = (frames,) if frames > 1 else ()
    inputs = [
        (_input(graph, leaf, stack), np.float32, (*stack, *leaf.shape)) for leaf in codec.leaves
    ]

    actions, memory = ActionCodec(spec["action"]), getattr(function, "memory", 0)
    if memory:
        inputs.append((graph.input("state", np.float32, [memory]), np.float32, (memory,)))
    scores = "q_values" if isinstance(function, QFunction) else "logits"
    widths = {scores: sum(actions.options), "next_state": memory}

    def forward(*arrays: jax.Array) -> list[jax.Array | None]:
        columns = [
            in_row(leaf, array.reshape(BATCH * frames, math.prod(leaf.shape)), jnp)
            for leaf, array in zip(codec.leaves, arrays, strict=False)
        ]
        rows = jnp.concatenate([column.astype(jnp.float32) for column in columns], axis=1)
        rows = rows.reshape(BATCH, *stack, -1)
        newest, where = rows[:, -1] if stack else rows, mask_columns(spec)
        mask = jnp.hstack([newest[:, piece] for piece in where]) > 0 if where else None
        if isinstance(function, QFunction):
            return list(function.best_and_values(weights, rows, mask))
        if isinstance(function, PolicyFunction):
            chosen, carry, logits = function.step(
                weights, rows, mask, None, arrays[-1] if memory else None
            )
            return [chosen, logits if actions.options else None, carry]
        return [function.best(weights, rows, mask)]

    held, *values = graph.trace(forward, inputs)
    held = graph.reshape(held, (BATCH, actions.blank(1).size))
    for part in actions.parts:
        _action(graph, held, part)
    for name, value in zip(filter(widths.get, widths), values, strict=True):
        graph.output(name, value, np.float32, [widths[name]])
    return graph.serialized({name: json.dumps(spec[name]) for name in ("observation", "action")})


def _input(graph: Graph, leaf: Leaf, stack: tuple[int, ...]) -> Value:
    """The leaf's values as floats, with indices that count from 0."""
    name = leaf.spec.get("name", "observation") + "".join(f".{key}" for key in leaf.path)
    dtype = leaf.spec.get("dtype", "int64" if "n" in leaf.spec else "int8")
    value = graph.input(name, dtype, (*stack, *leaf.shape))
    if "start" in leaf.spec:
        value = graph.op("Sub", value, np.array(leaf.spec["start"], np.int64))
    return graph.cast(value, np.float32)


def _action(graph: Graph, rows: Value, part: ActionPart) -> None:
    """What `ActionPart.decode` does."""
    bounds = ([part.columns.start], [part.columns.stop], [1])
    action = graph.op("Slice", rows, *(np.array(bound, np.int64) for bound in bounds))
    if part.continuous:
        action = graph.op("Mul", graph.cast(action, np.float64), part.reach)
        action = graph.op("Add", action, part.middle)
        action = action if part.dtype.kind == "f" else graph.op("Round", action)
        action = graph.op("Min", graph.op("Max", action, part.low), part.high)
    else:
        action = graph.op("Add", graph.cast(action, np.int64), part.start.astype(np.int64))
    graph.output("action" + "".join(f".{key}" for key in part.path), action, part.dtype, part.shape)
