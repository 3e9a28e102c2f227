"""An ONNX graph, built by tracing a JAX function.

The function is traced on a batch of `BATCH` rows, which costs nothing, as tracing computes nothing.
That number is a prime beyond any other size, so a multiple of it in a shape stands for the batch.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import onnx
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal, Var
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from playout.errors import PlayoutError
from playout.nets.onnx_rules import RULES, Value, aval

BATCH = 1_000_003
_OPSET, _IR_VERSION = 18, 8
_CALLS = {"jit", "pjit", "closed_call", "custom_jvp_call", "custom_vjp_call"}
_CALLS |= {"checkpoint", "remat", "remat2"}  # Names of `jax.checkpoint`.


class Graph:
    """Add inputs, then operations, then outputs."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._batch = ""

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int]) -> str:
        """`shape` leaves out the batch axis, here and in `output`."""
        self._inputs.append(_value_info(name, dtype, shape))
        self._batch = self._batch or self.op("Shape", name, start=0, end=1)
        return name

    def output(self, name: str, value: Value, dtype: DTypeLike, shape: Sequence[int]) -> None:
        shaped = self.reshape(self.cast(value, dtype), (BATCH, *shape))
        self._nodes.append(helper.make_node("Identity", [shaped], [name]))
        self._outputs.append(_value_info(name, dtype, shape))

    def op(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        name = f"{kind}:{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, [*map(self._name, inputs)], [name], **attributes))
        return name

    def cast(self, value: Value, dtype: DTypeLike) -> str:
        return self.op("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def reshape(self, value: Value, shape: Sequence[int]) -> str:
        return self.op("Reshape", value, self.shape(shape), allowzero=1)

    def shape(self, sizes: Sequence[int]) -> Value:
        """The sizes as a tensor, in which the real batch takes the place of `BATCH`."""
        array = np.array(sizes, np.int64)
        batches = np.where(array % BATCH == 0, array // BATCH, 0)
        if not batches.any():
            return array
        return self.op("Add", self.op("Mul", self._batch, batches), np.where(batches, 0, array))

    def trace(
        self,
        function: Callable[..., object],
        inputs: Sequence[tuple[Value, DTypeLike, Sequence[int]]],
    ) -> list[Value]:
        """Add what `function` does to these values, each with its dtype and its shape."""
        examples = [jax.ShapeDtypeStruct((BATCH, *shape), dtype) for _, dtype, shape in inputs]
        return self._add_jaxpr(
            jax.make_jaxpr(function)(*examples), [value for value, _, _ in inputs]
        )

    def serialized(self, metadata: dict[str, str]) -> bytes:
        graph = helper.make_graph(
            self._nodes, "policy", self._inputs, self._outputs, self._constants
        )
        model = helper.make_model(
            graph,
            producer_name="playout",
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid("", _OPSET)],
        )
        helper.set_model_props(model, metadata)
        onnx.checker.check_model(model, full_check=True)
        return model.SerializeToString()

    def _name(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        self._constants.append(numpy_helper.from_array(value, f"constant:{len(self._constants)}"))
        return self._constants[-1].name

    def _add_jaxpr(self, closed: ClosedJaxpr | Jaxpr, arguments: Sequence[Value]) -> list[Value]:
        program, constants = getattr(closed, "jaxpr", closed), getattr(closed, "consts", ())
        known: dict[Var, Value] = dict(zip(program.invars, arguments, strict=True))
        for variable, constant in zip(program.constvars, constants, strict=True):
            known[variable] = np.asarray(constant, aval(variable).dtype)

        def read(atom: Var | Literal) -> Value:
            return known[atom] if isinstance(atom, Var) else np.asarray(atom.val, aval(atom).dtype)

        for eqn in program.eqns:
            results = self._convert(eqn, [read(atom) for atom in eqn.invars])
            known.update(zip(eqn.outvars, results, strict=True))
        return [read(atom) for atom in program.outvars]

    def _convert(self, eqn: JaxprEqn, inputs: list[Value]) -> list[Value]:
        name = eqn.primitive.name
        if name in _CALLS:
            return self._add_jaxpr(eqn.params.get("jaxpr") or eqn.params["call_jaxpr"], inputs)
        batched = any(size and size % BATCH == 0 for v in eqn.outvars for size in aval(v).shape)
        if not batched and not any(isinstance(value, str) for value in inputs):
            results = jax.tree.leaves(eqn.primitive.bind(*inputs, **eqn.params))
            return [np.asarray(result) for result in results]
        converted = RULES[name](self, eqn, *inputs) if name in RULES else None
        if converted is None:
            raise PlayoutError(
                f"The network uses JAX's `{name}` in a way that Playout cannot export to ONNX. "
                "Dense, convolutional, pooling and normalisation layers can be."
            )
        return converted if isinstance(converted, list) else [converted]


def _value_info(name: str, dtype: DTypeLike, shape: Sequence[int]) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, ["batch", *shape])
