"""JAX's compilation cache, and its use of a GPU's memory.

These settings are process-wide, so a user's program gets its own back.
"""

import contextlib
import functools
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

from playout.nets.threads import process_is_ours

_MAX_BYTES = 2**29
_PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"

_scopes: list[contextlib.ExitStack] = []


@contextlib.contextmanager
def no_preallocation() -> Iterator[None]:
    """If JAX starts within this, it takes a GPU's memory as it needs it, and not 75% at once."""
    if _PREALLOCATE in os.environ:
        yield
        return
    os.environ[_PREALLOCATE] = "false"
    try:
        yield
    finally:
        os.environ.pop(_PREALLOCATE, None)


@contextlib.contextmanager
def compilation_scope() -> Iterator[None]:
    """Within this, `cache_compilations` acts in a user's process too. It is undone at the end."""
    with no_preallocation(), contextlib.ExitStack() as scope:
        _scopes.append(scope)
        scope.callback(_scopes.remove, scope)
        yield


def cache_compilations() -> None:
    """Keep compiled programs on disk, unless the user has chosen a cache of their own."""
    import jax
    from jax.experimental.compilation_cache.compilation_cache import reset_cache

    own = jax.config.values["jax_compilation_cache_dir"] is not None
    if own or not (_scopes or process_is_ours()):
        return
    try:
        home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        folder = Path(os.environ.get("PLAYOUT_CACHE") or Path(home, "playout"), "jax")
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):  # No home to write in: compile every time.
        return
    _prune(folder)
    undo = contextlib.ExitStack() if process_is_ours() else _scopes[0]
    undo.callback(reset_cache)
    _replace_damaged_entries(folder, undo)
    for name, value in (
        ("jax_compilation_cache_dir", str(folder)),
        ("jax_persistent_cache_min_compile_time_secs", 0.0),
    ):
        undo.callback(jax.config.update, name, jax.config.values[name])
        jax.config.update(name, value)
    reset_cache()  # If JAX has compiled already, it remembers that there was no cache.
    # An entry that a kill or a full disk cut short costs a compilation and nothing else.
    warnings.filterwarnings("ignore", message="Error (reading|writing) persistent compilation")


def _replace_damaged_entries(folder: Path, undo: contextlib.ExitStack) -> None:
    """Delete an entry that cannot be read. JAX would keep it, and compile again in every run."""
    from jax._src import compilation_cache

    read = compilation_cache.get_executable_and_time

    def read_or_delete(key: str, *arguments: object) -> object:
        try:
            return read(key, *arguments)
        except Exception:
            (folder / f"{key}-cache").unlink(missing_ok=True)
            raise

    name = "get_executable_and_time"
    undo.callback(setattr, compilation_cache, name, read)
    setattr(compilation_cache, name, read_or_delete)


@functools.cache
def _prune(folder: Path) -> None:
    """Delete the oldest entries past the limit, once in a process.

    JAX's own limit takes a lock for each read, and reads every entry's time for each write.
    """
    with contextlib.suppress(OSError):  # Another process may be pruning too.
        entries, total = [(path.stat(), path) for path in folder.glob("*-cache")], 0
        for stat, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            if (total := total + stat.st_size) > _MAX_BYTES:
                path.unlink()
