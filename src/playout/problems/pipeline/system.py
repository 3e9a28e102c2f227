"""SPIM's system calls, and the three by which MARS prints in other bases."""

import io
import math
import re
from collections.abc import Callable
from typing import IO

from playout.errors import PlayoutError
from playout.problems.pipeline.floating import from_words, to_words
from playout.problems.pipeline.memory import MAX_MEMORY, Memory
from playout.problems.pipeline.operation import F0, MASK, V0, signed
from playout.problems.pipeline.source import quoted

MAX_OUTPUT = 16 * 2**20
_MAX_LINE = 2**20

_INTEGER = re.compile(rb"\s*[-+]?\d+")
_REAL = re.compile(
    rb"\s*[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?|nan)", re.IGNORECASE
)
_FORMATS: dict[int, Callable[[int], bytes]] = {
    1: lambda value: b"%d" % value,
    11: lambda value: bytes([value & 255]),
    34: lambda value: b"0x%08x" % (value & MASK),
    35: lambda value: f"{value & MASK:032b}".encode(),
    36: lambda value: b"%d" % (value & MASK),
}


class System:
    """A program's console and heap. `echo` is given the output as it is printed."""

    def __init__(
        self,
        memory: Memory,
        heap: int,
        input: str | bytes | IO[str] | IO[bytes],
        echo: Callable[[bytes], object] | None,
    ) -> None:
        self.output = bytearray()
        self.consumed = bytearray()  # The input so far, so that the run can be repeated.
        self.exit_code: int | None = None
        self.warning: str | None = None  # About the first line that should have been a number.
        self._memory, self._heap, self._heap_end = memory, heap, heap + MAX_MEMORY
        input = input.encode() if isinstance(input, str) else input
        self._input = io.BytesIO(input) if isinstance(input, bytes) else input
        if not hasattr(self._input, "readline"):
            raise PlayoutError(f"input must be text or an open file, not {type(input).__name__}.")
        self._echo = echo
        self._line = b""

    def call(self, service: int, a0: int, a1: int, *f12: int) -> dict[int, int]:
        """Gives the registers that the call writes. `f12` is `$f12` and `$f13`."""
        if service in _FORMATS:
            self._print(_FORMATS[service](a0))
        elif service in (2, 3):
            number = from_words("s" if service == 2 else "d", f12)
            minus = b"-" * (math.isnan(number) and math.copysign(1, number) < 0)  # As C prints it.
            self._print(minus + (b"%.8f" if service == 2 else b"%.18g") % number)
        elif service == 4:
            self._print(self._memory.string(a0 & MASK))
        elif service == 5:
            return {V0: signed(int(self._read_number(_INTEGER, "an integer")))}
        elif service in (6, 7):
            number = float(self._read_number(_REAL, "a number"))
            return dict(enumerate(to_words("s" if service == 6 else "d", number), F0))
        elif service == 8:
            if a1 > 0:
                self._memory.write(a0 & MASK, self._read(a1 - 1) + b"\0")
        elif service == 9:
            if a0 < 0 or self._heap + a0 > self._heap_end:
                raise PlayoutError(f"sbrk cannot give {a0:,} bytes. The heap has 64 MiB in all.")
            start, self._heap = self._heap, self._heap + a0 + 3 & ~3
            return {V0: signed(start)}
        elif service == 12:
            return {V0: signed((self._read(1) or b"\n")[0] << 24) >> 24}
        elif service in (10, 17):
            self.exit_code = a0 if service == 17 else 0
        else:
            raise PlayoutError(
                f"System call {service} is not supported. Set $v0 to 1 to 12, 17, 34, 35 or 36."
            )
        return {}

    def _read_number(self, pattern: re.Pattern[bytes], kind: str) -> bytes:
        line = self._read(255)
        number = pattern.match(line)
        if self.warning is None and (not number or line[number.end() :].strip()):
            got = quoted(line.decode(errors="replace").strip()) if line else "the end of the input"
            self.warning = (
                f"The program read {kind} from {got}. "
                "As in SPIM, that gives the leading digits, or 0."
            )
        return number[0] if number else b"0"

    def _print(self, text: bytes) -> None:
        if len(self.output) + len(text) > MAX_OUTPUT:
            raise PlayoutError("The program has printed 16 MiB, the limit. Does its loop end?")
        self.output += text
        if self._echo:
            self._echo(text)

    def _read(self, most: int) -> bytes:
        """Up to the end of a line. At the end of the input it gives nothing."""
        if most and not self._line:
            line = self._input.readline(_MAX_LINE)
            line = line.encode() if isinstance(line, str) else line
            if len(self.consumed) + len(line) > MAX_OUTPUT:
                raise PlayoutError("The program has read 16 MiB, the limit. Does its loop end?")
            self._line = line if self.consumed else line.removeprefix(b"\xef\xbb\xbf")
            self._line = self._line.replace(b"\r\n", b"\n")
            self.consumed += line
        part, self._line = self._line[:most], self._line[most:]
        return part
