"""Output files that are written completely or not at all."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from playout.errors import PlayoutError
from playout.runs.files import replacing


@contextlib.contextmanager
def whole_file(name: str) -> Iterator[IO[bytes]]:
    """A file that replaces `name` only if the block raises nothing. `-` is standard output.

    A path that cannot be written is refused on entry, before the work.
    """
    path = Path(name).expanduser()
    if name != "-" and (path.is_dir() or name.endswith(("/", os.sep))):
        raise PlayoutError(f"Cannot write {name}: it is a folder. Name a file.")
    regular = name != "-" and (path.is_file() or not path.exists())  # Not a pipe or a device.
    with contextlib.ExitStack() as stack:
        try:  # The spool has no name, so not even a kill leaves it behind.
            folder = path.resolve().parent if regular else None
            spool = stack.enter_context(tempfile.TemporaryFile(dir=folder))
        except OSError as error:
            raise PlayoutError(f"Cannot write {name}: {error.strerror}. Name another.") from None
        yield spool
        spool.seek(0)
        target: IO[bytes]
        if regular:
            target = stack.enter_context(
                replacing(path.resolve(), f".playout-{os.getpid()}.partial")
            )
        else:
            target = sys.stdout.buffer if name == "-" else stack.enter_context(path.open("wb"))
        shutil.copyfileobj(spool, target)
        target.flush()
