"""Atomic writes, and trees of arrays stored as safetensors with a checksum."""

import contextlib
import json
import os
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors
import safetensors.numpy

from playout.errors import PlayoutError

Tree = dict[str, Any]
"""Nested dicts and lists of arrays and JSON values."""

_ARRAY = "$array"
_READER_SECONDS = 10.0 if os.name == "nt" else 0.0


@contextlib.contextmanager
def replacing(path: Path, partial_name: str | None = None) -> Iterator[BinaryIO]:
    """A file that replaces `path` in one step. A crash or a full disk leaves the old contents."""
    partial = path.with_name(partial_name or f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        replace_file(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def replace_file(new: Path, path: Path) -> None:
    """Windows refuses while another process has `path` open, so wait for that reader."""
    deadline = time.monotonic() + _READER_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(PermissionError):
            new.replace(path)
            return
        time.sleep(0.02)
    new.replace(path)


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def sync_folder(path: Path) -> None:
    """Make the folder's renames survive a power cut, where the system supports that."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_tree(path: Path, tree: Tree, owner: str) -> None:
    """Save a tree, marked with the id of the run that owns it."""
    arrays: dict[str, np.ndarray] = {}
    outline = json.dumps(_outline(tree, "", arrays))
    header = json.dumps({"run": owner, "tree": outline, "crc32": _checksum(outline, arrays)})
    write_atomically(path, safetensors.numpy.save(arrays, {"playout": header}))


def _outline(node: object, name: str, arrays: dict[str, np.ndarray]) -> object:
    """The tree with its arrays moved to `arrays`.

    As a closure this would be a cycle, and keep each checkpoint until the collector next ran.
    """
    if isinstance(node, dict):
        return {key: _outline(value, f"{name}{key}/", arrays) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [_outline(value, f"{name}{index}/", arrays) for index, value in enumerate(node)]
    if hasattr(node, "__array__"):
        # safetensors writes a strided array's memory in storage order, without an error.
        arrays[name[:-1]] = np.asarray(node, order="C")
        return {_ARRAY: name[:-1]}
    return node


def read_tree(path: Path, owner: str) -> Tree:
    """Load what `write_tree` saved, or raise an error that says how the file is damaged."""

    def damaged(reason: str) -> PlayoutError:
        return PlayoutError(
            f"The run is damaged: {path} {reason}. Restore the file from a copy, or train again."
        )

    try:
        with safetensors.safe_open(path, "np") as file:
            header = json.loads(file.metadata()["playout"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        outline, checksum, written_by = header["tree"], header["crc32"], header["run"]
        intact = checksum == _checksum(outline, arrays)
    except FileNotFoundError:
        raise damaged("is missing") from None
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError):
        raise damaged("is cut off, or is not a Playout checkpoint") from None
    if not intact:
        raise damaged("does not match its checksum")
    if written_by != owner:
        raise damaged("belongs to another run")
    return json.loads(
        outline, object_hook=lambda node: arrays[node[_ARRAY]] if _ARRAY in node else node
    )


def peek_tree(path: Path) -> Tree | None:
    """A saved tree's JSON values, unchecked and without its arrays. None if it does not open."""
    try:
        with safetensors.safe_open(path, "np") as file:
            return json.loads(json.loads(file.metadata()["playout"])["tree"])
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError):
        return None


def _checksum(outline: str, arrays: dict[str, np.ndarray]) -> int:
    crc = zlib.crc32(outline.encode())
    for name, array in sorted(arrays.items()):
        crc = zlib.crc32(f"{name}{array.dtype}{array.shape}".encode(), crc)
        crc = zlib.crc32(array.reshape(-1).view(np.uint8).data, crc)
    return crc
