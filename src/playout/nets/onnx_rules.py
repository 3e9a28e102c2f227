"""JAX's primitives as ONNX operators.

A rule takes the graph, the traced step and its inputs. It gives the output, a list of them, or
None for a use that it does not cover.
"""

import math
import string
from collections.abc import Callable
from typing import Any

import numpy as np

Rule = Callable[..., Any]

_PLAIN = {
    "abs": "Abs", "add": "Add", "and": "And", "ceil": "Ceil", "copy": "Identity", "cos": "Cos",
    "div": "Div", "eq": "Equal", "erf": "Erf", "exp": "Exp", "floor": "Floor",
    "ge": "GreaterOrEqual", "gt": "Greater", "le": "LessOrEqual", "log": "Log",
    "logistic": "Sigmoid", "lt": "Less", "max": "Max", "min": "Min", "mul": "Mul", "neg": "Neg",
    "not": "Not", "or": "Or", "pow": "Pow", "sign": "Sign", "sin": "Sin", "sqrt": "Sqrt",
    "stop_gradient": "Identity", "sub": "Sub", "tanh": "Tanh",
}  # fmt: skip
_REDUCTIONS = {"reduce_sum": "ReduceSum", "reduce_max": "ReduceMax", "reduce_min": "ReduceMin"}


def _ints(values: Any) -> np.ndarray:
    return np.array(values, np.int64)


def _one(step: Any) -> np.ndarray:
    return np.ones((), step.outvars[0].aval.dtype)


def _plain(graph: Any, step: Any, *inputs: Any) -> Any:
    return graph.op(_PLAIN[step.primitive.name], *inputs)


def _reduce(graph: Any, step: Any, x: Any) -> Any:
    kind, axes = _REDUCTIONS[step.primitive.name], _ints(step.params["axes"])
    return graph.op(kind, x, axes, keepdims=0, noop_with_empty_axes=1)


def _reshape(graph: Any, step: Any, x: Any) -> Any:
    return graph.reshape(x, step.outvars[0].aval.shape)


def _broadcast(graph: Any, step: Any, x: Any) -> Any:
    shape = step.outvars[0].aval.shape
    placed = dict(zip(step.params["broadcast_dimensions"], step.invars[0].aval.shape, strict=True))
    spread = graph.reshape(x, [placed.get(axis, 1) for axis in range(len(shape))])
    return graph.op("Expand", spread, graph.shape(shape))


def _slice(graph: Any, step: Any, x: Any) -> Any:
    starts, limits = step.params["start_indices"], step.params["limit_indices"]
    strides = step.params["strides"] or [1] * len(starts)
    axes = _ints(range(len(starts)))
    return graph.op("Slice", x, _ints(starts), graph.shape(limits), axes, _ints(strides))


def _split(graph: Any, step: Any, x: Any) -> Any:
    edges, axis = np.cumsum([0, *step.params["sizes"]]), _ints([step.params["axis"]])
    pieces = range(len(edges) - 1)
    return [graph.op("Slice", x, edges[i : i + 1], edges[i + 1 : i + 2], axis) for i in pieces]


def _stack(graph: Any, step: Any, *arrays: Any) -> Any:
    axis = step.params["axis"]
    return graph.op("Concat", *(graph.op("Unsqueeze", x, _ints([axis])) for x in arrays), axis=axis)


def _unstack(graph: Any, step: Any, x: Any) -> Any:
    places = range(len(step.outvars))
    return [graph.op("Gather", x, _ints(i), axis=step.params["axis"]) for i in places]


def _pad(graph: Any, step: Any, x: Any, value: Any) -> Any:
    before, after, between = zip(*step.params["padding_config"], strict=True)
    return None if any(between) else graph.op("Pad", x, _ints(before + after), value)


def _select(graph: Any, step: Any, which: Any, *cases: Any) -> Any:
    if step.invars[0].aval.dtype != bool:
        return None
    return graph.op("Where", which, cases[1], cases[0])


def _argmax(graph: Any, step: Any, x: Any) -> Any:
    index = graph.op("ArgMax", x, axis=step.params["axes"][0], keepdims=0)
    return graph.cast(index, step.params["index_dtype"])


def _dot(graph: Any, step: Any, a: Any, b: Any) -> Any:
    (summed_a, summed_b), (batch_a, batch_b) = step.params["dimension_numbers"]
    rank_a, rank_b = (atom.aval.ndim for atom in step.invars)
    a, b = (
        value if atom.aval.dtype == _one(step).dtype else graph.cast(value, _one(step).dtype)
        for value, atom in zip((a, b), step.invars, strict=True)
    )
    if (summed_a, summed_b, batch_a, rank_b) == ((rank_a - 1,), (0,), (), 2):
        return graph.op("MatMul", a, b)
    left, right = list(string.ascii_lowercase[:rank_a]), list(string.ascii_lowercase[-rank_b:])
    for i, j in zip((*summed_a, *batch_a), (*summed_b, *batch_b), strict=True):
        right[j] = left[i]
    kept = [left[i] for i in batch_a] + [c for c in left + right if (c in left) != (c in right)]
    equation = "".join([*left, ",", *right, "->", *kept])
    return graph.op("Einsum", a, b, equation=equation)


def _gather(graph: Any, step: Any, table: Any, index: Any) -> Any:
    """Whole rows of a table, as an embedding looks them up."""
    numbers, shape = step.params["dimension_numbers"], step.invars[0].aval.shape
    lead = step.invars[1].aval.shape[:-1]
    whole = numbers.offset_dims == tuple(range(len(lead), len(lead) + len(shape) - 1))
    if (
        not whole
        or numbers.start_index_map != (0,)
        or step.params["slice_sizes"] != (1, *shape[1:])
    ):
        return None
    return graph.op("Gather", table, graph.reshape(index, lead))


def _convolution(graph: Any, step: Any, x: Any, kernel: Any) -> Any:
    options = step.params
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


def _pool(graph: Any, step: Any, x: Any) -> Any:
    """Over every axis after the batch and the channels."""
    window, strides = step.params["window_dimensions"], step.params["window_strides"]
    before, after = zip(*step.params["padding"], strict=True)
    dilations = (*step.params["base_dilation"], *step.params["window_dilation"])
    if len(window) < 3 or {*window[:2], *strides[:2], *dilations} != {1}:
        return None
    options = {"kernel_shape": window[2:], "strides": strides[2:], "pads": before[2:] + after[2:]}
    if step.primitive.name == "reduce_window_max":
        return graph.op("MaxPool", x, **options)
    mean = graph.op("AveragePool", x, count_include_pad=1, **options)
    return graph.op("Mul", mean, np.asarray(math.prod(window) * _one(step)))


RULES: dict[str, Rule] = {
    **dict.fromkeys(_PLAIN, _plain),
    **dict.fromkeys(_REDUCTIONS, _reduce),
    **dict.fromkeys(["reshape", "squeeze"], _reshape),
    **dict.fromkeys(["reduce_window_max", "reduce_window_sum"], _pool),
    "argmax": _argmax,
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda g, step, *xs: g.op("Concat", *xs, axis=step.params["dimension"]),
    "conv_general_dilated": _convolution,
    "convert_element_type": lambda g, step, x: g.cast(x, step.params["new_dtype"]),
    "dot_general": _dot,
    "erfc": lambda g, step, x: g.op("Sub", _one(step), g.op("Erf", x)),
    "expm1": lambda g, step, x: g.op("Sub", g.op("Exp", x), _one(step)),
    "gather": _gather,
    "integer_pow": lambda g, step, x: g.op("Pow", x, np.asarray(step.params["y"] * _one(step))),
    "log1p": lambda g, step, x: g.op("Log", g.op("Add", x, _one(step))),
    "ne": lambda g, _, a, b: g.op("Not", g.op("Equal", a, b)),
    "pad": _pad,
    "rem": lambda g, _, a, b: g.op("Mod", a, b, fmod=1),
    "rsqrt": lambda g, _, x: g.op("Reciprocal", g.op("Sqrt", x)),
    "select_n": _select,
    "slice": _slice,
    "split": _split,
    "square": lambda g, _, x: g.op("Mul", x, x),
    "stack": _stack,
    "transpose": lambda g, step, x: g.op("Transpose", x, perm=step.params["permutation"]),
    "unstack": _unstack,
}
