"""A copy of a run's metrics as a TensorBoard event file."""

import time
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from playout.errors import require
from playout.runs.metrics import Row, parse_row, read_rows

if TYPE_CHECKING:
    from tensorboardX import RecordWriter

_PREFIX, _SUFFIX = "events.out.tfevents.", ".playout"


def require_tensorboard() -> ModuleType:
    """The library that writes the files, or an error that says how to install it."""
    return require("tensorboardX", "--tensorboard", "tensorboard")


class EventFile:
    """Holds the same rows as the file `metrics`, in `tensorboard/` beside it.

    It uses tensorboardX's records and not its `SummaryWriter`, whose thread would lose the last
    rows at a kill, and hide the error of a full disk.
    """

    def __init__(self, metrics: Path) -> None:
        self._library = require_tensorboard()
        self._metrics = metrics
        self._writer: RecordWriter | None = None
        self._origin = 0.0

    def append(self, row: Mapping[str, object]) -> None:
        """Copy a row that has just been added to the metrics."""
        if self._writer is None:
            self.rewrite()
        else:
            self._write_row(parse_row(row))
            self._writer.flush()

    def rewrite(self) -> None:
        """Start a new file from the metrics as they stand, in place of the earlier one."""
        self.close()
        # An absolute path, or tensorboardX would take a folder named `s3:a` for a bucket.
        folder = self._metrics.absolute().with_name("tensorboard")
        folder.mkdir(exist_ok=True)
        for earlier in folder.glob(f"{_PREFIX}*{_SUFFIX}"):
            if earlier.stat().st_size:  # TensorBoard stalls if the file that it follows vanishes.
                earlier.write_bytes(b"")
            else:
                earlier.unlink()
        rows = filter(None, read_rows(self._metrics))
        # Times are the run's own `seconds`, so that a pause before a resume leaves no gap.
        seconds = max((row.position.get("seconds", 0) for row in rows), default=0)
        self._origin = time.time() - seconds
        path = folder / f"{_PREFIX}{time.time():f}{_SUFFIX}"
        self._writer = self._library.RecordWriter(str(path))
        self._write(wall_time=self._origin, file_version="brain.Event:2")
        # This tells a TensorBoard that is open to forget what it read from the earlier file.
        self._write(wall_time=self._origin, step=0, session_log={"status": "START"})
        for row in filter(None, read_rows(self._metrics)):
            self._write_row(row)
        self._writer.flush()

    def close(self) -> None:
        writer, self._writer = self._writer, None
        if writer is not None:
            writer.close()

    def _write_row(self, row: Row) -> None:
        if not row.position or not row.values:
            return
        # The first episode or record needs no name, and most runs have no other.
        part = "" if row.part.endswith(" 1") else row.part.replace(" ", "_")
        values = [
            {"tag": "/".join(filter(None, [row.event, name, part])), "simple_value": value}
            for name, value in row.values.items()
        ]
        seconds = row.position.get("seconds")
        self._write(
            wall_time=time.time() if seconds is None else self._origin + seconds,
            step=int(next(iter(row.position.values()))),
            summary={"value": values},
        )

    def _write(self, **fields: object) -> None:
        assert self._writer is not None
        self._writer.write(self._library.proto.event_pb2.Event(**fields).SerializeToString())
