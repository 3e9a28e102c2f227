"""Reading a program's files, with the text of each `.include` put in its place."""

import os
from pathlib import Path

from playout.errors import PlayoutError
from playout.problems.pipeline.source import MAX_BYTES, Place, Source, lines_of, quoted, tokenize
from playout.runs.reading import encoding_of, read_whole

MAX_INCLUDES = 1000
_MAX_DEPTH = 32


def read_source(path: str | os.PathLike[str]) -> Source:
    return _Reader(os.fspath(path)).source


def _read_text(path: str | Path) -> str:
    data = read_whole(path, MAX_BYTES, "program")
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    if "\0" in text:
        raise PlayoutError(f"{path} is not text. Give assembly or hex words, saved as UTF-8.")
    return text


class _Reader:
    def __init__(self, name: str) -> None:
        text, path = _read_text(name), Path(os.path.realpath(Path(name).expanduser()))
        self.source = Source(name, [], [], [path])
        self._folder, self._size = path.parent, len(text)
        self._add(name, text, [path])

    def _add(self, name: str, text: str, open_files: list[Path]) -> None:
        """`open_files` leads from the main file to this one."""
        for number, line in enumerate(lines_of(text), 1):
            place, done = Place(name, number), 0
            found = tokenize(line, number, place) if ".include" in line.lower() else ()
            for span, tokens in found:
                if tokens[0].lower() == ".include":
                    self._append(line[done : span.start].rstrip(" \t;"), place)
                    self._include(tokens[1:], place, open_files)
                    done = span.end
            self._append(line[done:].lstrip(" \t;\r\n") if done else line, place)

    def _append(self, line: str, place: Place) -> None:
        lines = self.source.lines
        if line:
            # An unended line must not join the next, nor a CR the LF of an empty line.
            if lines and (lines[-1][-1] not in "\r\n" or lines[-1][-1] + line[0] == "\r\n"):
                lines[-1] += "\n"
            lines.append(line)
            self.source.places.append(place)

    def _include(self, tokens: list[str], place: Place, open_files: list[Path]) -> None:
        if len(tokens) != 1 or tokens[0][0] not in '"“':
            raise place.error('Write .include "FILE", with the name in double quotes.')
        written = tokens[0][1:-1]
        # Links are followed first, so that none leads out of the folder.
        path = Path(os.path.realpath(open_files[-1].parent / written.replace("\\", "/")))
        if not path.is_relative_to(self._folder):
            raise place.error(
                f"{quoted(written)} is outside the program's folder, and .include reads only "
                "files under it. Copy the file there, and include the copy."
            )
        if path in open_files:
            raise place.error(f"{quoted(written)} includes itself. Remove this .include.")
        if not os.path.isfile(path):  # noqa: PTH113 (never raises)
            raise place.error(
                f"There is no file {quoted(written)} to include. "
                "Give its path from the folder of the file that includes it."
            )
        if len(self.source.files) > MAX_INCLUDES or len(open_files) > _MAX_DEPTH:
            raise place.error(
                f"The limit for .include is {MAX_INCLUDES:,} uses, nested {_MAX_DEPTH} deep."
            )
        try:
            text = _read_text(path)
        except PlayoutError as error:
            raise place.error(error) from None
        self._size += len(text)
        if self._size > MAX_BYTES:
            raise place.error("With its included files, the program is over the limit of 1 MiB.")
        self.source.files.append(path)
        name = Path(self.source.name).parent / path.relative_to(self._folder)
        self._add(str(name), text, [*open_files, path])
