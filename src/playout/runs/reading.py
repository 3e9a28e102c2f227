"""Reading a user's file, whose size has a limit."""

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
