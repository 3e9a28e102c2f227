"""A sequence as people write it: HP letters, the papers' shorthand, or amino acids."""

import re
import unicodedata
from collections.abc import Collection
from typing import NamedTuple

from playout.errors import PlayoutError, warn

MAX_RESIDUES = 5000
MAX_CHARACTERS = 200_000

CLASSES = "hHPNX"
_MEMBERS = {"h": "AV", "H": "GILMFPW", "P": "RHK", "N": "DE", "X": "CNQSTY"}
_HHPNX = {acid: kind for kind, acids in _MEMBERS.items() for acid in acids}
_STANDARD = "".join(sorted(_HHPNX))
# The rest of IUPAC's letters: the amino acid whose class each takes, and what a warning says.
_RARE = {
    "U": ("C", "U (selenocysteine) is as C"),
    "O": ("K", "O (pyrrolysine) is as K"),
    "J": ("L", "J (I or L) is hydrophobic"),
    "B": ("N", "B (D or N) is neutral and polar"),
    "Z": ("Q", "Z (E or Q) is neutral and polar"),
    "X": ("S", "X (unknown) is neutral and polar"),
}
_GAPS = ("-", ".")
_HHPNX |= {letter: _HHPNX[like] for letter, (like, _) in _RARE.items()}
_HP = {acid: "H" if kind in "hH" else "P" for acid, kind in _HHPNX.items()}

_SUBSCRIPTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789" * 2)
_TOKEN = re.compile(r"[_^]\{[0-9]+\}|[_^]?[0-9]+(?:\s+[0-9]+)*|\S")
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_MIN_BASES = 20  # A shorter run of A, C, G and T may well be a peptide.

THREE_LETTER_CODES = dict(
    zip(
        "ACDEFGHIKLMNPQRSTVWYUOJBZX",
        "ALA CYS ASP GLU PHE GLY HIS ILE LYS LEU MET ASN PRO GLN ARG SER THR VAL TRP TYR "  # noqa: SIM905
        "SEC PYL XLE ASX GLX UNK".split(),
        strict=True,
    )
)


class Record(NamedTuple):
    """A named sequence, in capitals and written out. `amino` says how its letters are read."""

    name: str
    sequence: str
    amino: bool


def parse_sequence(text: str, amino: bool = False) -> Record:
    """Only H and P are the HP model's letters, unless `amino`. Others make it amino acids."""
    record = parse_record(text, amino, "sequence")
    warn_of_substitutions([text])
    return record


def warn_of_substitutions(texts: Collection[str]) -> None:
    """One warning for all these sequences, as typed, if any has rare letters or gaps."""
    used = {character.upper() for character in set().union(*texts)}
    notes = [note for letter, (_, note) in _RARE.items() if letter in used]
    notes += ["gaps are dropped"] * (not used.isdisjoint(_GAPS))
    if notes:
        warn(f"The input has more than the 20 standard amino acids: {'; '.join(notes)}.")


def parse_record(text: str, amino: bool, name: str) -> Record:
    """As `parse_sequence`, with no warning."""
    if not isinstance(text, str):
        raise PlayoutError(f"A sequence is text, such as 'HPPH', not {type(text).__name__}.")
    if len(text) > MAX_CHARACTERS:
        raise _too_long()
    text = _visible(text).rstrip()
    letters = _expand(re.sub(r"\*(?=[-. ]*+$)", "", text), amino)
    if not letters:
        raise PlayoutError("The sequence is empty. Give letters such as HPPH or (HP)2PH2.")
    if not amino:
        _check_protein(text, letters)
    return Record(name, letters, amino or not set(letters) <= {"H", "P"})


def _check_protein(text: str, letters: str) -> None:
    """Refuse what is valid as one-letter amino acids, but was most likely meant otherwise."""
    bases = {base: letters.count(base) for base in "ACGTU"}
    mostly_bases = sum(bases.values()) + letters.count("N") >= 0.9 * len(letters)
    if len(letters) >= _MIN_BASES and mostly_bases and sum(map(bool, bases.values())) >= 3:
        raise PlayoutError(
            f"The sequence looks like {'RNA' if bases['U'] > bases['T'] else 'DNA'}, not a "
            "protein. Translate it first, or give --amino if its letters are amino acids."
        )
    words = re.findall(r"[A-Z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).upper())
    if len(words) > 1 and set(words) <= set(THREE_LETTER_CODES.values()):
        raise PlayoutError(
            "The sequence looks like three-letter codes. Write one letter for each amino acid, "
            "or give --amino if it has that already."
        )


def classes_of(record: Record, energy: str) -> str:
    """Each residue's letter of `CLASSES`."""
    if not record.amino:
        return record.sequence
    return record.sequence.translate(str.maketrans(_HP if energy == "hp" else _HHPNX))


def describe_sequence(record: Record, energy: str) -> str:
    """How the sequence was read, in words."""
    classes = classes_of(record, energy)
    counts = ", ".join(f"{classes.count(kind):,} {kind}" for kind in CLASSES if kind in classes)
    letters = "amino acids" if record.amino else "HP letters"
    size = f"{len(classes):,} residue{'s' * (len(classes) > 1)}"
    model = "HP" if energy == "hp" else "hHPNX"
    return f"{size} read as {letters} ({counts}), with the {model} energy"


def _visible(text: str) -> str:
    """The text with a space for each mark that shows as nothing, such as a BOM."""
    if text.isascii():
        return text
    marks = {ord(mark): " " for mark in set(text) if unicodedata.category(mark) == "Cf"}
    return text.translate(_SUBSCRIPTS | marks)


def _expand(text: str, amino: bool) -> str:
    letters: list[str] = []
    groups: list[tuple[str, int, int]] = []  # The bracket, its place, and its first residue.
    unit: int | None = None  # The first residue of what a count would repeat.
    acids = not set(text.upper()).isdisjoint(set(_STANDARD) - {"H", "P"})
    known = _HHPNX.keys() if acids or amino else {"H", "P"}  # In HPZH, the Z is a slip.
    for match in _TOKEN.finditer(text):
        token, place = match[0], match.start() + 1
        if token.isascii() and token.upper() in known:
            unit = len(letters)
            letters.append(token.upper())
        elif token in _GAPS:
            unit = None
        elif token in _CLOSING:
            groups.append((token, place, len(letters)))
            unit = None
        elif token in _CLOSING.values():
            if not groups or _CLOSING[groups[-1][0]] != token:
                raise PlayoutError(f"The {token!r} at position {place} closes nothing. Remove it.")
            unit = groups.pop()[2]
        elif (digits := "".join(token.strip("_^{}").split())).isascii() and digits.isdigit():
            # Among amino acids, a number that stands apart is a database's count of residues.
            apart = acids and text[match.start() - 1].isspace()
            if unit is None or apart or not digits.strip("0"):
                raise PlayoutError(
                    f"The number {digits[:12]} at position {place} is not a count. A count is at "
                    "least 1 and comes right after a letter or a bracket, as in (HP)2PH2."
                )
            count = int(digits.lstrip("0")[:9])
            if unit + (len(letters) - unit) * count > MAX_RESIDUES:
                raise _too_long()
            letters[unit:] *= count
            unit = None
        else:
            raise _unknown(token, place, len(letters) + 1)
        if len(letters) > MAX_RESIDUES:
            raise _too_long()
    if groups:
        bracket, place, _ = groups[-1]
        raise PlayoutError(f"The {bracket!r} at position {place} is never closed. Close it.")
    return "".join(letters)


def _unknown(letter: str, place: int, residue: int) -> PlayoutError:
    where = f"position {residue}" + (f" (character {place} as typed)" if place != residue else "")
    remedy = f"Use H and P, or the amino acids {_STANDARD}."
    if letter == "*":
        remedy = "A * may only close the sequence."
    elif letter.upper() in _RARE:
        remedy = "Use H and P, or give --amino if these are amino acids."
    return PlayoutError(f"Unknown letter {letter!r} at {where}. {remedy}")


def _too_long() -> PlayoutError:
    return PlayoutError(
        f"The sequence is over the limit of {MAX_RESIDUES:,} residues once written out, or of "
        f"{MAX_CHARACTERS:,} characters as typed. Fold a shorter piece."
    )
