"""The errors that Playout raises on purpose, and helpers for their messages."""

import difflib
import importlib
import re
import warnings
from collections.abc import Iterable
from types import ModuleType


class PlayoutError(ValueError):
    """Bad input. The message names the cause and the remedy, and needs no traceback."""


class WorkerError(RuntimeError):
    """A worker process failed. The message holds the worker's own traceback, if it had one."""


class PlayoutWarning(UserWarning):
    """A result may not mean what it seems to. The message says why, and what to do."""


def warn(message: str) -> None:
    warnings.warn(message, PlayoutWarning, stacklevel=2)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing when none is near."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower, n=1)
    return f" Did you mean {by_lower[nearest[0]]}?" if nearest else ""


def printable(text: str) -> str:
    """The text with control characters escaped, so that a name cannot command a terminal."""
    return re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)


def require(module: str, purpose: str, extra: str) -> ModuleType:
    """Import a module that comes with an extra, or say how to install that."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise PlayoutError(
            f"{purpose} needs {module.partition('.')[0]} ({error}). "
            f'In Playout\'s folder, run: pip install ".[{extra}]"'
        ) from None
