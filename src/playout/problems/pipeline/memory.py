"""The data memory: 4 GiB, little-endian, and 0 where nothing was written."""

import struct

from playout.errors import PlayoutError
from playout.problems.pipeline.isa import MASK

MAX_MEMORY = 64 * 2**20
_BITS = 12
_PAGE = 1 << _BITS
_EMPTY = bytes(_PAGE)
_LOADS = {"lb": "<b", "lbu": "<B", "lh": "<h", "lhu": "<H", "lw": "<i"}
_UNPACK = {name: struct.Struct(code).unpack_from for name, code in _LOADS.items()}
_PACK = {struct.calcsize(code): struct.Struct(code).pack_into for code in ("<B", "<H", "<I")}


class Memory:
    """Sparse memory. Pages are allocated when they are first written."""

    def __init__(self) -> None:
        self._pages: dict[int, bytearray] = {}

    def read(self, address: int, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            number, offset = divmod(address + len(data) & MASK, _PAGE)
            data += self._pages.get(number, _EMPTY)[offset : offset + size - len(data)]
        return bytes(data)

    def write(self, address: int, data: bytes) -> None:
        if isinstance(data, int | str):
            raise PlayoutError('write takes bytes, such as (5).to_bytes(4, "little").')
        done = 0
        while done < len(data):
            number, offset = divmod(address + done & MASK, _PAGE)
            part = data[done : done + _PAGE - offset]
            self._page(number)[offset : offset + len(part)] = part
            done += len(part)

    def word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 4), "little", signed=True)

    def string(self, address: int) -> bytes:
        """The bytes up to the first 0."""
        parts = []
        while True:
            part, end, _ = self.read(address, _PAGE - address % _PAGE).partition(b"\0")
            parts.append(part)
            if end:
                return b"".join(parts)
            address += len(part)

    def load(self, name: str, size: int, address: int) -> int:
        if address % size:
            raise _unaligned(address, size)
        return _UNPACK[name](self._pages.get(address >> _BITS, _EMPTY), address % _PAGE)[0]

    def store(self, size: int, address: int, value: int) -> None:
        if address % size:
            raise _unaligned(address, size)
        page = self._pages.get(address >> _BITS) or self._page(address >> _BITS)
        _PACK[size](page, address % _PAGE, value & (1 << 8 * size) - 1)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Memory) and all(
            self._pages.get(number, _EMPTY) == other._pages.get(number, _EMPTY)
            for number in self._pages.keys() | other._pages.keys()
        )

    def _page(self, number: int) -> bytearray:
        if number not in self._pages:
            if len(self._pages) * _PAGE >= MAX_MEMORY:
                raise PlayoutError(
                    "The program has written to 64 MiB of memory, the limit. "
                    "Look for a recursion or a loop that does not end."
                )
            self._pages[number] = bytearray(_PAGE)
        return self._pages[number]


def _unaligned(address: int, size: int) -> PlayoutError:
    return PlayoutError(
        f"Unaligned address {address:#010x}: it must be a multiple of {size}. "
        "Scale the index, or put .align 2 before the data."
    )
