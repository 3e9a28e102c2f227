"""Source text, its statements of tokens, and the expansion of MARS's macros."""

import re
from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple

from playout.errors import PlayoutError
from playout.problems.pipeline.operation import REGISTERS

MAX_BYTES = 2**20
MAX_STATEMENTS = 100_000
MAX_EXPANDED = 4 * 2**20
"""The most characters once macros and `.eqv` are expanded, counting a space after each token."""
_MAX_DEPTH = 32
_MAX_DEFINITION = 64

# Text from slides and web pages comes with curly quotes, long dashes and invisible characters.
_TO_ASCII = str.maketrans("−–‐‑", "----", "\ufeff\u200b\u00ad")
_TOKEN = re.compile(
    r"""(?P<comment>\#.*|//.*)
      | "(?:\\.|[^"\\])*" | “(?:\\.|[^”\\])*”
      | ['‘’](?:\\[^'’]{1,3}|\\.|[^\\])['’]
      | [\d.]++[eE][-+]\d+ | [\w.$%]+
      | [^\s\ufeff\u200b\x1a]""",
    re.VERBOSE,
)
NAME = re.compile(r"(?!\d)[\w.$]+(?:@\d+)?")
HEX_WORD = re.compile(r"(?:0x)?[0-9a-f]{8}|0x[0-9a-f]{1,7}|[01]{32}", re.IGNORECASE)


class Span(NamedTuple):
    """Where a statement is written: its line in the `Source`, from 1, and its columns."""

    line: int
    start: int
    end: int


class Statement(NamedTuple):
    """A label (`name`, `:`), a directive or an instruction. In a macro, `span` is of the call."""

    span: Span
    tokens: list[str]


class Place(NamedTuple):
    """A line of a file, counted from 1."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}"

    def error(self, cause: object) -> PlayoutError:
        return PlayoutError(f"{self}: {cause}")


class Source(NamedTuple):
    """A program's lines, with those of its included files in place, and where each came from."""

    name: str
    lines: list[str]
    places: list[Place]
    files: list[Path]  # All that were read.

    @classmethod
    def of(cls, text: str, name: str) -> "Source":
        lines = lines_of(text)
        return cls(name, lines, [Place(name, number + 1) for number in range(len(lines))], [])

    def place(self, span: Span) -> Place:
        return self.places[span.line - 1]


def lines_of(text: str) -> list[str]:
    """The lines that an editor would show, each with its own line end."""
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else f"{text[:37]}...")


def statements_of(source: Source, instructions: Container[str]) -> list[Statement]:
    lines = enumerate(zip(source.lines, source.places, strict=True), 1)
    written = (each for number, (line, place) in lines for each in tokenize(line, number, place))
    return _MacroExpander(source, instructions).expand(written)


def tokenize(line: str, number: int, place: Place) -> Iterator[Statement]:
    found: list[re.Match[str]] = []
    for match in _TOKEN.finditer(line.rstrip("\r\n")):
        if match["comment"]:
            break
        if match[0] in '"“':
            raise place.error("The string has no closing quote.")
        if match[0] != ";":
            found.append(match)
        if match[0] == ";" or (match[0] == ":" and len(found) == 2 and _is_name(found[0])):
            yield from _statements(number, found)
            found = []
    yield from _statements(number, found)


def _is_name(match: re.Match[str]) -> bool:
    return bool(NAME.fullmatch(match[0].lstrip("%")))


def _statements(line: int, found: list[re.Match[str]]) -> Iterator[Statement]:
    words = [match for match in found if match[0] != ","]
    if all(HEX_WORD.fullmatch(match[0]) for match in words):
        yield from (Statement(Span(line, *match.span()), [match[0]]) for match in words)
        return
    tokens = [match[0] if len(match[0]) > 1 else match[0].translate(_TO_ASCII) for match in found]
    # Where commas are left out, `1 -2`, `R1 +2` and `R1 (R2)` are two operands each, whereas
    # `1 - 2` and `1-2` are one. Data may leave out some commas and not others.
    commas = "," in tokens and tokens[0][:1].isalpha()
    bare = not commas and not any(token.startswith("$") for token in tokens)
    for index in reversed(range(1, len(found) - 1)):
        before, this, after = found[index - 1 : index + 2]
        spaced, register = before.end() < this.start(), before[0].lower() in REGISTERS
        sign = spaced and this.end() == after.start() and tokens[index]
        if sign == "-" and (register or not commas):
            tokens[index] = " -"
        elif bare and register and (sign == "+" or (spaced and this[0] == "(" and index == 2)):
            tokens.insert(index, ",")
    yield Statement(Span(line, found[0].start(), found[-1].end()), list(filter(None, tokens)))


class _MacroExpander:
    """`.eqv` replaces a name by tokens, and `.macro` a statement by statements."""

    def __init__(self, source: Source, instructions: Container[str]) -> None:
        self._source, self._instructions = source, instructions
        self._equivalents: dict[str, list[str]] = {}
        self._macros: dict[str, dict[int, tuple[list[str], list[Statement]]]] = {}
        self._seen = self._characters = 0
        self._done: list[Statement] = []

    def expand(self, statements: Iterator[Statement]) -> list[Statement]:
        for span, tokens in statements:
            body = []
            if defining := tokens[0].lower() == ".macro":
                for statement in statements:
                    if statement.tokens[0].lower() in (".end_macro", ".endm"):
                        break
                    body.append(statement)
                else:
                    raise self._source.place(span).error("This .macro has no .end_macro.")
            try:
                if not defining:
                    self._add(span, tokens, 0)
                elif len(tokens) < 2:
                    raise PlayoutError("The macro has no name.")
                else:
                    parameters = [argument[0] for argument in _arguments(tokens[2:])]
                    forms = self._macros.setdefault(tokens[1].lower(), {})
                    forms[len(parameters)] = parameters, body
                    self._add(span, [".set"], 0)  # So that no call is scheduled above it.
            except PlayoutError as error:
                raise self._source.place(span).error(error) from None
        return self._done

    def _add(self, span: Span, tokens: list[str], depth: int) -> None:
        self._seen += 1
        if self._seen > MAX_STATEMENTS:
            raise PlayoutError(f"The program has over {MAX_STATEMENTS:,} statements, the limit.")
        if tokens[0].lower() == ".eqv":
            meaning = self._replaced(tokens[2 + (tokens[2:3] == [","]) :], self._equivalents)
            if not 0 < len(meaning) <= _MAX_DEFINITION:
                raise PlayoutError("Write .eqv NAME VALUE, with a short value.")
            self._equivalents[tokens[1]] = meaning
            self._done.append(Statement(span, [".eqv"]))
            return
        tokens = self._replaced(tokens, self._equivalents)
        name = tokens[0].lower()
        forms = {} if tokens[1:2] in ([":"], ["="]) else self._macros.get(name, {})
        arguments = _arguments(tokens[1:]) if forms else []
        if (macro := forms.get(len(arguments))) is None:
            if forms and name not in self._instructions:
                raise PlayoutError(
                    f"The macro {quoted(tokens[0])} has no form with {len(arguments)} arguments. "
                    "Each register, number, label or string counts as one."
                )
            self._done.append(Statement(span, tokens))
            return
        if depth == _MAX_DEPTH:
            raise PlayoutError(f"Macros nest more than {_MAX_DEPTH} deep. Does one call itself?")
        parameters, body = macro
        own = {t[0]: [f"{t[0]}@{self._seen}"] for _, t in body if t[1:] == [":"]}
        own |= zip(parameters, arguments, strict=True)
        for _, inner in body:
            self._add(span, self._replaced(inner, own, final=False), depth + 1)

    def _replaced(
        self, tokens: list[str], meanings: dict[str, list[str]], final: bool = True
    ) -> list[str]:
        """Stops as soon as the limit is passed. Only a statement's `final` text is counted."""
        replaced: list[str] = []
        characters = self._characters
        unchanged = meanings.keys().isdisjoint(tokens)
        for meaning in [tokens] if unchanged else (meanings.get(each) or [each] for each in tokens):
            replaced += meaning
            characters += len(meaning) + sum(map(len, meaning))
            if characters > MAX_EXPANDED:
                raise PlayoutError(
                    "Macros and .eqv names expand the program to over 4 MiB, the limit. "
                    "Use a loop or a subroutine in their place."
                )
        if final:
            self._characters = characters
        return replaced


def _arguments(tokens: list[str]) -> list[list[str]]:
    """As in MARS, each argument of a macro is one token, which may have a sign."""
    arguments: list[list[str]] = []
    for token in tokens:
        if arguments and arguments[-1] in (["-"], [" -"]):
            arguments[-1].append(token)
        elif token not in ("(", ")", ","):
            arguments.append([token])
    return arguments
