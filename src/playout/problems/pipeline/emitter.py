"""Matching a statement's operands to a form, and emitting machine instructions from them."""

import re
from collections.abc import Callable, Sequence

from playout.errors import PlayoutError
from playout.problems.pipeline.isa import OPERATIONS, Fields, odd_double
from playout.problems.pipeline.operands import Operand, Value
from playout.problems.pipeline.operation import AT, Operation, signed
from playout.problems.pipeline.source import quoted

_EXAMPLES = {"r": "register", "n": "number", "x": "register or number", "m": "offset(register)"}
_EXAMPLES |= {"b": "label", "j": "label", "f": "$f register", "y": "number"}
FORM_LETTERS = str.maketrans("dstiuhckDST", "rrrnnnnnfff")
"""From the letters of an operation's syntax to those of a form."""


class Emitter:
    """The `instructions` of one statement at `address`. The text segment starts at `base`."""

    def __init__(self, address: int, base: int, resolve: Callable[[Value], int]) -> None:
        self.instructions: list[tuple[Operation, Fields]] = []
        self._address, self._base, self._resolve = address, base, resolve
        self._name = ""
        self._operands: Sequence[Operand] = ()

    def destination_last(self, letter: str, name: str, operands: Sequence[Operand]) -> None:
        """A format letter, a name, and the fields in the order of their encoding."""
        self._name, self._operands = f"{letter} {name}".upper(), operands
        if name == "nop":
            return self._emit("sll", 0, 0, 0, *self._numbers(""))
        syntax = OPERATIONS[name].syntax.replace("m", "ms")
        if set(syntax) & set("DSTk"):
            raise PlayoutError(
                f"Floating point has no format letter. Leave out the {letter.upper()}."
            )
        actual = "j" if "j" in syntax else "i" if set(syntax) & set("iumb") else "r"
        if letter != actual:
            raise PlayoutError(f"The format of {name} is {actual.upper()}, not {letter.upper()}.")
        used = "".join(field for field in "stdhiumbj" if field in syntax)
        # The fields that an instruction does not use may be written too.
        whole = {"r": ["std", "stdh"], "i": [f"st{used[-1:]}"], "j": []}[letter]
        fitting = (form for form in whole if len(form) == len(operands) and set(used) <= set(form))
        order = next(fitting, used)
        values = self._numbers(order.translate(FORM_LETTERS).replace("m", "n").replace("j", "n"))
        fields = {field: value for field, value in zip(order, values, strict=True) if field in used}
        for field, value, operand in zip(order, values, operands, strict=True):
            own = OPERATIONS[name].bits >> 16 & 31 if field == "t" else 0  # As in bgez.
            if field not in used and value not in (0, own):
                raise PlayoutError(
                    f"{self._name} has no use for {quoted(operand.text or str(value))}. "
                    "Leave it out, or write 0 there."
                    + " The result is in HI and LO."
                    * (OPERATIONS[name].writes == "HL")
                )
        if "j" in fields and not self._has_label(operands[0]):
            fields["j"] = self._base + 4 * fields["j"]
        for field in set(fields) & set("ium"):
            bits = _fitted(fields[field], -0x8000, 0xFFFF) & 0xFFFF
            fields[field] = bits if field == "u" else signed(bits << 16) >> 16
        self._emit(name, *(fields[field] for field in syntax))

    def _emit(self, name: str, *values: int) -> None:
        fields = dict(zip(OPERATIONS[name].syntax.replace("m", "ms"), values, strict=True))
        if "h" in fields:
            _fitted(fields["h"], 0, 31)
        if "u" in fields:
            fields["u"] = _fitted(fields["u"], -0x8000, 0xFFFF) & 0xFFFF
        for flag in fields.keys() & {"c", "k"}:
            _fitted(fields[flag], 0, 7)
        if "i" in fields:
            _fitted(fields["i"], -0x8000, 0x7FFF)
        if odd := odd_double(OPERATIONS[name], fields):
            raise odd_double_error(odd)
        self.instructions.append((OPERATIONS[name], fields))

    def _match(self, *forms: str) -> Sequence[Operand]:
        """The operands, if they fit one of the forms, whose letters are those of `_EXAMPLES`."""
        if not any(map(self._fits, forms)):
            ways = (", ".join(map(_EXAMPLES.__getitem__, form)) or "no operands" for form in forms)
            for operand in self._operands:
                if operand.register is None and re.fullmatch(r"[rR]\d+", operand.text):
                    raise PlayoutError(f"There is no register {operand.text}. They are R0 to R31.")
            raise PlayoutError(f"{self._name} takes {'; or '.join(ways)}.")
        return self._operands

    def _fits(self, form: str) -> bool:
        def fits(letter: str, operand: Operand) -> bool:
            if letter in "rx" and operand.register is not None:
                return True
            if letter == "f":
                return operand.float_register is not None
            if letter == "y":
                return operand.repeat is None  # `Operand.words` checks the rest.
            has_value = operand.value is not None and operand.repeat is None
            return letter != "r" and has_value and (letter == "m" or operand.base is None)

        return len(form) == len(self._operands) and all(map(fits, form, self._operands))

    def _numbers(self, form: str) -> list[int]:
        read = {"r": register_of, "f": register_of, "b": self._target}
        pairs = zip(form, self._match(form), strict=True)
        return [read.get(letter, self._number)(operand) for letter, operand in pairs]

    def _number(self, operand: Operand) -> int:
        assert operand.value is not None
        return signed(self._resolve(operand.value))

    @staticmethod
    def _has_label(operand: Operand) -> bool:
        return bool(operand.value and operand.value.labels)

    def _target(self, operand: Operand) -> int:
        """A label, or a number of instructions to skip."""
        number = self._number(operand)
        after = self._address + 4 * len(self.instructions) + 4
        return number if self._has_label(operand) else after + 4 * number

    def _immediate(self, operand: Operand, low: int = -0x8000, high: int = 0x7FFF) -> int | None:
        """The operand, if it is a plain number within these bounds."""
        if operand.register is None and not self._has_label(operand):
            number = self._number(operand)
            return number if low <= number <= high else None
        return None

    def _load(self, register: int, operand: Operand) -> None:
        number, known = self._number(operand), not self._has_label(operand)
        if known and -0x8000 <= number <= 0xFFFF:
            self._emit("addiu" if number < 0 else "ori", register, 0, number)
        elif known and number & 0xFFFF == 0:
            self._emit("lui", register, number >> 16)
        else:
            self._emit("lui", AT, number >> 16)
            self._emit("ori", register, AT, number & 0xFFFF)

    def _in_register(self, operand: Operand) -> int:
        if operand.register is not None:
            return operand.register
        if self._immediate(operand, 0, 0) is not None:
            return 0
        self._load(self._temporary(), operand)
        return AT

    def _temporary(self) -> int:
        """`$at`, if the statement names it nowhere, or only as what it writes at the very end."""
        name, operands = self._name, self._operands
        writes_last = name[0] == "l" or (len(operands) == 3 and name[0] != "b")
        others = (
            operands[1:] if writes_last and name[:2] != "ro" and "mulo" not in name else operands
        )
        if any(AT in (operand.register, operand.base) for operand in others):
            raise PlayoutError(f"This form of {self._name} needs $at itself. Use another register.")
        return AT


def register_of(operand: Operand) -> int:
    """The number of the integer or floating-point register."""
    number = operand.float_register if operand.register is None else operand.register
    assert number is not None
    return number


def odd_double_error(register: int) -> PlayoutError:
    return PlayoutError(f"$f{register} cannot hold a double. Use an even register.")


def _fitted(number: int, low: int, high: int) -> int:
    if not low <= number <= high:
        raise PlayoutError(f"{number} does not fit its field, which takes {low} to {high}.")
    return number
