"""How many threads JAX computes with. It reads the number once, when it first computes."""

import os

# Up to here, handing work between threads costs more than it saves. See docs/architecture.md.
_SMALL_UPDATE = 8_000_000

_process_is_ours = False


def allow_process_settings() -> None:
    """Allow settings that hold for the whole process. A user's own script is never given them."""
    global _process_is_ours
    _process_is_ours = True


def process_is_ours() -> bool:
    """Whether this is the `playout` command, or one of its workers."""
    return _process_is_ours or os.environ.get("PLAYOUT_WORKER") == str(os.getpid())


def fit_threads(multiplications: int) -> None:
    """Keep to one thread if a batch's forward pass takes only this many multiplications."""
    if _process_is_ours and multiplications <= _SMALL_UPDATE:
        os.environ.setdefault("PJRT_NPROC", "1")
