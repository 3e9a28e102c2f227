"""The MIPS32 floating-point instructions, in IEEE 754 single and double precision.

The latencies are those of Hennessy and Patterson, "Computer Architecture: A Quantitative Approach".
"""

import math
import operator
import struct
from collections.abc import Callable, Iterator, Sequence

from playout.problems.pipeline.memory import loader, storer
from playout.problems.pipeline.operation import SIGN, Kind, Operation

ADD_CYCLES, MULTIPLY_CYCLES, DIVIDE_CYCLES = 4, 7, 25

Words = tuple[int, ...]

_COPROCESSOR = 17 << 26
_FORMAT_CODES = {"s": 16, "d": 17, "w": 20}
_NUMBER = {"s": struct.Struct("<f"), "d": struct.Struct("<d"), "w": struct.Struct("<i")}
_WORDS = {"s": _NUMBER["w"], "d": struct.Struct("<2i"), "w": _NUMBER["w"]}
_HIGH_HALVES = str.maketrans({"S": "SX", "T": "TY", "D": "DZ"})
_CONDITIONS = "f un eq ueq olt ult ole ule sf ngle seq ngl lt nge le ngt".split()  # noqa: SIM905


def from_words(format: str, words: Sequence[int]) -> float:
    """The single ("s"), double ("d") or integer ("w") that starts at the first of the words."""
    return _NUMBER[format].unpack(_WORDS[format].pack(*words[: 1 + (format == "d")]))[0]


def to_words(format: str, number: float) -> Words:
    """The bits of the nearest single or double, or of the number truncated to an integer."""
    if format == "w":  # As in SPIM, what does not fit gives the lowest integer.
        return (int(number) if -SIGN <= number < SIGN else -SIGN,)
    try:
        return _WORDS[format].unpack(_NUMBER[format].pack(number))
    except OverflowError:
        return to_words(format, math.copysign(math.inf, number))


def _divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _square_root(a: float) -> float:
    return 0 * math.inf if a < 0 else math.sqrt(a)


def _unary(compute: Callable[[float], float], source: str, result: str) -> Callable[..., Words]:
    return lambda *words: to_words(result, compute(from_words(source, words)))


def _binary(compute: Callable[[float, float], float], format: str) -> Callable[..., Words]:
    # A double has over twice a single's digits, so rounding to it first changes no single.
    return lambda *words: to_words(format, compute(*_both(format, words)))


def _both(format: str, words: Words) -> tuple[float, float]:
    return from_words(format, words), from_words(format, words[len(words) // 2 :])


def _rounding(to_integer: Callable[[float], int]) -> Callable[[float], float]:
    return lambda number: to_integer(number) if math.isfinite(number) else number


def _comparison(condition: int, format: str) -> Callable[..., Words]:
    """The condition's bits, from the lowest, accept unordered, equal and less."""

    def compute(*words: int) -> Words:
        a, b = _both(format, words)
        relation = 4 if a < b else 2 if a == b else 0 if a > b else 1
        return (int(relation & condition > 0),)

    return compute


def _move_if(wanted: bool, size: int) -> Callable[..., Words]:
    """Of the source, the destination and then the condition."""
    return lambda *words: words[:size] if bool(words[-1]) == wanted else words[size:-1]


def _registers(letters: str, format: str) -> str:
    return letters.translate(_HIGH_HALVES) if format == "d" else letters


def _of_format(format: str) -> Iterator[Operation]:
    """The operations whose operands are singles ("s"), doubles ("d") or integers ("w")."""
    size = 1 + (format == "d")

    def row(
        name: str, code: int, syntax: str, reads: str, compute: Callable[..., Words], latency: int
    ) -> Operation:
        bits = _COPROCESSOR | _FORMAT_CODES[format] << 21 | code
        result = name[-1] if name[-2] == "." else format  # A conversion names its result.
        reads, writes = _registers(reads, format), _registers(syntax[0], result)
        name = f"{name}.{format}"
        return Operation(name, Kind.FLOAT, bits, syntax, reads, writes, compute, latency=latency)

    for result, code in (("s", 32), ("d", 33), ("w", 36)):
        if result != format:
            yield row(f"cvt.{result}", code, "DS", "S", _unary(float, format, result), ADD_CYCLES)
    if format == "w":
        return
    yield row("add", 0, "DST", "ST", _binary(operator.add, format), ADD_CYCLES)
    yield row("sub", 1, "DST", "ST", _binary(operator.sub, format), ADD_CYCLES)
    yield row("mul", 2, "DST", "ST", _binary(operator.mul, format), MULTIPLY_CYCLES)
    yield row("div", 3, "DST", "ST", _binary(_divide, format), DIVIDE_CYCLES)
    yield row("sqrt", 4, "DS", "S", _unary(_square_root, format, format), DIVIDE_CYCLES)
    yield row("abs", 5, "DS", "S", _unary(math.fabs, format, format), 1)
    yield row("mov", 6, "DS", "S", lambda *words: words[:size], 1)
    yield row("neg", 7, "DS", "S", _unary(operator.neg, format, format), 1)
    roundings: list[Callable[[float], int]] = [round, math.trunc, math.ceil, math.floor]
    for code, to_integer in enumerate(roundings, 12):
        compute = _unary(_rounding(to_integer), format, "w")
        yield row(f"{to_integer.__name__}.w", code, "DS", "S", compute, ADD_CYCLES)
    yield row("movf", 17, "DSk", "SDk", _move_if(False, size), 1)
    yield row("movt", 17 | 1 << 16, "DSk", "SDk", _move_if(True, size), 1)
    yield row("movz", 18, "DSt", "SDt", _move_if(False, size), 1)
    yield row("movn", 19, "DSt", "SDt", _move_if(True, size), 1)
    for condition, name in enumerate(_CONDITIONS):
        yield row(f"c.{name}", 48 + condition, "cST", "ST", _comparison(condition, format), 1)


def float_operations() -> Iterator[Operation]:
    for format in _FORMAT_CODES:
        yield from _of_format(format)
    yield Operation("mfc1", Kind.ALU, _COPROCESSOR, "tS", "S0", "t", operator.or_)
    yield Operation("mtc1", Kind.ALU, _COPROCESSOR | 4 << 21, "tS", "t0", "S", operator.or_)
    yield Operation("movf", Kind.ALU, 1, "dsk", "sdk", "d", lambda s, d, flag: d if flag else s)
    yield Operation("movt", Kind.ALU, 65537, "dsk", "sdk", "d", lambda s, d, flag: s if flag else d)
    branch = _COPROCESSOR | 8 << 21
    yield Operation("bc1f", Kind.BRANCH, branch, "kb", "k0", "", operator.eq)
    yield Operation("bc1t", Kind.BRANCH, branch | 1 << 16, "kb", "k0", "", operator.ne)
    yield Operation("lwc1", Kind.LOAD, 49 << 26, "Tm", "s", "T", loader("<i"), 4)
    yield Operation("ldc1", Kind.LOAD, 53 << 26, "Tm", "s", "TY", loader("<q"), 8)
    yield Operation("swc1", Kind.STORE, 57 << 26, "Tm", "sT", "", storer(4), 4)
    yield Operation("sdc1", Kind.STORE, 61 << 26, "Tm", "sTY", "", storer(8), 8)
