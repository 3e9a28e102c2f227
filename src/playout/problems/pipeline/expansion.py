"""From one written instruction, pseudo or not and in either dialect, to machine instructions.

How many there are depends on whether an operand has a label, and never on the label's address.
So the assembler can count them before it knows the addresses.
"""

import re
from collections.abc import Callable, Sequence

from playout.errors import PlayoutError, did_you_mean
from playout.problems.pipeline.isa import AT, MASK, OPERATIONS, RA, Kind, signed
from playout.problems.pipeline.operands import Operand, Value
from playout.problems.pipeline.source import quoted

NameAndFields = tuple[str, dict[str, int]]
"""An instruction's name and fields."""

_IMMEDIATE_FORMS = {"add": "addi", "addu": "addiu", "and": "andi", "or": "ori", "xor": "xori"}
_IMMEDIATE_FORMS |= {"slt": "slti", "sltu": "sltiu", "sub": "subi", "subu": "subiu"}
_REGISTER_FORMS = {immediate: name for name, immediate in _IMMEDIATE_FORMS.items()}
# Each is one machine instruction, of the operands in the places given and of fixed registers.
_ALIASES: dict[str, tuple[str | int, ...]] = {
    "move": ("rr", "addu", "0", 0, "1"),
    "neg": ("rr", "sub", "0", 0, "1"),
    "negu": ("rr", "subu", "0", 0, "1"),
    "not": ("rr", "nor", "0", "1", 0),
    "nop": ("", "sll", 0, 0, 0),
    "b": ("b", "beq", 0, 0, "0"),
    "bal": ("b", "bgezal", 0, "0"),
    "beqz": ("rb", "beq", "0", 0, "1"),
    "bnez": ("rb", "bne", "0", 0, "1"),
}
# Each comparison is a < b, with the operands swapped or not, and the answer negated or not.
_ORDERS = {"lt": (False, False), "ge": (False, True), "gt": (True, False), "le": (True, True)}
_EXAMPLES = {"r": "register", "n": "number", "x": "register or number", "m": "offset(register)"}
_EXAMPLES |= {"b": "label", "j": "label"}
_LETTERS = str.maketrans("dstiuh", "rrrnnn")


class Expansion:
    """The `instructions` of one statement at `address`. The text segment starts at `base`."""

    def __init__(self, address: int, base: int, resolve: Callable[[Value], int]) -> None:
        self.instructions: list[NameAndFields] = []
        self._address, self._base, self._resolve = address, base, resolve
        self._name = ""
        self._operands: Sequence[Operand] = ()

    def standard(self, name: str, operands: Sequence[Operand]) -> None:
        """The syntax of SPIM and MARS."""
        self._name, self._operands = name, operands
        if name in _FORMS:
            _FORMS[name](self, name)
        else:
            self._emit(name, *self._numbers(OPERATIONS[name].syntax.translate(_LETTERS)))

    def destination_last(self, letter: str, name: str, operands: Sequence[Operand]) -> None:
        """A format letter, a name, and the fields in the order of their encoding."""
        self._name, self._operands = f"{letter} {name}".upper(), operands
        if name == "nop":
            return self._alias(name)
        syntax = OPERATIONS[name].syntax.replace("m", "ms")
        actual = "j" if "j" in syntax else "i" if set(syntax) & set("iumb") else "r"
        if letter != actual:
            raise PlayoutError(f"The format of {name} is {actual.upper()}, not {letter.upper()}.")
        used = "".join(field for field in "stdhiumbj" if field in syntax)
        # The fields that an instruction does not use may be written too.
        whole = {"r": ["std", "stdh"], "i": [f"st{used[-1:]}"], "j": []}[letter]
        fitting = (form for form in whole if len(form) == len(operands) and set(used) <= set(form))
        order = next(fitting, used)
        values = self._numbers(order.translate(_LETTERS).replace("m", "n").replace("j", "n"))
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
        self.instructions.append((name, fields))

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
            has_value = operand.value is not None and operand.repeat is None
            return letter != "r" and has_value and (letter == "m" or operand.base is None)

        return len(form) == len(self._operands) and all(map(fits, form, self._operands))

    def _numbers(self, form: str) -> list[int]:
        read = {"r": _register, "b": self._target}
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

    def _three(self, last: str = "x") -> tuple[int, int, Operand]:
        """`add $t0, 1` is short for `add $t0, $t0, 1`."""
        short = len(self._operands) == 2 and self._operands[1].register is None
        operands = self._match("rn" if short else f"rr{last}")
        return _register(operands[0]), _register(operands[-2]), operands[-1]

    def _alias(self, name: str) -> None:
        form, real, *places = _ALIASES[name]
        values = self._numbers(str(form))
        self._emit(str(real), *(values[int(p)] if isinstance(p, str) else p for p in places))

    def _li(self, name: str) -> None:
        register, operand = self._match("rn" if name == "li" else "rm")
        if operand.base is None:
            self._load(_register(register), operand)
        else:
            self._compute("addu", _register(register), operand.base, operand._replace(base=None))

    def _arithmetic(self, name: str) -> None:
        d, s, operand = self._three("n" if name in _REGISTER_FORMS else "x")
        if name in _REGISTER_FORMS:
            name, operand = _REGISTER_FORMS[name], operand._replace(register=None)
        self._compute(name, d, s, operand)

    def _compute(self, name: str, d: int, s: int, operand: Operand) -> None:
        bounds = (0, 0xFFFF) if name in ("and", "or", "xor") else (-0x8000, 0x7FFF)
        if name in ("sub", "subu"):
            if (number := self._immediate(operand, -0x7FFF, 0x8000)) is not None:
                return self._emit(_IMMEDIATE_FORMS[name.replace("sub", "add")], d, s, -number)
        elif name in _IMMEDIATE_FORMS and (number := self._immediate(operand, *bounds)) is not None:
            return self._emit(_IMMEDIATE_FORMS[name], d, s, number)
        self._emit(name, d, s, self._in_register(operand))

    def _shift(self, name: str) -> None:
        d, t, amount = self._three()
        if amount.register is None:
            self._emit(name[:3], d, t, self._number(amount))
        else:
            self._emit(f"{name[:3]}v", d, t, amount.register)

    def _rotate(self, name: str) -> None:
        d, t, amount = self._three()
        there, back = ("sll", "srl") if name == "rol" else ("srl", "sll")
        if amount.register is None:
            self._emit(back, self._temporary(), t, -self._number(amount) & 31)
            self._emit(there, d, t, self._number(amount))
        else:
            self._emit("subu", self._temporary(), 0, amount.register)
            self._emit(f"{back}v", AT, t, AT)
            self._emit(f"{there}v", d, t, amount.register)
        self._emit("or", d, d, AT)

    def _abs(self, _name: str) -> None:
        d, s = self._numbers("rr")
        self._emit("sra", self._temporary(), s, 31)
        self._emit("xor", d, s, AT)
        self._emit("sub", d, d, AT)

    def _multiply_or_divide(self, name: str) -> None:
        if name in OPERATIONS and len(self._match("rr", "rrx")) == 2:
            return self._emit(name, *self._numbers("rr"))
        d, s, operand = self._three()
        real = "mult" if name.startswith("mul") else "div"
        self._emit(real + "u" * name.endswith("u"), s, self._in_register(operand))
        if name.startswith("mulo"):  # HI must hold nothing but the sign.
            self._emit("mfhi", self._temporary())
            if name == "mulo":
                self._emit("mflo", d)
                self._emit("sra", d, d, 31)
            self._emit("tne", AT, d if name == "mulo" else 0)
        self._emit("mfhi" if name.startswith("rem") else "mflo", d)

    def _less(self, name: str, d: int, s: int, operand: Operand) -> bool:
        """Set `d` by the comparison in `name`. Gives whether `d` holds the opposite."""
        swapped, negated = _ORDERS[name[1:3]]
        less = f"slt{name[3:]}"
        if not swapped:
            self._compute(less, d, s, operand)
        elif (number := self._immediate(operand, 0, 0x7FFE)) is not None:
            self._emit(_IMMEDIATE_FORMS[less], d, s, number + 1)
            return not negated
        else:
            self._emit(less, d, self._in_register(operand), s)
        return negated

    def _set(self, name: str) -> None:
        d, s, operand = self._three()
        if name in ("seq", "sne"):
            self._compute("xor", d, s, operand)
            self._emit(*(("sltiu", d, d, 1) if name == "seq" else ("sltu", d, 0, d)))
        elif self._less(name, d, s, operand):
            self._emit("xori", d, d, 1)

    def _branch(self, name: str) -> None:
        first, operand, label = self._match("rxb")
        s, t = _register(first), 0
        if name in OPERATIONS:
            t = self._in_register(operand)
        else:
            name, s = "beq" if self._less(name, AT, s, operand) else "bne", AT
        self._emit(name, s, t, self._target(label))

    def _jump(self, name: str) -> None:
        operands = self._operands
        direct = name in ("j", "jal") and not (operands and operands[0].value is None)
        if direct:
            self._emit(name, *self._numbers("j"))
        elif name == "j":
            self._emit("jr", *self._numbers("r"))
        else:
            self._emit("jalr", *[RA, *map(_register, self._match("r", "rr"))][-2:])

    def _access(self, name: str) -> None:
        register, operand = self._match("rm")
        offset, base = self._number(operand), operand.base or 0
        if self._has_label(operand) or not -0x8000 <= offset <= 0x7FFF:
            self._emit("lui", self._temporary(), (offset + 0x8000 & MASK) >> 16)
            if base:
                self._emit("addu", AT, AT, base)
            offset, base = signed(offset << 16) >> 16, AT
        self._emit(name, _register(register), offset, base)

    def _break(self, name: str) -> None:
        self._match("", "n")
        self._emit(name)


def _register(operand: Operand) -> int:
    assert operand.register is not None
    return operand.register


def _fitted(number: int, low: int, high: int) -> int:
    if not low <= number <= high:
        raise PlayoutError(f"{number} does not fit its field, which takes {low} to {high}.")
    return number


def check_name(name: str, pseudo: bool) -> None:
    if name in OPERATIONS or name == "nop" or (pseudo and name in _FORMS):
        return
    if name.endswith((".s", ".d", ".w", "c1", "c0")) or name.startswith("bc1"):
        remedy = " There is no floating point, and no coprocessor."
    elif name in _FORMS:
        remedy = " After a format letter there are no pseudo-instructions."
    elif name[:1].isdigit():
        remedy = " A machine word is 8 hex digits or 32 bits, with no address before it."
    else:
        remedy = did_you_mean(name[:40], NAMES) or " If it is a label, put a colon after it."
    raise PlayoutError(f"{quoted(name)} is not a supported instruction.{remedy}")


_FAMILIES: list[tuple[Callable[[Expansion, str], None], Sequence[str]]] = [
    (Expansion._alias, list(_ALIASES)),
    (Expansion._li, ["li", "la"]),
    (Expansion._arithmetic, [*_IMMEDIATE_FORMS, *_REGISTER_FORMS, "nor", "mul"]),
    (Expansion._shift, ["sll", "srl", "sra", "sllv", "srlv", "srav"]),
    (Expansion._rotate, ["rol", "ror"]),
    (Expansion._abs, ["abs"]),
    (Expansion._multiply_or_divide, ["div", "divu", "rem", "remu", "mulu", "mulo", "mulou"]),
    (Expansion._set, ["seq", "sne", "sge", "sgeu", "sgt", "sgtu", "sle", "sleu"]),
    (Expansion._branch, ["beq", "bne", *(f"b{order}{u}" for order in _ORDERS for u in ("", "u"))]),
    (Expansion._jump, ["j", "jal", "jalr"]),
    (Expansion._access, [n for n, op in OPERATIONS.items() if op.kind in (Kind.LOAD, Kind.STORE)]),
    (Expansion._break, ["break"]),
]
_FORMS = {name: expand for expand, names in _FAMILIES for name in names}
NAMES = dict.fromkeys([*OPERATIONS, *_FORMS]).keys()
