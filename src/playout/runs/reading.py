"""Reading a user's file: its size has a limit, and its text may be UTF-8 or UTF-16."""

import codecs
import os
from pathlib import Path

from playout.errors import PlayoutError


def read_up_to(path: str | os.PathLike[str], limit: int, name: str | None = None) -> bytes:
    """The file's bytes, and one more than `limit` if it is longer. `name` is for the message."""
    try:
        with Path(path).expanduser().open("rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise PlayoutError(f"Cannot read {name or path}: {error.strerror}.") from None


def read_whole(path: str | os.PathLike[str], limit: int, kind: str) -> bytes:
    """The bytes of a `kind` of file, such as "program", which is refused if over `limit`."""
    # The size refuses a file at once. A pipe has none, so it is read as far as the limit.
    file = Path(path).expanduser()
    if not os.path.isfile(file) or file.stat().st_size <= limit:  # noqa: PTH113 (never raises)
        data = read_up_to(path, limit, f"the {kind} {path}")
        if len(data) <= limit:
            return data
    raise PlayoutError(
        f"The {kind} {path} is larger than the limit of {limit / 2**20:g} MiB. "
        "Check that it is the right file."
    )


def encoding_of(start: bytes) -> str:
    """The codec for text that starts so: UTF-16 by its mark, as PowerShell's `>` writes it."""
    return "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
