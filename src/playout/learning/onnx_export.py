"""A policy as an ONNX model, from raw observations to actions in the environment's own space."""

import json
import math
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from playout.envs.actions import ActionCodec
from playout.envs.spaces import Leaf, Spec, codec_of, in_row, mask_columns
from playout.learning.qfunction import QFunction
from playout.nets.onnx_graph import BATCH, Graph, Value
from playout.nets.weights import Weights

if TYPE_CHECKING:
    from playout.learning.policy import Function


def to_onnx(spec: Spec, function: "Function", weights: Weights) -> bytes:
    """It has an input for each array of the observation, and gives `action` first.

    A Q-network also gives `q_values`, so that the caller can apply a mask.
    """
    graph, codec, frames = Graph(), codec_of(spec), spec.get("frames", 1)
    stack = (frames,) if frames > 1 else ()
    inputs = [
        (_input(graph, leaf, stack), np.float32, (*stack, *leaf.shape)) for leaf in codec.leaves
    ]

    def forward(*arrays: jax.Array) -> list[jax.Array]:
        columns = [
            in_row(leaf, array.reshape(BATCH * frames, math.prod(leaf.shape)), jnp)
            for leaf, array in zip(codec.leaves, arrays, strict=True)
        ]
        rows = jnp.concatenate([column.astype(jnp.float32) for column in columns], axis=1)
        rows = rows.reshape(BATCH, *stack, -1)
        newest, where = rows[:, -1] if stack else rows, mask_columns(spec)
        mask = None if where is None else newest[:, where] > 0
        if isinstance(function, QFunction):
            return list(function.best_and_values(weights, rows, mask))
        return [function.best(weights, rows, mask)]

    held, *values = graph.trace(forward, inputs)
    _action(graph, held, spec["action"])
    if values:
        graph.output("q_values", values[0], np.float32, [spec["action"]["n"]])
    return graph.serialized({name: json.dumps(spec[name]) for name in ("observation", "action")})


def _input(graph: Graph, leaf: Leaf, stack: tuple[int, ...]) -> Value:
    """The leaf's values as floats, with indices that count from 0."""
    name = "observation" + "".join(f".{key}" for key in leaf.path)
    dtype = leaf.spec.get("dtype", "int64" if "n" in leaf.spec else "int8")
    value = graph.input(name, dtype, (*stack, *leaf.shape))
    if "start" in leaf.spec:
        value = graph.op("Sub", value, np.array(leaf.spec["start"], np.int64))
    return graph.cast(value, np.float32)


def _action(graph: Graph, held: Value, space: Spec) -> None:
    """What `ActionCodec.decode` does."""
    codec = ActionCodec(space)
    if not codec.continuous:
        action = graph.op("Add", graph.cast(held, np.int64), np.array(space["start"], np.int64))
        graph.output("action", action, np.int64, [])
        return
    action = graph.op("Mul", graph.cast(held, np.float64), codec.reach)
    action = graph.op("Add", action, codec.middle)
    action = action if codec.dtype.kind == "f" else graph.op("Round", action)
    action = graph.op("Min", graph.op("Max", action, codec.low), codec.high)
    graph.output("action", action, codec.dtype, space["shape"])
