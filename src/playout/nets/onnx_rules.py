"""JAX's primitives as ONNX operators.

A rule takes the graph, the traced equation and its inputs. It gives the output, a list of them, or
None for a use that it does not cover.
"""

from __future__ import annotations

import math
import string
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

import numpy as np
from jax.core import ShapedArray
from jax.extend.core import JaxprEqn, Literal, Var

if TYPE_CHECKING:
    from playout.nets.onnx_graph import Graph

Value = str | np.ndarray
"""The name of a tensor, or a constant."""

Rule = Callable[..., Value | list[Value] | None]

_PLAIN = {
    "abs": "Abs", "add": "Add", "and": "And", "ceil": "Ceil", "copy": "Identity", "cos": "Cos",
    "div": "Div", "eq": "Equal", "erf": "Erf", "exp": "Exp", "floor": "Floor",
    "ge": "GreaterOrEqual", "gt": "Greater", "le": "LessOrEqual", "log": "Log",
    "logistic": "Sigmoid", "lt": "Less", "max": "Max", "min": "Min", "mul": "Mul", "neg": "Neg",
    "not": "Not", "or": "Or", "pow": "Pow", "sign": "Sign", "sin": "Sin", "sqrt": "Sqrt",
    "stop_gradient": "Identity", "sub": "Sub", "tanh": "Tanh",
}  # fmt: skip
_REDUCTIONS = {"reduce_sum": "ReduceSum", "reduce_max": "ReduceMax", "reduce_min": "ReduceMin"}


def aval(atom: Var | Literal) -> ShapedArray:
    """The shape and dtype of an equation's input or output."""
    return cast(ShapedArray, atom.aval)


def _ints(values: object) -> np.ndarray:
    return np.array(values, np.int64)


def _one(eqn: JaxprEqn) -> np.ndarray:
    return np.ones((), aval(eqn.outvars[0]).dtype)


def _plain(graph: Graph, eqn: JaxprEqn, *inputs: Value) -> Value:
    return graph.op(_PLAIN[eqn.primitive.name], *inputs)


def _reduce(graph: Graph, eqn: JaxprEqn, x: Value) -> Value:
    kind, axes = _REDUCTIONS[eqn.primitive.name], _ints(eqn.params["axes"])
    return graph.op(kind, x, axes, keepdims=0, noop_with_empty_axes=1)


def _reshape(graph: Graph, eqn: JaxprEqn, x: Value) -> Value:
    return graph.reshape(x, aval(eqn.outvars[0]).shape)


def _broadcast(graph: Graph, eqn: JaxprEqn, x: Value) -> Value:
    shape = aval(eqn.outvars[0]).shape
    placed = dict(zip(eqn.params["broadcast_dimensions"], aval(eqn.invars[0]).shape, strict=True))
    spread = graph.reshape(x, [placed.get(axis, 1) for axis in range(len(shape))])
    return graph.op("Expand", spread, graph.shape(shape))


def _slice(graph: Graph, eqn: JaxprEqn, x: Value) -> Value:
    starts, limits = eqn.params["start_indices"], eqn.params["limit_indices"]
    strides = eqn.params["strides"] or [1] * len(starts)
    axes = _ints(range(len(starts)))
    return graph.op("Slice", x, _ints(starts), graph.shape(limits), axes, _ints(strides))


def _reverse(graph: Graph, eqn: JaxprEqn, x: Value) -> Value:
    axes = _ints(eqn.params["dimensions"])
    back = np.full_like(axes, -1)
    return graph.op("Slice", x, back, np.full_like(axes, np.iinfo(np.int64).min), axes, back)


def _split(graph: Graph, eqn: JaxprEqn, x: Value) -> list[Value]:
    edges, axis = np.cumsum([0, *eqn.params["sizes"]]), _ints([eqn.params["axis"]])
    pieces = range(len(edges) - 1)
    return [graph.op("Slice", x, edges[i : i + 1], edges[i + 1 : i + 2], axis) for i in pieces]


def _stack(graph: Graph, eqn: JaxprEqn, *arrays: Value) -> Value:
    axis = eqn.params["axis"]
    return graph.op("Concat", *(graph.op("Unsqueeze", x, _ints([axis])) for x in arrays), axis=axis)


def _unstack(graph: Graph, eqn: JaxprEqn, x: Value) -> list[Value]:
    places = range(len(eqn.outvars))
    return [graph.op("Gather", x, _ints(i), axis=eqn.params["axis"]) for i in places]


def _pad(graph: Graph, eqn: JaxprEqn, x: Value, value: Value) -> Value | None:
    before, after, between = zip(*eqn.params["padding_config"], strict=True)
    return None if any(between) else graph.op("Pad", x, _ints(before + after), value)


def _select(graph: Graph, eqn: JaxprEqn, which: Value, *cases: Value) -> Value | None:
    if aval(eqn.invars[0]).dtype != bool:
        return None
    return graph.op("Where", which, cases[1], cases[0])


def _argmax(graph: Graph, eqn: JaxprEqn, x: Value) -> Value:
    index = graph.op("ArgMax", x, axis=eqn.params["axes"][0], keepdims=0)
    return graph.cast(index, eqn.params["index_dtype"])


def _dot(graph: Graph, eqn: JaxprEqn, a: Value, b: Value) -> Value:
    (summed_a, summed_b), (batch_a, batch_b) = eqn.params["dimension_numbers"]
    rank_a, rank_b = (aval(atom).ndim for atom in eqn.invars)
    a, b = (
        value if aval(atom).dtype == _one(eqn).dtype else graph.cast(value, _one(eqn).dtype)
        for value, atom in zip((a, b), eqn.invars, strict=True)
    )
    if (summed_a, summed_b, batch_a, rank_b) == ((rank_a - 1,), (0,), (), 2):
        return graph.op("MatMul", a, b)
    left, right = list(string.ascii_lowercase[:rank_a]), list(string.ascii_lowercase[-rank_b:])
    for i, j in zip((*summed_a, *batch_a), (*summed_b, *batch_b), strict=True):
        right[j] = left[i]
    kept = [left[i] for i in batch_a] + [c for c in left + right if (c in left) != (c in right)]
    equation = "".join([*left, ",", *right, "->", *kept])
    return graph.op("Einsum", a, b, equation=equation)


def _gather(graph: Graph, eqn: JaxprEqn, table: Value, index: Value) -> Value | None:
    """Whole rows of a table, as an embedding looks them up."""
    numbers, shape = eqn.params["dimension_numbers"], aval(eqn.invars[0]).shape
    lead = aval(eqn.invars[1]).shape[:-1]
    whole = numbers.offset_dims == tuple(range(len(lead), len(lead) + len(shape) - 1))
    if not whole or numbers.start_index_map != (0,) or eqn.params["slice_sizes"] != (1, *shape[1:]):
        return None
    return graph.op("Gather", table, graph.reshape(index, lead))


def _convolution(graph: Graph, eqn: JaxprEqn, x: Value, kernel: Value) -> Value | None:
    options = eqn.params
    if set(options["lhs_dilation"]) != {1} or options["batch_group_count"] != 1:
        return None
    of_input, of_kernel, of_output = options["dimension_numbers"]
    before, after = zip(*options["padding"], strict=True)
    y = graph.op(
        "Conv",
        graph.op("Transpose", x, perm=of_input),
        graph.op("Transpose", kernel, perm=of_kernel),
        strides=options["window_strides"],
        pads=before + after,
        dilations=options["rhs_dilation"],
        group=options["feature_group_count"],
    )
    return graph.op("Transpose", y, perm=np.argsort(of_output).tolist())


def _pool(graph: Graph, eqn: JaxprEqn, x: Value) -> Value | None:
    """Over every axis after the batch and the channels."""
    window, strides = eqn.params["window_dimensions"], eqn.params["window_strides"]
    before, after = zip(*eqn.params["padding"], strict=True)
    dilations = (*eqn.params["base_dilation"], *eqn.params["window_dilation"])
    if len(window) < 3 or {*window[:2], *strides[:2], *dilations} != {1}:
        return None
    options = {"kernel_shape": window[2:], "strides": strides[2:], "pads": before[2:] + after[2:]}
    if eqn.primitive.name == "reduce_window_max":
        return graph.op("MaxPool", x, **options)
    mean = graph.op("AveragePool", x, count_include_pad=1, **options)
    return graph.op("Mul", mean, np.asarray(math.prod(window) * _one(eqn)))


RULES: dict[str, Rule] = {
    **dict.fromkeys(_PLAIN, _plain),
    **dict.fromkeys(_REDUCTIONS, _reduce),
    **dict.fromkeys(["reshape", "squeeze"], _reshape),
    **dict.fromkeys(["reduce_window_max", "reduce_window_sum"], _pool),
    "argmax": _argmax,
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda g, eqn, *xs: g.op("Concat", *xs, axis=eqn.params["dimension"]),
    "conv_general_dilated": _convolution,
    "convert_element_type": lambda g, eqn, x: g.cast(x, eqn.params["new_dtype"]),
    "dot_general": _dot,
    "erfc": lambda g, eqn, x: g.op("Sub", _one(eqn), g.op("Erf", x)),
    "expm1": lambda g, eqn, x: g.op("Sub", g.op("Exp", x), _one(eqn)),
    "gather": _gather,
    "integer_pow": lambda g, eqn, x: g.op("Pow", x, np.asarray(eqn.params["y"] * _one(eqn))),
    "log1p": lambda g, eqn, x: g.op("Log", g.op("Add", x, _one(eqn))),
    "ne": lambda g, _, a, b: g.op("Not", g.op("Equal", a, b)),
    "pad": _pad,
    "rem": lambda g, _, a, b: g.op("Mod", a, b, fmod=1),
    "rev": _reverse,
    "rsqrt": lambda g, _, x: g.op("Reciprocal", g.op("Sqrt", x)),
    "select_n": _select,
    "slice": _slice,
    "split": _split,
    "square": lambda g, _, x: g.op("Mul", x, x),
    "stack": _stack,
    "transpose": lambda g, eqn, x: g.op("Transpose", x, perm=eqn.params["permutation"]),
    "unstack": _unstack,
}
