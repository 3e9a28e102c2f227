"""Operands: registers, strings, and sums of numbers and labels, with or without a base register."""

import math
import re
from collections import deque
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from playout.errors import PlayoutError
from playout.problems.pipeline.floating import Words, from_words, to_words
from playout.problems.pipeline.operation import FLOAT_REGISTERS, MASK, REGISTERS, SIGN
from playout.problems.pipeline.source import NAME, quoted

_NUMBER = re.compile(r"0x[0-9a-f]{1,16}|0b[01]{1,64}|[0-9]{1,20}", re.IGNORECASE)
REAL = re.compile(r"(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:e[-+]?[0-9]++)?", re.IGNORECASE)
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|x[0-9a-fA-F]{2}|.)")
_ESCAPED = dict(zip(b"ntr0abfv\\\"'", b"\n\t\r\0\a\b\f\v\\\"'", strict=True))


class Value(NamedTuple):
    """A number, plus multiples of labels whose addresses may not be known yet."""

    number: int
    labels: tuple[tuple[int, str], ...] = ()

    def times(self, factor: int) -> "Value":
        labels = tuple((_in_range(factor * count), name) for count, name in self.labels)
        return Value(_in_range(factor * self.number), labels)


class Operand(NamedTuple):
    """A bare name such as `s1` has a register and a value: its place decides which is meant."""

    text: str
    register: int | None = None
    value: Value | None = None
    base: int | None = None
    string: bytes | None = None
    repeat: Value | None = None  # As in `.word 0:10`.
    float_register: int | None = None
    real: float | None = None

    def words(self, format: str) -> Words:
        """The bits of the operand as a single ("s") or a double ("d")."""
        number = self.real
        if number is None and self.value and not self.value.labels and self.base is None:
            number = self.value.number
        if number is None:
            raise PlayoutError(f"{quoted(self.text)} is not a number, such as 1.5 or -2e-3.")
        words = to_words(format, number)
        if math.isinf(from_words(format, words)):
            kind = "double" if format == "d" else "single-precision float"
            raise PlayoutError(f"{quoted(self.text)} is too large for a {kind}.")
        return words


def parse_operands(
    tokens: Iterable[str], constants: Mapping[str, Value], reals: bool = False
) -> list[Operand]:
    """With `reals`, decimal numbers are read as floating point."""
    rest, operands = deque(tokens), []
    while rest:
        if rest[0] == ",":
            rest.popleft()
        else:
            operands.append((reals and _real(rest, constants)) or _operand(rest, constants))
    return operands


def _real(rest: deque[str], constants: Mapping[str, Value]) -> Operand | None:
    has_sign = rest[0] in ("+", "-", " -") and len(rest) > 1
    if not REAL.fullmatch(rest[has_sign]):
        return None
    text = (rest.popleft().strip() if has_sign else "") + rest.popleft()
    if rest and rest[0] in ("+", "-", "*"):
        raise PlayoutError("A floating-point number cannot be an expression. Write its value.")
    repeat = _sum(rest, constants) if rest and rest[0] == ":" and rest.popleft() else None
    return Operand(text, real=float(text), repeat=repeat)


def _operand(rest: deque[str], constants: Mapping[str, Value]) -> Operand:
    first, length = rest[0], len(rest)
    register = None if first in constants else REGISTERS.get(first.lower())
    if first[0] in '"“':
        return Operand(rest.popleft(), string=_unescaped(first[1:-1]))
    if first[0] == "$" and register is not None:
        return Operand(rest.popleft(), register)
    float_register = None if first in constants else FLOAT_REGISTERS.get(first.lower())
    if first[0] == "$" and float_register is not None:
        return Operand(rest.popleft(), float_register=float_register)
    value = Value(0) if first == "(" else _sum(rest, constants)
    if rest and rest[0] == ":":
        rest.popleft()
        return Operand(first, value=value, repeat=_sum(rest, constants))
    alone = len(rest) == length - 1
    if rest and rest[0] == "(":
        rest.popleft()
        base = REGISTERS.get(rest.popleft().lower()) if rest else None
        if base is None or not rest or rest.popleft() != ")":
            raise PlayoutError("An address has one register in its brackets, as in 4($sp).")
        return Operand(first, value=value, base=base)
    return (
        Operand(first, register, value, float_register=float_register)
        if alone
        else Operand("", value=value)
    )


def _sum(rest: deque[str], constants: Mapping[str, Value]) -> Value:
    number, labels = _product(rest, constants)
    while rest and rest[0] in ("+", "-"):
        term = _product(rest, constants)
        number, labels = number + term.number, labels + term.labels
        if len(labels) > 8:
            raise PlayoutError("An expression may have up to 8 labels.")
    return Value(_in_range(number), labels)


def _product(rest: deque[str], constants: Mapping[str, Value]) -> Value:
    value = _atom(rest, constants)
    while rest and rest[0] == "*":
        rest.popleft()
        factor = _atom(rest, constants)
        if value.labels and factor.labels:
            raise PlayoutError("Two labels cannot be multiplied. Define a constant before its use.")
        value = factor.times(value.number) if factor.labels else value.times(factor.number)
    return value


def _atom(rest: deque[str], constants: Mapping[str, Value]) -> Value:
    sign = 1
    while rest and rest[0] in ("+", "-", " -"):
        sign *= 1 if rest.popleft() == "+" else -1
    if not rest:
        raise PlayoutError("The line ends where a number or a label should be.")
    token = rest.popleft()
    if token in constants:
        return constants[token].times(sign)
    if _NUMBER.fullmatch(token):  # As in SPIM, a leading 0 does not mean octal.
        return Value(_in_range(sign * int(token, 10 if token.isdigit() else 0)))
    if token[0] in "'‘’" and len(token) > 2 and len(character := _unescaped(token[1:-1])) == 1:
        return Value(sign * character[0])
    if token[0] == "$" and not token.startswith("$L"):  # Compilers name their labels $L1.
        raise PlayoutError(
            f"{quoted(token)} cannot be used here."
            if token.lower() in REGISTERS | FLOAT_REGISTERS
            else f"There is no register {quoted(token)}. "
            "They are $0 to $31, which have names such as $t0, and $f0 to $f31."
        )
    if NAME.fullmatch(token) and not REAL.fullmatch(token):
        return Value(0, ((sign, token),))
    raise PlayoutError(f"{quoted(token)} is not a register, an integer or a label.")


def _in_range(number: int) -> int:
    if not -SIGN <= number <= MASK:
        raise PlayoutError(f"{number} does not fit in 32 bits.")
    return number


def _unescaped(text: str) -> bytes:
    def meaning(match: re.Match[bytes]) -> bytes:
        code = match[1]
        if len(code) == 3:
            return bytes([int(code[1:], 16) if code.startswith(b"x") else int(code, 8)])
        return bytes([_ESCAPED[code[0]]]) if code[0] in _ESCAPED else match[0]

    return _ESCAPE.sub(meaning, text.encode(errors="replace"))
