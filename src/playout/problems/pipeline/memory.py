"""The data memory: 4 GiB, little-endian, and 0 where nothing was written."""

import struct
from collections.abc import Callable

from playout.errors import PlayoutError
from playout.problems.pipeline.operation import MASK

MAX_MEMORY = 64 * 2**20
_BITS = 12
_PAGE = 1 << _BITS
_EMPTY = bytes(_PAGE)


class Memory:
    """Sparse memory. Pages are allocated when they are first written.

    It starts with a copy of `code` at `address`. Two memories are equal if the same was changed.
    """

    def __init__(self, address: int = 0, code: bytes = b"") -> None:
        self.pages: dict[int, bytearray] = {}
        self.write(address, code)
        self._initial = {number: bytes(page) for number, page in self.pages.items()}

    def read(self, address: int, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            number, offset = divmod(address + len(data) & MASK, _PAGE)
            data += self.pages.get(number, _EMPTY)[offset : offset + size - len(data)]
        return bytes(data)

    def write(self, address: int, data: bytes) -> None:
        if isinstance(data, int | str):
            raise PlayoutError('write takes bytes, such as (5).to_bytes(4, "little").')
        done = 0
        while done < len(data):
            number, offset = divmod(address + done & MASK, _PAGE)
            part = data[done : done + _PAGE - offset]
            self.page(number)[offset : offset + len(part)] = part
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

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Memory) and all(
            self._changes(number) == other._changes(number)
            for number in self.pages.keys() | other.pages.keys()
        )

    def _changes(self, number: int) -> int:
        now, initial = (pages.get(number, _EMPTY) for pages in (self.pages, self._initial))
        return int.from_bytes(now) ^ int.from_bytes(initial)

    def page(self, number: int) -> bytearray:
        """A page to write to."""
        if number not in self.pages:
            if len(self.pages) * _PAGE >= MAX_MEMORY:
                raise PlayoutError(
                    "The program has written to 64 MiB of memory, the limit. "
                    "Look for a recursion or a loop that does not end."
                )
            self.pages[number] = bytearray(_PAGE)
        return self.pages[number]


def loader(layout: str) -> Callable[[Memory, int, int], int]:
    """A load of this `struct` layout. As in SPIM, a double needs only a word's alignment."""
    unpack, alignment = struct.Struct(layout).unpack_from, min(struct.calcsize(layout), 4)

    def load(memory: Memory, address: int, _: int) -> int:
        if address % alignment:
            raise _unaligned(address, alignment)
        try:
            return unpack(memory.pages.get(address >> _BITS, _EMPTY), address % _PAGE)[0]
        except struct.error:  # A double that lies on two pages.
            return unpack(memory.read(address, 8))[0]

    return load


def storer(size: int) -> Callable[..., None]:
    """A store of the low `size` bytes of a register, or of the two halves of a double."""
    alignment = min(size, 4)
    pack, mask = struct.Struct({1: "<B", 2: "<H", 4: "<I"}[alignment]).pack_into, 256**alignment - 1

    def store(memory: Memory, address: int, value: int, high: int | None = None) -> None:
        if address % alignment:
            raise _unaligned(address, alignment)
        page = memory.pages.get(address >> _BITS) or memory.page(address >> _BITS)
        pack(page, address % _PAGE, value & mask)
        if high is not None:
            store(memory, address + 4 & MASK, high)

    return store


def _unaligned(address: int, size: int) -> PlayoutError:
    return PlayoutError(
        f"Unaligned address {address:#010x}: it must be a multiple of {size}. "
        "Scale the index, or put .align 2 before the data."
    )
