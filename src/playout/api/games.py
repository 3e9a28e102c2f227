"""From what a user names to a game: the one lazy table of them."""

import importlib
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from playout.errors import PlayoutError, did_you_mean

if TYPE_CHECKING:
    from playout.solving.rules import Rules

POKER = {"kuhn": ("small", "Kuhn"), "leduc": ("small", "Leduc"), "holdem": ("holdem", "Holdem")}
_OPENSPIEL = "openspiel:"


def game_name(source: Any) -> str:
    """How a run records its game. Checks a name without loading anything."""
    if any(base.__module__ == "pyspiel" for base in type(source).__mro__):
        source = f"{_OPENSPIEL}{source}"
    if not isinstance(source, str):
        named = source if hasattr(source, "__qualname__") else type(source)
        return f"{named.__module__}:{named.__qualname__}"
    name = source.strip()
    if name.lower().startswith(_OPENSPIEL):
        return _OPENSPIEL + re.sub(
            r"\s*([,=])\s*", r"\1", name[len(_OPENSPIEL) :].strip()
        ).removesuffix("()")
    if ":" not in name and name.lower() not in POKER:
        raise PlayoutError(
            f"There is no game {name!r}.{did_you_mean(name, POKER)} The games are "
            f"{', '.join(POKER)}, {_OPENSPIEL}NAME, and module:Name for your own."
        )
    return name if ":" in name else name.lower()


def is_own(name: str) -> bool:
    """Whether this names the user's own code."""
    return name not in POKER and not name.startswith(_OPENSPIEL)


def open_game(source: Any) -> "Rules":
    """`source` is a name, a `Game`, or a class or function that makes one."""
    from playout.solving.rules import Rules

    name = game_name(source)
    if name in POKER:
        module, maker = POKER[name]
        source = getattr(importlib.import_module(f"playout.problems.poker.{module}"), maker)
    elif not is_own(name):
        from playout.solving.openspiel import OpenSpielGame

        source = OpenSpielGame(name.removeprefix(_OPENSPIEL))
    elif isinstance(source, str):
        source = _import(name)
    return Rules(_made(source), name)


def _made(source: Any) -> Any:
    makes = isinstance(source, type) or (callable(source) and not hasattr(source, "initial"))
    return source() if makes else source


def _import(name: str) -> Any:
    module, _, attribute = name.partition(":")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        return _made(getattr(importlib.import_module(module.removesuffix(".py")), attribute))
    except Exception as error:
        raise PlayoutError(
            f"Cannot import and make {name} ({type(error).__name__}: {error}). Name a class or "
            "function with no arguments, in a module that is installed or lies in this folder."
        ) from error
