"""SPIM's system calls, and the three by which MARS prints in other bases."""

import io
import re
from collections.abc import Callable
from typing import IO

from playout.errors import PlayoutError
from playout.problems.pipeline.isa import MASK, signed
from playout.problems.pipeline.memory import MAX_MEMORY, Memory

MAX_OUTPUT = 16 * 2**20
_MAX_LINE = 2**20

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
        self.misread: bytes | None = None  # The first line that should have been an integer.
        self._memory, self._heap, self._heap_end = memory, heap, heap + MAX_MEMORY
        input = input.encode() if isinstance(input, str) else input
        self._input = io.BytesIO(input) if isinstance(input, bytes) else input
        if not hasattr(self._input, "readline"):
            raise PlayoutError(f"input must be text or an open file, not {type(input).__name__}.")
        self._echo = echo
        self._line = b""

    def call(self, service: int, a0: int, a1: int) -> int | None:
        """Gives the new `$v0`, if the call has one."""
        if service in _FORMATS:
            self._print(_FORMATS[service](a0))
        elif service == 4:
            self._print(self._memory.string(a0 & MASK))
        elif service == 5:
            line = self._read(255)
            number = re.match(rb"\s*[-+]?\d+", line)
            if self.misread is None and (not number or line[number.end() :].strip()):
                self.misread = line
            return signed(int(number[0])) if number else 0
        elif service == 8:
            if a1 > 0:
                self._memory.write(a0 & MASK, self._read(a1 - 1) + b"\0")
        elif service == 9:
            if a0 < 0 or self._heap + a0 > self._heap_end:
                raise PlayoutError(f"sbrk cannot give {a0:,} bytes. The heap has 64 MiB in all.")
            start, self._heap = self._heap, self._heap + a0 + 3 & ~3
            return signed(start)
        elif service == 12:
            return signed((self._read(1) or b"\n")[0] << 24) >> 24
        elif service in (10, 17):
            self.exit_code = a0 if service == 17 else 0
        else:
            raise PlayoutError(
                f"System call {service} is not supported. "
                "Set $v0 to 1, 4, 5, 8, 9, 10, 11, 12, 17, 34, 35 or 36."
            )
        return None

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
