"""From one written instruction, pseudo or not and in either dialect, to machine instructions.

How many there are depends on whether an operand has a label, and never on the label's address.
So the assembler can count them before it knows the addresses.
"""

from collections.abc import Callable, Sequence

from playout.errors import PlayoutError, did_you_mean
from playout.problems.pipeline.emitter import FORM_LETTERS, Emitter, odd_double_error, register_of
from playout.problems.pipeline.integer import checked_division
from playout.problems.pipeline.isa import OPERATIONS
from playout.problems.pipeline.operands import Operand, Value
from playout.problems.pipeline.operation import AT, MASK, RA, signed
from playout.problems.pipeline.source import quoted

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
_FLOAT_ACCESSES = {"l.s": "lwc1", "l.d": "ldc1", "s.s": "swc1", "s.d": "sdc1"}


class Expansion(Emitter):
    """Each method expands a family of statements, which `_FAMILIES` lists."""

    def standard(self, name: str, operands: Sequence[Operand]) -> None:
        """The syntax of SPIM and MARS."""
        self._name, self._operands = name, operands
        if name in _FORMS:
            _FORMS[name](self, name)
        else:
            self._emit(name, *self._numbers(OPERATIONS[name].syntax.translate(FORM_LETTERS)))

    def _three(self, last: str = "x") -> tuple[int, int, Operand]:
        """`add $t0, 1` is short for `add $t0, $t0, 1`."""
        short = len(self._operands) == 2 and self._operands[1].register is None
        operands = self._match("rn" if short else f"rr{last}")
        return register_of(operands[0]), register_of(operands[-2]), operands[-1]

    def _alias(self, name: str) -> None:
        form, real, *places = _ALIASES[name]
        values = self._numbers(str(form))
        self._emit(str(real), *(values[int(p)] if isinstance(p, str) else p for p in places))

    def _li(self, name: str) -> None:
        register, operand = self._match("rn" if name == "li" else "rm")
        if operand.base is None:
            self._load(register_of(register), operand)
        else:
            self._compute("addu", register_of(register), operand.base, operand._replace(base=None))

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
        if real == "div":
            operation, fields = self.instructions.pop()
            self.instructions.append((checked_division(operation), fields))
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
        s, t = register_of(first), 0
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
            self._emit("jalr", *[RA, *map(register_of, self._match("r", "rr"))][-2:])

    def _access(self, name: str) -> None:
        name = _FLOAT_ACCESSES.get(name, name)
        register, operand = self._match(OPERATIONS[name].syntax.translate(FORM_LETTERS))
        self._access_at(name, register_of(register), operand)

    def _access_at(self, name: str, register: int, operand: Operand, further: int = 0) -> None:
        offset, base = self._number(operand) + further, operand.base or 0
        if self._has_label(operand) or not -0x8000 <= offset <= 0x7FFF:
            self._emit("lui", self._temporary(), (offset + 0x8000 & MASK) >> 16)
            if base:
                self._emit("addu", AT, AT, base)
            offset, base = signed(offset << 16) >> 16, AT
        self._emit(name, register, offset, base)

    def _double_word(self, name: str) -> None:
        """`ld` and `sd` move a register and the next one."""
        first, operand = self._match("rm")
        register = register_of(first)
        if register == RA or (register == 0 and self._has_label(operand)):
            raise PlayoutError(f"{name} also uses the register after {first.text}. Choose another.")
        # A register that the address needs is loaded last.
        for half in (1, 0) if name == "ld" and register in (operand.base, AT) else (0, 1):
            self._access_at(f"{name[0]}w", register + half, operand, 4 * half)

    def _unaligned(self, name: str) -> None:
        first, operand = self._match("rm")
        register = register_of(first)
        if register and register == operand.base and name != "usw":
            raise PlayoutError(f"{name} changes {first.text} midway. Use another as the base.")
        if name[2] == "w":
            self._access_at(f"{name[1:]}l", register, operand, 3)
            self._access_at(f"{name[1:]}r", register, operand)
        elif name == "ush":
            for further, turn in enumerate((8, 24)):  # The two rotations restore the register.
                self._access_at("sb", register, operand, further)
                self._emit("sll", self._temporary(), register, 32 - turn)
                self._emit("srl", register, register, turn)
                self._emit("or", register, register, AT)
        else:
            self._access_at(f"lb{name[3:]}", register, operand, 1)
            self._access_at("lbu", self._temporary(), operand)
            self._emit("sll", register, register, 8)
            self._emit("or", register, register, AT)

    def _load_real(self, name: str) -> None:
        register, operand = self._match("fy")
        first = self._float_pair(register_of(register)) if name == "li.d" else register_of(register)
        for half, word in enumerate(operand.words(name[-1])):
            self._emit("mtc1", self._in_register(Operand("", value=Value(word))), first + half)

    def _move_pair(self, name: str) -> None:
        t, first = self._numbers("rf")
        if t == RA:
            raise PlayoutError(f"{name} also uses the register after $ra. Choose another.")
        for half in (0, 1):
            self._emit(name[:4], t + half, self._float_pair(first) + half)

    @staticmethod
    def _float_pair(first: int) -> int:
        if first % 2:
            raise odd_double_error(first)
        return first

    def _with_flag(self, name: str) -> None:
        """The condition flag may be left out, for flag 0."""
        syntax = OPERATIONS[name].syntax
        at, whole = max(syntax.find("c"), syntax.find("k")), syntax.translate(FORM_LETTERS)
        if len(self._match(short := whole[:at] + whole[at + 1 :], whole)) == len(whole):
            return self._emit(name, *self._numbers(whole))
        values = self._numbers(short)
        self._emit(name, *values[:at], 0, *values[at:])

    def _break(self, name: str) -> None:
        self._match("", "n")
        self._emit(name)


def check_name(name: str, pseudo: bool) -> None:
    if name in OPERATIONS or name == "nop" or (pseudo and name in _FORMS):
        return
    if name in ("mfc0", "mtc0", "eret", "cfc1", "ctc1"):
        remedy = " There is no kernel, and there are no control registers."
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
    (Expansion._access, [*(name for name, op in OPERATIONS.items() if op.size), *_FLOAT_ACCESSES]),
    (Expansion._double_word, ["ld", "sd"]),
    (Expansion._unaligned, ["ulw", "usw", "ulh", "ulhu", "ush"]),
    (Expansion._load_real, ["li.s", "li.d"]),
    (Expansion._move_pair, ["mfc1.d", "mtc1.d"]),
    (Expansion._with_flag, [name for name, op in OPERATIONS.items() if {*op.syntax} & {"c", "k"}]),
    (Expansion._break, ["break"]),
]
_FORMS = {name: expand for expand, names in _FAMILIES for name in names}
NAMES = dict.fromkeys([*OPERATIONS, *_FORMS]).keys()
