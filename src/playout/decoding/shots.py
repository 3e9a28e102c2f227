"""Stim's shot formats `01`, `b8` and `dets`, read and written a block at a time."""

import collections
import contextlib
import io
import itertools
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from playout.errors import PlayoutError
from playout.runs.reading import encoding_of

FORMATS = ("01", "b8", "dets")

_BITS_PER_BLOCK = 2**20
_MAX_BLOCK = 2**17  # Shots.
_MIN_LINE_LIMIT = 2**17
_MIN_EVIDENCE = 30  # Set bits that chance would put where observables leave none.


def format_of(name: str) -> str | None:
    """The format that a file's extension names, if it does."""
    extension = PurePath(name).suffix[1:].lower()
    return extension if extension in FORMATS else None


def shot_name(index: int) -> str:
    return f"Shot {index} (counting from 0)"


def open_shots(name: str) -> contextlib.AbstractContextManager[io.BufferedReader]:
    """A file, or standard input for `-`."""
    if name == "-":
        return contextlib.nullcontext(cast(io.BufferedReader, sys.stdin.buffer))
    try:
        return Path(name).expanduser().open("rb")
    except OSError as error:
        raise PlayoutError(f"Cannot read {name}: {error.strerror}.") from None


def share_read(file: io.BufferedReader) -> float:
    """How much of a file has been read. For a pipe, 0."""
    size = os.fstat(file.fileno()).st_size if file.seekable() else 0
    return file.tell() / size if size else 0.0


def as_rows(
    shots: ArrayLike, width: int, taker: str, advice: Callable[[int], str] = lambda width: ""
) -> np.ndarray:
    """The input as an array `[shots, width]`, without a copy if it is one already."""
    wanted = f"{taker} of shape (shots, {width})"
    try:
        array = np.asarray(shots)
    except ValueError:
        raise PlayoutError(f"{wanted}, and these rows are of different lengths.") from None
    if array.shape == (0,):
        return np.zeros((0, width), np.uint8)
    if array.ndim != 2 or array.shape[1] != width:
        remedy = ""
        if array.shape == (width,):
            remedy = " For one shot, pass syndrome[None]."
        elif array.ndim == 2 and array.shape[1] == -(-width // 8):
            remedy = " If they are packed eight to a byte, unpack them first."
        elif array.ndim == 2:
            remedy = advice(array.shape[1])
        raise PlayoutError(f"{wanted}, not {array.shape}.{remedy}")
    if array.dtype.kind not in "biuf":
        raise PlayoutError(f"Syndromes must be bits, 0 or 1, not values of type {array.dtype}.")
    return array


def check_bits(shots: np.ndarray, first: int = 0) -> np.ndarray:
    """The shots as uint8, if each has only bits. They are numbered from `first`."""
    if shots.dtype != bool and (invalid := (shots != 0) & (shots != 1)).any():
        shot, bit = np.argwhere(invalid)[0]
        raise PlayoutError(
            f"{shot_name(first + shot)} has {shots[shot, bit]} at position {bit}, "
            "which is not a bit. Give only 0 and 1."
        )
    return np.ascontiguousarray(shots, np.uint8)


class ShotReader:
    """Gives blocks of detector bits, each with the observable bits that came with them.

    `appended` says that shots end in their observables. Text shows that for itself, and sets it
    while it is read. `b8` cannot. With no `format`, text is told by its first line.
    """

    basis = "the model"  # What gives the shots' width, for messages.

    def __init__(
        self,
        file: io.BufferedReader,
        format: str | None,
        detectors: int,
        observables: int,
        appended: bool = False,
        block_bits: int = _BITS_PER_BLOCK,
    ) -> None:
        self._file, self.format, self.appended = file, format, appended
        self._detectors, self._observables = detectors, observables
        self._block = max(1, min(block_bits // max(detectors, 1), _MAX_BLOCK))
        self._room = 8 * block_bits  # Characters in a block.
        self._max_line = max(_MIN_LINE_LIMIT, 16 * (detectors + observables))

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for bits in self._binary() if self.format == "b8" else self._text():
            yield bits[:, : self._detectors], bits[:, self._detectors :]

    def _binary(self) -> Iterator[np.ndarray]:
        width = self._detectors + self._observables * self.appended
        size, first = -(-width // 8), 0
        causes = f"{self.basis}, the format and --appended-observables"
        while data := self._file.read(self._block * size):
            if not first and not self.appended:
                self._refuse_hidden_observables(np.frombuffer(data, np.uint8), size)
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

    def _refuse_hidden_observables(self, data: np.ndarray, size: int) -> None:
        """Shots with appended observables can be read as more shots without, wrongly aligned.

        Their spare bits give them away, by being clear in one byte of every `size + 1`.
        """
        more, used = divmod(self._detectors + self._observables, 8)
        if more == size and used:
            spare = data >> used != 0
            if not spare[size :: size + 1].any() and spare.sum() > _MIN_EVIDENCE * size:
                raise PlayoutError(
                    f"The shots seem to have {size + 1} bytes each, not {size}, as if they end in "
                    "their observables. Give --appended-observables."
                )

    def _advice(self, width: int) -> str:
        """A sentence on what shots of this other width would fit, if that is known."""
        return ""

    def _text(self) -> Iterator[np.ndarray]:
        lines = self._lines()
        opening = next(lines, None)
        if opening is None:
            return
        format = self.format = self.format or _text_format(opening[1])
        if format == "01" and len(opening[1].strip()) == self._detectors + self._observables:
            self.appended = True
        parse = self._parse_01 if format == "01" else self._parse_dets
        lines, first = itertools.chain([opening], lines), 0
        while block := list(self._take(lines)):
            yield parse(block, first)
            first += len(block)

    def _take(self, lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        """A block's lines, or fewer if they are long, so that no file can fill the memory."""
        room = self._room
        for line in itertools.islice(lines, self._block):
            yield line
            if (room := room - len(line[1])) < 0:
                return

    def _lines(self) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, with their numbers."""
        text = io.TextIOWrapper(self._file, encoding_of(self._file.peek(2)), errors="replace")
        try:
            for number, line in enumerate(iter(lambda: text.readline(self._max_line), ""), 1):
                if len(line) == self._max_line:
                    raise PlayoutError(
                        f"Line {number} is over the limit of {self._max_line:,} characters, so "
                        "it is no shot. For a binary file, give --in-format b8."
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
            fits = self._advice(len(row)) or self._advice(len(row) - self._observables)
            cause = fits if first + index == 0 else " The file is cut off or damaged."
            raise PlayoutError(
                f"{where} has {len(row)} bits, not {width}.{cause or ''} Check the file, "
                f"{self.basis} and --appended-observables."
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
                    f"Check {self.basis}."
                )
            elif len(set(columns)) < len(columns):
                ((repeated, _),) = collections.Counter(words).most_common(1)
                problem = f"has {repeated} twice. Name each once at most."
            else:
                bits[index].put(columns, 1)  # type: ignore[arg-type]
                continue
            raise PlayoutError(f"{_place(first + index, number)} {problem}")
        self.appended |= bool(bits[:, self._detectors :].any())
        return bits


def _place(shot: int, line: int) -> str:
    return f"{shot_name(shot)}, on line {line},"


def _text_format(line: str) -> str:
    if re.match(r"\s*shot\b", line):
        return "dets"
    if re.match(r"\s*([01]{8}|[01]+\s*$)", line):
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
        return np.pad(
            bits + np.uint8(ord("0")), ((0, 0), (0, 1)), constant_values=ord("\n")
        ).tobytes()
    words = [f" {letter}{index}" for index in range(bits.shape[1])]
    rows = ("".join([words[i] for i in row.nonzero()[0].tolist()]) for row in bits)
    return "".join(f"shot{row}\n" for row in rows).encode()
