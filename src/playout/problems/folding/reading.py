"""Sequences from an argument or a file: FASTA, or one sequence a line."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from playout.errors import PlayoutError
from playout.problems.folding.sequences import (
    Record,
    parse_record,
    parse_sequence,
    warn_of_substitutions,
)
from playout.runs.reading import encoding_of, read_whole

MAX_BYTES = 2**21
MAX_RECORDS = 1000
_MAX_NAME = 200
_MAX_PATH = 4096

Source = str | os.PathLike[str]


def read_records(source: Source, amino: bool = False) -> list[Record]:
    """The records of a file if `source` names one, and otherwise those of the text itself."""
    if not isinstance(source, str | os.PathLike):
        raise PlayoutError(f"Give a sequence or a file's name, not {type(source).__name__}.")
    if isinstance(source, str) and not _names_a_file(source):
        if source.lstrip("\N{BOM} \r\n").startswith(">"):
            return parse_records(source, amino)
        return [parse_sequence(source, amino)]
    data = read_whole(source, MAX_BYTES, "sequence file")
    try:
        return parse_records(data.decode(encoding_of(data), "replace"), amino)
    except PlayoutError as error:
        raise PlayoutError(f"In {source}: {error}") from None


def parse_records(text: str, amino: bool = False) -> list[Record]:
    """Blank lines are skipped, and so are comments, which start with # or ;."""
    records: list[Record] = []
    bodies = []
    for where, name, body in _entries(text):
        bodies.append(body)
        if len(records) == MAX_RECORDS:
            raise PlayoutError(f"There are over {MAX_RECORDS:,} sequences, the limit. Split them.")
        try:
            records.append(parse_record(body, amino, name or f"sequence {len(records) + 1}"))
        except PlayoutError as error:
            raise PlayoutError(f"{where}: {error}") from None
    if not records:
        raise PlayoutError("There is no sequence. Give FASTA, or one sequence a line.")
    warn_of_substitutions(bodies)
    return records


def _entries(text: str) -> Iterator[tuple[str, str, str]]:
    """Where each record is, its name if it has one, and its sequence as typed."""
    rows = re.split(r"\r\n?|\n", text.removesuffix("\x1a"))
    cleaned = (row.replace("\N{BOM}", "").strip() for row in rows)  # Joined files have several.
    lines = [(n, line) for n, line in enumerate(cleaned, 1) if line and line[0] not in "#;"]
    headers = [k for k, (_, line) in enumerate(lines) if line.startswith(">")]
    if not headers:
        yield from ((f"line {number}", "", line) for number, line in lines)
        return
    if headers[0]:
        raise PlayoutError(
            f"line {lines[0][0]} comes before the first FASTA header. Give it a >name line of its "
            "own, or start it with # to make it a comment."
        )
    for start, stop in zip(headers, [*headers[1:], len(lines)], strict=True):
        number, header = lines[start]
        name = _printable(header[1:])
        body = " ".join(line for _, line in lines[start + 1 : stop])
        yield f"record {name!r} at line {number}", name, body


def _printable(header: str) -> str:
    """A name that is safe to show in a terminal and to put in a picture."""
    return " ".join("".join(c if c.isprintable() else " " for c in header[:_MAX_NAME]).split())


def _names_a_file(text: str) -> bool:
    """A word with a slash or an extension is a file's name, even if there is no such file."""
    if len(text) > _MAX_PATH:
        return False
    try:
        if Path(text).expanduser().is_file():
            return True
    except (OSError, ValueError, RuntimeError):  # Too long for a name, for instance.
        return False
    pathlike = re.search(r"[/\\]|\.\w*[a-z]\w*$|\.[A-Z]*(?:FA|TXT|SEQ)[A-Z]*$", text)
    return bool(pathlike) and not set(text) & {"\n", ">", "\0"}
