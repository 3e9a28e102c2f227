"""JAX's settings for short runs."""

import os
import warnings
from pathlib import Path

import jax


def cache_compilations() -> None:
    """Keep compiled programs on disk, unless the user has chosen a cache of their own."""
    if jax.config.jax_compilation_cache_dir is not None:  # type: ignore[attr-defined]
        return
    try:
        home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        folder = Path(os.environ.get("PLAYOUT_CACHE") or Path(home, "playout"), "jax")
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):  # No home to write in: compile every time.
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)
    # An entry that a kill or a full disk cut short costs a compilation and nothing else.
    warnings.filterwarnings("ignore", message="Error (reading|writing) persistent compilation")
