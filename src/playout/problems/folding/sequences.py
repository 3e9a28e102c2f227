"""A sequence as people write it: HP letters, the papers' shorthand, or amino acids."""

import re
import unicodedata
from typing import NamedTuple

from playout.errors import PlayoutError

MAX_RESIDUES = 5000
MAX_CHARACTERS = 200_000

CLASSES = "hHPNX"
_MEMBERS = {"h": "AV", "H": "GILMFPW", "P": "RHK", "N": "DE", "X": "CNQSTY"}
_HHPNX = {acid: kind for kind, acids in _MEMBERS.items() for acid in acids}
_HP = {acid: "H" if kind in "hH" else "P" for acid, kind in _HHPNX.items()}

_SUBSCRIPTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789" * 2)
_TOKEN = re.compile(r"[_^]\{[0-9]+\}|[_^]?[0-9]+(?:\s+[0-9]+)*|\S")
_CLOSING = {"(": ")", "[": "]", "{": "}"}


class Record(NamedTuple):
    """A named sequence, in capitals and written out. `amino` says how its letters are read."""

    name: str
    sequence: str
    amino: bool


def parse_sequence(text: str, amino: bool = False, name: str = "sequence") -> Record:
    """Only H and P are the HP model's letters, unless `amino`. Others make it amino acids."""
    if not isinstance(text, str):
        raise PlayoutError(f"A sequence is text, such as 'HPPH', not {type(text).__name__}.")
    if len(text) > MAX_CHARACTERS:
        raise _too_long()
    letters = _expand(_visible(text).rstrip().removesuffix("*"))
    if not letters:
        raise PlayoutError("The sequence is empty. Give letters such as HPPH or (HP)2PH2.")
    return Record(name, letters, amino or not set(letters) <= {"H", "P"})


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


def _expand(text: str) -> str:
    letters: list[str] = []
    groups: list[tuple[str, int, int]] = []  # The bracket, its place, and its first residue.
    unit: int | None = None  # The first residue of what a count would repeat.
    acids = not set(text.upper()).isdisjoint(_HHPNX.keys() - {"H", "P"})
    for match in _TOKEN.finditer(text):
        token, place = match[0], match.start() + 1
        if token.isascii() and token.upper() in _HHPNX:
            unit = len(letters)
            letters.append(token.upper())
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
    remedy = {
        "*": "A * may only close the sequence.",
        "-": "Remove the gaps of an alignment.",
    }.get(letter, f"Use H and P, or the amino acids {''.join(sorted(_HHPNX))}.")
    return PlayoutError(f"Unknown letter {letter!r} at {where}. {remedy}")


def _too_long() -> PlayoutError:
    return PlayoutError(
        f"The sequence is over the limit of {MAX_RESIDUES:,} residues once written out, or of "
        f"{MAX_CHARACTERS:,} characters as typed. Fold a shorter piece."
    )
