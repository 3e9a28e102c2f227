"""Stim's shot formats `01`, `b8` and `dets`, read and written a block at a time."""

import io
import itertools
import math
import re
from collections.abc import Iterator
from pathlib import PurePath

import numpy as np

from playout.errors import PlayoutError
from playout.problems.toric.lattice import MIN_DISTANCE
from playout.problems.toric.syndromes import other_distance, shot_name
from playout.runs.reading import encoding_of

FORMATS = ("01", "b8", "dets")

_BITS_PER_BLOCK = 2**20
_MIN_DEFECTS = 40
_MAX_LINE = 2**17  # Twice the longest shot, which is every detector of the largest lattice.


def format_of(name: str) -> str | None:
    """The format that a file's extension names, if it does."""
    extension = PurePath(name).suffix[1:].lower()
    return extension if extension in FORMATS else None


class ShotReader:
    """Gives blocks of detector bits, each with the observable bits that came with them.

    `appended` says that shots end in their observables. Text shows that for itself, and sets it
    while it is read. `b8` cannot. With no `format`, text is told by its first line.
    """

    def __init__(
        self,
        file: io.BufferedReader,
        format: str | None,
        detectors: int,
        observables: int,
        appended: bool = False,
    ) -> None:
        self.appended = appended
        self._file, self._format = file, format
        self._detectors, self._observables = detectors, observables
        self._block = max(1, _BITS_PER_BLOCK // detectors)

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for bits in self._binary() if self._format == "b8" else self._text():
            yield bits[:, : self._detectors], bits[:, self._detectors :]

    def _binary(self) -> Iterator[np.ndarray]:
        width = self._detectors + self._observables * self.appended
        size, first = -(-width // 8), 0
        causes = "the distance, the format and --appended-observables"
        while data := self._file.read(self._block * size):
            count, extra = divmod(len(data), size)
            if extra:
                raise PlayoutError(
                    f"{shot_name(first + count)} is cut off: it has {extra} of {size} bytes. "
                    f"If the file is whole, check {causes}."
                )
            packed = np.frombuffer(data, np.uint8).reshape(count, size)
            bits = np.unpackbits(packed, axis=1, bitorder="little")
            if (excess := bits[:, width:].any(axis=1)).any():
                raise PlayoutError(
                    f"{shot_name(first + int(excess.argmax()))} has bits set beyond its {width}. "
                    f"Check {causes}."
                )
            yield bits[:, :width]
            first += count

    def _text(self) -> Iterator[np.ndarray]:
        lines = self._lines()
        opening = next(lines, None)
        if opening is None:
            return
        format = self._format or _text_format(opening[1])
        if format == "01" and len(opening[1].strip()) == self._detectors + self._observables:
            self.appended = True
        parse = self._parse_01 if format == "01" else self._parse_dets
        lines, first = itertools.chain([opening], lines), 0
        # A `dets` line has no length, so the shots of a smaller distance can parse as this one.
        smaller = list(
            range(MIN_DISTANCE, math.isqrt(self._detectors // 2) if format == "dets" else 0)
        )
        fired = np.zeros(self._detectors, np.int64)
        while block := list(self._take(lines)):
            bits = parse(block, first)
            if smaller:
                fired += bits[:, : self._detectors].sum(axis=0, dtype=np.int64)
                smaller = [d for d in smaller if not fired[2 * d * d :].any() and _even(bits, d)]
            yield bits
            first += len(block)
        for d in smaller:  # Only if the defects are too many and too widely spread for chance.
            if fired.sum() >= _MIN_DEFECTS and np.count_nonzero(fired) > d * d:
                raise PlayoutError(
                    f"The shots look like those of distance {d}: each has even parity there, and "
                    f"none fires a detector past D{2 * d * d - 1}. Check the distance; if it is "
                    "right, give the shots in the 01 format."
                )

    def _take(self, lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        """A block's lines, or fewer if they are long, so that no file can fill the memory."""
        room = 8 * _BITS_PER_BLOCK
        for line in itertools.islice(lines, self._block):
            yield line
            if (room := room - len(line[1])) < 0:
                return

    def _lines(self) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, with their numbers."""
        text = io.TextIOWrapper(self._file, encoding_of(self._file.peek(2)), errors="replace")
        try:
            for number, line in enumerate(iter(lambda: text.readline(_MAX_LINE), ""), 1):
                if len(line) == _MAX_LINE:
                    raise PlayoutError(
                        f"Line {number} is over the limit of {_MAX_LINE:,} characters, so it is "
                        "no shot. For a binary file, give --in-format b8."
                    )
                line = line.lstrip("\ufeff")  # Files that were joined have a mark on later lines.
                if line.strip():
                    yield number, line
        finally:
            if not self._file.closed:
                text.detach()  # The caller closes the file.

    def _parse_01(self, block: list[tuple[int, str]], first: int) -> np.ndarray:
        width = self._detectors + self._observables * self.appended
        rows = [line.strip() for _, line in block]
        for index, row in enumerate(rows):
            if len(row) == width and not row.strip("01"):
                continue
            where = _place(first + index, block[index][0])
            if wrong := row.lstrip("01")[:1]:
                raise PlayoutError(
                    f"{where} has {wrong!r} at position {row.index(wrong)}, which is not a bit. "
                    "A line of a 01 file holds only 0 and 1; for other files, give --in-format."
                )
            fits = other_distance(len(row)) or other_distance(len(row) - self._observables)
            cause = fits if first + index == 0 else " The file is cut off or damaged."
            raise PlayoutError(
                f"{where} has {len(row)} bits, not {width}.{cause or ''} Check the file, "
                "the distance and --appended-observables."
            )
        return np.frombuffer("".join(rows).encode(), np.uint8).reshape(-1, width) - ord("0")

    def _parse_dets(self, block: list[tuple[int, str]], first: int) -> np.ndarray:
        names = [f"D{i}" for i in range(self._detectors)]
        names += [f"L{i}" for i in range(self._observables)]
        column_of = {name: column for column, name in enumerate(names)}
        bits = np.zeros((len(block), len(names)), np.uint8)
        for index, (number, line) in enumerate(block):
            head, *words = line.split()
            if not line.endswith("\n"):  # Nothing else tells `shot D1 D2` from `shot D1 D25`.
                problem = "has no line end, so the file may be cut off. If it is whole, add one."
            elif head != "shot":
                problem = (
                    f"starts with {head[:20]!r}. A line of a dets file starts with `shot`; "
                    "for other files, give --in-format."
                )
            elif None in (columns := list(map(column_of.get, words))):
                problem = (
                    f"has {words[columns.index(None)][:20]!r}, but there are {self._detectors} "
                    f"detectors, from D0, and {self._observables} observables, from L0. "
                    "Check the distance."
                )
            elif len(set(columns)) < len(columns):
                problem = f"has {max(words, key=words.count)} twice. Name each once at most."
            else:
                bits[index].put(columns, 1)  # type: ignore[arg-type]
                continue
            raise PlayoutError(f"{_place(first + index, number)} {problem}")
        self.appended |= bool(bits[:, self._detectors :].any())
        return bits


def _even(bits: np.ndarray, distance: int) -> bool:
    """Whether every shot fires an even number of vertices, read at this distance."""
    return not (bits[:, : distance**2].sum(axis=1) % 2).any()


def _place(shot: int, line: int) -> str:
    return f"{shot_name(shot)}, on line {line},"


def _text_format(line: str) -> str:
    if re.match(r"\s*shot\b", line):
        return "dets"
    if re.match(r"\s*[01]{8}", line):
        return "01"
    raise PlayoutError(
        "Cannot tell the format from the file's name or its first line. "
        "Give --in-format 01, b8 or dets."
    )


def encode(bits: np.ndarray, format: str, letter: str) -> bytes:
    """Rows of bits in a format. In `dets`, `letter` stands before each index."""
    if format == "b8":
        return np.packbits(bits, axis=1, bitorder="little").tobytes()
    if format == "01":
        return np.pad(bits + ord("0"), ((0, 0), (0, 1)), constant_values=ord("\n")).tobytes()
    words = [f" {letter}{index}" for index in range(bits.shape[1])]
    rows = ("".join([words[i] for i in row.nonzero()[0].tolist()]) for row in bits)
    return "".join(f"shot{row}\n" for row in rows).encode()
