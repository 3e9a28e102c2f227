"""The run folder, which serves every command. docs/runs.md describes its files."""

import contextlib
import hashlib
import itertools
import json
import math
import os
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Self, TypeVar

from playout.errors import PlayoutError
from playout.runs.config import format_config, read_config
from playout.runs.files import Tree, peek_tree, read_tree, sync_folder, write_atomically, write_tree
from playout.runs.settings import Settings, Values
from playout.runs.tensorboard import EventFile, require_tensorboard

FORMAT = 1
_LOCK = ".lock"

Parts = Mapping[str, Callable[[], Tree]]
"""The large pieces of a checkpoint by name. A name stands for one content, so it is saved once."""

S = TypeVar("S", bound=Settings)
RunPath = str | os.PathLike[str]


class RunFolder:
    """An existing run, open for reading. `create` and `writing` open one for writing.

    `kind` names the command that made it. `spec` is that command's own description of what the
    weights mean. Neither changes after the run is created.
    """

    def __init__(self, path: RunPath) -> None:
        self.path = Path(path).expanduser()
        self._manifest = _read_manifest(self.path)
        self.kind: str = self._manifest["kind"]
        self.spec: Tree = self._manifest["spec"]
        self._id: str = self._manifest["id"]
        self._checkpoints = self.path / "checkpoints"
        self._latest = self._checkpoints / "latest.safetensors"
        self._policy = self.path / "policy.safetensors"
        self._metrics = self.path / "metrics.jsonl"
        self._saved_parts: set[str] = set()
        self._logged = 0
        self._events: EventFile | None = None

    @classmethod
    @contextlib.contextmanager
    def create(
        cls, out: RunPath | None, name: str, kind: str, config: Settings, spec: Mapping[str, object]
    ) -> Iterator[Self]:
        """Make a run in `out`, or in a new folder under `runs/` that is named after `name`."""
        if getattr(config, "tensorboard", False):
            require_tensorboard()
        try:
            path = _new_folder(name) if out is None else Path(out).expanduser()
            check_unused(path)
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise PlayoutError(
                f"Cannot make the run folder {error.filename}: {error.strerror}. "
                "Choose another with --out."
            ) from None
        with _locked(path):
            check_unused(path)  # Another process may have used it since the first check.
            manifest = {"format": FORMAT, "kind": kind, "spec": spec, "settings": config.values()}
            manifest["id"] = _fingerprint(manifest)
            write_atomically(path / "run.json", json.dumps(manifest, indent=1).encode())
            run = cls(path)
            run.write_config(config)
            with run._copying_metrics():
                yield run

    @contextlib.contextmanager
    def writing(self) -> Iterator[Self]:
        """Lock the run for writing. The lock is released however the process ends."""
        with _locked(self.path), self._copying_metrics():
            yield self

    @contextlib.contextmanager
    def _copying_metrics(self) -> Iterator[None]:
        if self.settings().get("tensorboard") is not True:
            yield
            return
        with contextlib.closing(EventFile(self._metrics)) as self._events:
            try:
                yield
            finally:
                self._events = None

    def settings(self, first: bool = False) -> Tree:
        """The settings as JSON values, unchecked, for a run of any kind; or its `first` ones."""
        started, path = self._manifest["settings"], self.path / "config.toml"
        if first or not path.exists():
            return dict(started)
        # TOML leaves out what is not set, and holds an object, which never changes, as text.
        objects = {name: value for name, value in started.items() if isinstance(value, dict)}
        return dict.fromkeys(started) | read_config(path) | objects

    def config(
        self, cls: type[S], adjustable: Collection[str] = (), own: Callable[[Values], Values] = dict
    ) -> S:
        """The run's settings. Only `adjustable` ones may differ from those it started with.

        `own` picks, from the stored values, those that belong to `cls`.
        """
        first = cls.build(own(self._manifest["settings"]))
        path = self.path / "config.toml"
        if not path.exists() and not self._latest.exists():  # killed as it was being made
            return first
        stored = read_config(path)
        try:
            config = cls.build(own(stored))
        except PlayoutError as error:
            raise PlayoutError(f"In {path}: {error}") from None
        started, now = first.values(), config.values()
        for name, value in started.items():
            if name not in (*adjustable, "tensorboard") and now[name] != value:
                raise PlayoutError(
                    f"{path} was changed: the run was made with {name} = {json.dumps(value)}. "
                    "Put that back, or start a new run with this file as --config."
                )
        return config

    def write_config(self, config: Settings) -> None:
        write_atomically(self.path / "config.toml", format_config(config).encode())

    def log(self, row: Tree) -> Tree:
        """Append a row to the metrics, and give it as written: NaN and infinity become None."""
        finite = {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in row.items()
        }
        with self._metrics.open("ab") as file:
            file.write(json.dumps(finite).encode() + b"\n")
        if self._events is not None:
            self._events.append(finite)
        return finite

    def save_checkpoint(self, state: Tree, parts: Parts | None = None) -> None:
        """Write the new parts, commit with one rename, and only then delete the old ones."""
        parts = parts or {}
        self._checkpoints.mkdir(exist_ok=True)
        self._metrics.touch()
        logged = self._metrics.stat().st_size
        try:
            for name in parts.keys() - self._saved_parts:
                write_tree(self._part(name), parts[name](), self._id)
            sync_folder(self._checkpoints)
            tree = {"state": state, "parts": sorted(parts), "metrics_bytes": logged}
            write_tree(self._latest, tree, self._id)
        except OSError:
            self._delete_unused_parts()  # Free the space, in case the disk is full.
            raise
        self._saved_parts = set(parts)
        sync_folder(self._checkpoints)
        self._delete_unused_parts()

    def load_checkpoint(self) -> Tree | None:
        """The state to resume from, or None if the run stopped before its first checkpoint."""
        if not self._latest.exists() and not self._policy.exists():
            return None
        tree = read_tree(self._latest, self._id)
        self._saved_parts = set(tree["parts"])
        self._logged = tree["metrics_bytes"]
        return tree["state"]

    def peek_checkpoint(self) -> Tree | None:
        """The last checkpoint's state without its arrays, if there is one that opens."""
        return (peek_tree(self._latest) or {}).get("state")

    def damaged_files(self) -> list[str]:
        """The main files that do not open or are cut off. It reads no arrays, so it is quick."""
        trees = {path: peek_tree(path) for path in (self._latest, self._policy) if path.exists()}
        damaged = [path for path, tree in trees.items() if tree is None]
        logged = self._metrics.stat().st_size if self._metrics.exists() else 0
        if logged < (trees.get(self._latest) or {}).get("metrics_bytes", 0):
            damaged.append(self._metrics)
        return [path.relative_to(self.path).as_posix() for path in damaged]

    def load_part(self, name: str) -> Tree:
        return read_tree(self._part(name), self._id)

    def rewind_metrics(self) -> None:
        """Drop the rows logged after the loaded checkpoint, whose steps will be taken again."""
        if self._metrics.exists() and self._metrics.stat().st_size > self._logged:
            os.truncate(self._metrics, self._logged)
        if self._events is not None:
            self._events.rewrite()

    def save_policy(self, tree: Tree, parts: Parts | None = None) -> None:
        """Publish the run's result, in a file that opens without the checkpoints.

        Writing a file copies its arrays, so the bulk of a very large result goes in `parts`.
        """
        folder = self.path / "policy"
        for name, part in (parts or {}).items():
            folder.mkdir(exist_ok=True)
            write_tree(folder / f"{name}.safetensors", part(), self._id)
        write_tree(self._policy, tree, self._id)
        for path in folder.glob("*.safetensors") if parts else ():
            if path.stem not in (parts or ()):
                path.unlink()

    def load_policy_part(self, name: str) -> Tree:
        return read_tree(self.path / "policy" / f"{name}.safetensors", self._id)

    def save_last(self, weights: Tree) -> None:
        """Keep training's latest weights beside its best."""
        write_tree(self.path / "last.safetensors", weights, self._id)

    def load_last(self) -> Tree:
        return read_tree(self.path / "last.safetensors", self._id)

    def load_policy(self) -> Tree:
        if not self._policy.exists():
            raise PlayoutError(
                f"{self._policy} is missing, so the run has no policy. "
                "`playout resume` writes it from the last checkpoint."
            )
        return read_tree(self._policy, self._id)

    def _part(self, name: str) -> Path:
        return self._checkpoints / f"{Path(name).name}.safetensors"

    def _delete_unused_parts(self) -> None:
        keep = {self._latest, *map(self._part, self._saved_parts)}
        for path in self._checkpoints.iterdir():
            ours = re.fullmatch(r"[a-z]+(-\d+)+\.safetensors|.*\.partial", path.name)
            if ours and path not in keep:
                path.unlink(missing_ok=True)


def check_unused(out: RunPath | None) -> None:
    """Refuse a folder that is not empty. Commands call this before any slow work."""
    if out is None:
        return
    path = Path(out).expanduser()
    try:
        if not path.exists():
            return
        used = {entry.name for entry in path.iterdir()} - {_LOCK, "run.json.partial"}
    except OSError as error:
        raise PlayoutError(
            f"Cannot use {path} as the run folder: {error.strerror}. Choose another with --out."
        ) from None
    if used:
        resume = ", or continue it with `playout resume`" if "run.json" in used else ""
        raise PlayoutError(
            f"{path} is in use and will not be overwritten. Choose another --out{resume}."
        )


def _new_folder(name: str) -> Path:
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:60] + time.strftime("-%Y%m%d-%H%M%S")
    Path("runs").mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        path = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        with contextlib.suppress(FileExistsError):
            path.mkdir()
            break
    return path


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    import filelock  # It imports asyncio, which readers and --help can do without.

    lock = filelock.FileLock(path / _LOCK)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise PlayoutError(
            f"Another process is writing to {path}. Wait for it, or stop it first."
        ) from None
    except PermissionError:
        raise PlayoutError(f"Cannot write to {path}. Copy the run to a folder of yours.") from None
    try:
        yield
    finally:
        lock.release()


def _fingerprint(manifest: Mapping[str, object]) -> str:
    content = {key: value for key, value in manifest.items() if key != "id"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _read_manifest(folder: Path) -> Tree:
    path = folder / "run.json"
    try:
        manifest = json.loads(path.read_bytes())
        version = manifest["format"]
        intact = version > FORMAT or manifest["id"] == _fingerprint(manifest)
    except OSError as error:
        reason = f"{path}: {error.strerror}" if folder.exists() else "there is no such folder"
        raise PlayoutError(
            f"{folder} is not a run ({reason}). Give the folder that training printed."
        ) from None
    except (ValueError, KeyError, TypeError, RecursionError):
        intact = False
    if not intact:
        raise PlayoutError(
            f"The run is damaged: {path} is cut off or was edited. "
            "Restore the file from a copy, or train again."
        )
    if version > FORMAT:
        raise PlayoutError(
            f"{folder} has format {version}, but this Playout reads up to {FORMAT}. Upgrade it."
        )
    return manifest
