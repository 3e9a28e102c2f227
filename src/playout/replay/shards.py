"""A reservoir that is larger than memory: numbered shards on disk, and a manifest of them."""

import json
import re
import zlib
from pathlib import Path
from typing import TypedDict

import numpy as np

from playout.errors import PlayoutError
from playout.replay.blocks import Columns
from playout.replay.columns import Layout, Load, Saved
from playout.replay.reservoir import Reservoir
from playout.runs.files import Tree, replacing, write_atomically

_MIN_SHARDS = 4
_HEADER_BYTES = 1024  # At most, for a shard's own header and its row of the manifest.


class Shard(TypedDict):
    """A row of the manifest."""

    file: str  # Relative to the folder.
    rows: int
    crc32: int


class ShardedReservoir:
    """A uniform sample of all rows, in at most `max_bytes` of `folder` and `rows` rows of memory.

    Rows gather in memory and spill as a shard, which never changes. When the disk is full, a
    random half of every shard is kept, and from then on new rows are admitted half as often. So
    every row ever offered is held with the same probability.

    A shard that a checkpoint names stays until a later checkpoint is committed. So that there is
    always room for those, the shards in use take under half of `max_bytes`.
    """

    def __init__(self, layout: Layout, rows: int, folder: Path, max_bytes: int) -> None:
        self._dtype = np.dtype([(name, dtype, shape) for name, (shape, dtype) in layout.items()])
        fitting = (max_bytes // (2 * _MIN_SHARDS + 1) - _HEADER_BYTES) // self._dtype.itemsize
        if fitting < 2:
            raise PlayoutError("--disk-gb is too small to hold a few rows. Raise it, or give 0.")
        self._tail = Reservoir(layout, min(rows, fitting))
        shard_bytes = self._tail.capacity * self._dtype.itemsize + _HEADER_BYTES
        self._max_shards = (max_bytes // shard_bytes - 1) // 4 * 2
        self._folder = folder
        self._shards: list[Shard] = []
        self._committed: list[Shard] = []
        self._written = 0
        self._admitted = 1.0

    def __len__(self) -> int:
        return len(self._tail) + sum(shard["rows"] for shard in self._shards)

    @property
    def uncommitted(self) -> bool:
        return self._shards != self._committed

    def add(self, rows: Columns, rng: np.random.Generator) -> None:
        draws = rng.random(len(next(iter(rows.values()))))
        waiting = np.flatnonzero(draws < self._admitted)
        while len(waiting):
            now, waiting = np.split(waiting, [self._tail.capacity - len(self._tail)])
            self._tail.add({name: column[now] for name, column in rows.items()}, rng)
            if len(self._tail) == self._tail.capacity:
                self._spill(rng)
                waiting = waiting[draws[waiting] < self._admitted]

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Columns:
        """Rows drawn uniformly over every shard and the memory. Only those rows are read."""
        slots = rng.integers(len(self), size=shape).ravel()
        order = np.argsort(slots)
        starts = np.cumsum([0, *(shard["rows"] for shard in self._shards)])
        groups = np.split(order, np.searchsorted(slots[order], starts[1:]))
        drawn = np.empty(len(slots), self._dtype)
        for shard, start, group in zip(self._shards, starts, groups, strict=False):
            drawn[group] = self._open(shard).take(slots[group] - start)
        drawn[groups[-1]] = self._records(self._tail.take(slots[groups[-1]] - starts[-1]))
        drawn = drawn.reshape(shape)
        return {name: np.ascontiguousarray(drawn[name]) for name in self._dtype.names or ()}

    def save(self) -> Saved:
        tail, parts = self._tail.save()
        state = {"shards": list(self._shards), "written": self._written, "admitted": self._admitted}
        return state | {"tail": tail}, parts

    def restore(self, state: Tree, load: Load) -> None:
        """Go back to a checkpoint. Nothing is written: the next `commit` deletes later shards."""
        self._tail.restore(state["tail"], load)
        self._written, self._admitted = state["written"], state["admitted"]
        self._shards = list(state["shards"])
        for shard in self._shards:
            if _checksum(self._open(shard)) != shard["crc32"]:
                raise self._damaged(shard, "does not match its checksum")
        self._committed = list(self._shards)

    def commit(self) -> None:
        """Call once the latest `save` is on disk. Deletes the shards that it does not name."""
        self._committed = list(self._shards)
        self._write_manifest()

    def _spill(self, rng: np.random.Generator) -> None:
        self._shards.append(self._write(self._records(self._tail.drain())))
        self._write_manifest()
        if len(self._shards) >= self._max_shards:
            self._admitted /= 2
            for index in range(len(self._shards) // 2):
                pair = np.concatenate([self._open(s) for s in self._shards[index : index + 2]])
                half = np.sort(rng.permutation(len(pair))[: len(pair) // 2])
                self._shards[index : index + 2] = [self._write(pair.take(half))]
                self._write_manifest()

    def _write(self, records: np.ndarray) -> Shard:
        name = f"{self._written:06d}.npy"
        self._folder.mkdir(parents=True, exist_ok=True)
        with replacing(self._folder / name) as file:
            np.save(file, records, allow_pickle=False)
        self._written += 1
        return {"file": name, "rows": len(records), "crc32": _checksum(records)}

    def _write_manifest(self) -> None:
        """Write the manifest, and then delete the shards that are no longer needed."""
        text = "".join(json.dumps(shard) + "\n" for shard in self._shards)
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self._folder / "manifest.jsonl", text.encode())
        keep = {shard["file"] for shard in self._shards + self._committed}
        for path in self._folder.iterdir():
            if re.fullmatch(r"\d+\.npy(\.partial)?", path.name) and path.name not in keep:
                path.unlink()

    def _open(self, shard: Shard) -> np.ndarray:
        try:
            records = np.lib.format.open_memmap(self._folder / Path(shard["file"]).name, "r")
        except FileNotFoundError:
            raise self._damaged(shard, "is missing") from None
        except (ValueError, EOFError):
            raise self._damaged(shard, "is cut off, or is not a shard") from None
        if records.dtype != self._dtype or records.shape != (shard["rows"],):
            raise self._damaged(shard, "is another memory's shard")
        return np.asarray(records)

    def _records(self, rows: Columns) -> np.ndarray:
        records = np.empty(len(next(iter(rows.values()))), self._dtype)
        for name, column in rows.items():
            records[name] = column
        return records

    def _damaged(self, shard: Shard, reason: str) -> PlayoutError:
        return PlayoutError(
            f"The run is damaged: {self._folder / shard['file']} {reason}. "
            "Restore the file from a copy, or solve again."
        )


def _checksum(records: np.ndarray) -> int:
    return zlib.crc32(records.view(np.uint8).data)
