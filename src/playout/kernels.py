"""Numba functions with a disk cache whose faults cost a compilation and nothing else.

With Numba's own `cache=True`, a damaged entry or a full disk is an error, and a function cannot
even be defined where no folder is writable.
"""

import contextlib
import pickle
import zlib
from collections.abc import Callable
from typing import TypeVar, cast

import numba
from numba.core import caching
from numba.core.serialize import dumps

F = TypeVar("F", bound=Callable[..., object])


def kernel(**options: object) -> Callable[[F], F]:
    """`numba.njit(cache=True, **options)`."""

    def compiled(function: F) -> F:
        dispatcher = numba.njit(**options)(function)  # type: ignore[call-overload]
        with contextlib.suppress(RuntimeError):  # No folder can be written.
            dispatcher._cache = _Cache(function)
        return cast(F, dispatcher)

    return compiled


class _Cache(caching.FunctionCache):
    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CacheFile(self._cache_path, self._impl.filename_base, stamp)


class _CacheFile(caching.IndexDataCacheFile):
    """Whatever cannot be read counts as absent, so the next save replaces it.

    Machine code has a checksum, since damage to it would show as a crash or a wrong result. It
    also says what it was compiled from: after a failed write, the index names an older file.
    """

    def load(self, key: object) -> object:
        try:
            origin, checksum, code = super().load(key)
            sound = origin == (self._source_stamp, key) and zlib.crc32(code) == checksum
            return pickle.loads(code) if sound else None
        except Exception:
            return None

    def save(self, key: object, data: object) -> None:
        code = dumps(data)
        with contextlib.suppress(OSError):
            super().save(key, ((self._source_stamp, key), zlib.crc32(code), code))

    def _load_index(self) -> dict[object, str]:
        try:
            return super()._load_index()
        except Exception:
            return {}
