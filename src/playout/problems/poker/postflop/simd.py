"""Vectors of float32 for Numba kernels.

The solver's loops are too short for LLVM's auto-vectoriser, whose checks and scalar remainders
would take most of their time. LLVM maps these vectors to the processor's own registers, whether
those are AVX2, AVX-512 or NEON. Vectors have `+`, `-`, `*` and `/`. No index is checked.
`load` and `prefetch` also take an array of `FLOAT24`.

Numba's cache does not notice a change here: delete `__pycache__` after one.
"""

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import lower_builtin, models, register_model, type_callable

from playout import kernels

LANES = 8
WIDE = 16  # Lanes of a wide vector, which hides the latency of a chain of additions.

# Kernels allocate nothing, so they go without reference counts, over which threads would contend.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
kernel = kernels.kernel(nogil=True, **_OPTIONS)
inlined = numba.njit(forceinline=True, **_OPTIONS)

# A kernel calls an intrinsic with values, though its definition takes a context and their types.
intrinsic: Callable[[Callable[..., object]], Callable[..., Any]] = numba.extending.intrinsic

Arguments = Sequence[ir.Value]
Emit = Callable[[BaseContext, ir.IRBuilder, Signature, Arguments], ir.Value | None]
Intrinsic = tuple[Signature, Emit]

_INT = ir.IntType(32)
_FLOATS = types.float32[::1]
_STARTS = types.UniTuple(types.intp, LANES)
_LINE = 16  # Floats in a cache line.

FLOAT24 = np.dtype([("low", np.uint8), ("middle", np.uint8), ("high", np.uint8)])
"""A float32 without its lowest byte: the same range, and 16 significant bits."""

_HALF_BYTES = ir.VectorType(ir.IntType(8), 2 * LANES)
_BYTES = ir.VectorType(ir.IntType(8), 4 * LANES)


def aligned_zeros(size: int) -> np.ndarray:
    """A float32 array that starts on a cache line."""
    buffer = np.zeros(size + _LINE, np.float32)
    start = -buffer.ctypes.data // 4 % _LINE
    return buffer[start : start + size]


def to_float24(numbers: np.ndarray) -> np.ndarray:
    """The nearest `FLOAT24` to each."""
    words = np.ascontiguousarray(numbers, "<f4").view("<u4") + np.uint32(0x80)
    return words[..., None].view(np.uint8)[..., 1:].copy().view(FLOAT24)[..., 0]


def from_float24(numbers: np.ndarray) -> np.ndarray:
    """The same numbers as float32."""
    words = np.zeros((*numbers.shape, 4), np.uint8)
    words[..., 1:] = numbers[..., None].view(np.uint8)
    return words.view("<f4")[..., 0]


class Vector(types.Type):
    """Numba's type of a vector."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(name=f"float32x{lanes}")

    if TYPE_CHECKING:  # Kernels annotate their vectors with this class.

        def __add__(self, other: "Vector") -> "Vector": ...

        __sub__ = __mul__ = __truediv__ = __add__


def _llvm(vector: Vector) -> ir.VectorType:
    return ir.VectorType(ir.FloatType(), vector.lanes)


register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _llvm(kind)))


def _define_operator(symbol: Callable[..., float], instruction: str) -> None:
    @type_callable(symbol)
    def result_type(_: Context) -> Callable[[types.Type, types.Type], types.Type | None]:
        return lambda left, right: left if isinstance(left, Vector) and left == right else None

    lower_builtin(symbol, Vector, Vector)(
        lambda context, builder, signature, args: getattr(builder, instruction)(
            *args, flags=["contract"]
        )
    )


for _symbols, _instruction in (
    ((operator.add, operator.iadd), "fadd"),
    ((operator.sub, operator.isub), "fsub"),
    ((operator.mul, operator.imul), "fmul"),
    ((operator.truediv, operator.itruediv), "fdiv"),
):
    for _symbol in _symbols:
        _define_operator(_symbol, _instruction)


def _address(
    context: BaseContext, builder: ir.IRBuilder, array: ir.Value, at: ir.Value, vector: Vector
) -> ir.Value:
    data = context.make_array(_FLOATS)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), _llvm(vector).as_pointer())


def _shuffle(builder: ir.IRBuilder, left: ir.Value, right: ir.Value, picks: list[int]) -> ir.Value:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(_INT, len(picks)), picks))


def _load(vector: Vector) -> Intrinsic:
    return vector(_FLOATS, types.intp), (
        lambda context, builder, signature, args: builder.load(
            _address(context, builder, args[0], args[1], vector), align=4
        )
    )


def _bytes_at(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Arguments
) -> ir.Value:
    """The address of `array[at]`, which are the first two arguments."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), ir.IntType(8).as_pointer())


def _load_float24(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Arguments
) -> ir.Value:
    """Two overlapping halves hold four numbers each, so that no byte crosses between halves."""
    first = _bytes_at(context, builder, signature, args)
    low, high = (
        builder.load(builder.bitcast(address, _HALF_BYTES.as_pointer()), align=1)
        for address in (first, builder.gep(first, [_INT(8)]))
    )
    both, zero = _shuffle(builder, low, high, list(range(32))), 32
    picks = [pick for n in (0, 3, 6, 9, 20, 23, 26, 29) for pick in (zero, n, n + 1, n + 2)]
    words = _shuffle(builder, both, ir.Constant(_BYTES, None), picks)
    return builder.bitcast(words, _llvm(Vector(LANES)))


def _splat(vector: Vector) -> Intrinsic:
    def emit(_: BaseContext, builder: ir.IRBuilder, __: Signature, args: Arguments) -> ir.Value:
        first = builder.insert_element(ir.Constant(_llvm(vector), None), args[0], _INT(0))
        return _shuffle(builder, first, first, [0] * vector.lanes)

    return vector(types.float32), emit


@intrinsic
def load(_: Context, array: types.Array, at: types.Integer) -> Intrinsic:
    """`array[at : at + LANES]`."""
    if isinstance(array.dtype, types.Record):
        return Vector(LANES)(array, types.intp), _load_float24
    return _load(Vector(LANES))


@intrinsic
def load_wide(_: Context, array: types.Array, at: types.Integer) -> Intrinsic:
    """`array[at : at + WIDE]`."""
    return _load(Vector(WIDE))


@intrinsic
def splat(_: Context, number: types.Number) -> Intrinsic:
    """A vector with `number` in every lane."""
    return _splat(Vector(LANES))


@intrinsic
def splat_wide(_: Context, number: types.Number) -> Intrinsic:
    """A wide vector with `number` in every lane."""
    return _splat(Vector(WIDE))


@intrinsic
def store(_: Context, array: types.Array, at: types.Integer, vector: Vector) -> Intrinsic:
    """Write `vector` into `array`, from `at` on."""

    def emit(context: BaseContext, builder: ir.IRBuilder, __: Signature, args: Arguments) -> None:
        builder.store(args[2], _address(context, builder, args[0], args[1], vector), align=4)

    return types.void(_FLOATS, types.intp, vector), emit


@intrinsic
def store_float24(
    _: Context, array: types.Array, at: types.Integer, vector: Vector, dither: types.Integer
) -> Intrinsic:
    """As `store`. `dither`, from 0 to 255, is added to the byte that is dropped, to round it."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Arguments
    ) -> None:
        words = ir.VectorType(_INT, LANES)
        first = builder.insert_element(ir.Constant(words, None), args[3], _INT(0))
        dithers = _shuffle(builder, first, first, [0] * LANES)
        every = builder.bitcast(builder.add(builder.bitcast(args[2], words), dithers), _BYTES)
        kept = _shuffle(builder, every, every, [n for n in range(4 * LANES) if n % 4])
        address = _bytes_at(context, builder, signature, args)
        builder.store(kept, builder.bitcast(address, kept.type.as_pointer()), align=1)

    return types.void(array, types.intp, vector, types.int32), emit


@intrinsic
def prefetch(_: Context, array: types.Array, at: types.Integer) -> Intrinsic:
    """Start to bring `array[at]` into the cache. `at` may lie outside the array."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Arguments
    ) -> None:
        address = _bytes_at(context, builder, signature, args)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])  # Read, keep, data.

    return types.void(array, types.intp), emit


@intrinsic
def if_greater(_: Context, left: Vector, right: Vector, then: Vector, other: Vector) -> Intrinsic:
    """`np.where(left > right, then, other)`."""
    return left(left, left, left, left), (
        lambda context, builder, signature, args: builder.select(
            builder.fcmp_ordered(">", args[0], args[1]), args[2], args[3]
        )
    )


@intrinsic
def maximum(_: Context, left: Vector, right: Vector) -> Intrinsic:
    """The greater of each pair of lanes."""
    return left(left, left), (
        lambda context, builder, signature, args: builder.select(
            builder.fcmp_ordered(">", *args), *args
        )
    )


@inlined
def starts(rows: np.ndarray, at: int, stride: int) -> tuple[int, ...]:
    """Where the rows `rows[at : at + LANES]` of a flat matrix start."""
    r, s = rows[np.uintp(at) :], np.intp(stride)
    return r[0] * s, r[1] * s, r[2] * s, r[3] * s, r[4] * s, r[5] * s, r[6] * s, r[7] * s


@inlined
def evenly(stride: int) -> tuple[int, ...]:
    """Where the first `LANES` rows of a flat matrix start."""
    return 0, stride, 2 * stride, 3 * stride, 4 * stride, 5 * stride, 6 * stride, 7 * stride


Side = tuple[np.ndarray, tuple[int, ...], int]
"""A square of a flat matrix: the array, where its rows start, and the offset from those starts."""


def _transpose(add: bool) -> Intrinsic:
    vector, side = Vector(LANES), types.Tuple([_FLOATS, _STARTS, types.intp])

    def emit(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Arguments) -> None:
        def addresses(square: ir.Value) -> list[ir.Value]:
            array, rows, offset = (builder.extract_value(square, part) for part in range(3))
            places = (builder.add(builder.extract_value(rows, n), offset) for n in range(LANES))
            return [_address(context, builder, array, place, vector) for place in places]

        rows = [builder.load(address, align=4) for address in addresses(args[1])]
        # Exchange halves, then pairs, then single lanes. Each step is one instruction a row.
        for gap, picks in (
            (4, ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15])),
            (2, ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15])),
            (1, ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15])),
        ):
            rows = [
                _shuffle(builder, rows[n & ~gap], rows[n | gap], picks[n & gap > 0])
                for n in range(LANES)
            ]
        for row, address in zip(rows, addresses(args[0]), strict=True):
            total = builder.fadd(builder.load(address, align=4), row) if add else row
            builder.store(total, address, align=4)

    return types.void(side, side), emit


@intrinsic
def transpose(_: Context, target: types.Tuple, source: types.Tuple) -> Intrinsic:
    """Write the transpose of one square into another. Each is a `Side`."""
    return _transpose(add=False)


@intrinsic
def add_transpose(_: Context, target: types.Tuple, source: types.Tuple) -> Intrinsic:
    """Add the transpose of one square to another. Each is a `Side`."""
    return _transpose(add=True)


@intrinsic
def fetch_and_increment(_: Context, counter: types.Array) -> Intrinsic:
    """Add 1 to the int64 `counter[0]` atomically, and give what it held before."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Arguments
    ) -> ir.Value:
        array = context.make_array(signature.args[0])(context, builder, args[0])
        return builder.atomic_rmw("add", array.data, ir.IntType(64)(1), "monotonic")

    return types.int64(types.int64[::1]), emit
