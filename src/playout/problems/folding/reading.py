"""Sequences from an argument or a file: FASTA, or one sequence a line."""

import itertools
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
    entries = list(itertools.islice(_entries(text), MAX_RECORDS + 1))
    if len(entries) > MAX_RECORDS:
        raise PlayoutError(f"There are over {MAX_RECORDS:,} sequences, the limit. Split them.")
    for where, name, lines in entries:
        try:
            record = parse_record(" ".join(lines), amino, name or f"sequence {len(records) + 1}")
            for line in lines:
                _check_columns(line, record.amino and not amino)
            records.append(record)
        except PlayoutError as error:
            raise PlayoutError(f"{where}: {error}") from None
    if not records:
        raise PlayoutError("There is no sequence. Give FASTA, or one sequence a line.")
    warn_of_substitutions([line for _, _, lines in entries for line in lines])
    return records


def _check_columns(line: str, maybe_words: bool) -> None:
    """Refuse a name, a remark or a number beside a sequence, which would be read as part of it."""
    if re.fullmatch(r"[HPhp]{4,}\s+[0-9]+", line):
        raise PlayoutError(
            "A number stands apart from the sequence. Remove it, or if it is a count, write it "
            "right after its letter."
        )
    # Databases space amino acids in blocks of one size, with a shorter one at the end.
    *blocks, last = [len(word) for word in line.rstrip("*").split()] or [0]
    if maybe_words and blocks and (len(set(blocks)) > 1 or last > blocks[0]):
        raise PlayoutError(
            f"{_printable(line)[:40]!r} seems to have a name or a remark in it. Put that on a "
            ">name line above the sequence, or give --amino if all of it is amino acids."
        )


def _entries(text: str) -> Iterator[tuple[str, str, list[str]]]:
    """Where each record is, its name if it has one, and the lines of its sequence."""
    rows = re.split(r"\r\n?|\n", text.removesuffix("\x1a"))
    cleaned = (row.replace("\N{BOM}", "").strip() for row in rows)  # Joined files have several.
    lines = [(n, line) for n, line in enumerate(cleaned, 1) if line and line[0] not in "#;"]
    headers = [k for k, (_, line) in enumerate(lines) if line.startswith(">")]
    if not headers:
        heading = bool(lines) and lines[0][1].lower() in ("sequence", "sequences")
        yield from ((f"line {number}", "", [line]) for number, line in lines[heading:])
        return
    if headers[0]:
        raise PlayoutError(
            f"line {lines[0][0]} comes before the first FASTA header. Give it a >name line of its "
            "own, or start it with # to make it a comment."
        )
    for start, stop in zip(headers, [*headers[1:], len(lines)], strict=True):
        number, header = lines[start]
        name = _printable(header[1:])
        if name.startswith(("P1;", "F1;")):
            raise PlayoutError(
                f"line {number} starts a PIR record, whose next line is a description. To make it "
                f"FASTA, remove that description and the {name[:3]!r}."
            )
        body = [line for _, line in lines[start + 1 : stop]]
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
