"""From what a user gives as a game to its name and its `Rules`."""

import importlib
import pkgutil
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast

import numpy as np

from playout.errors import PlayoutError, did_you_mean
from playout.games import GAMES
from playout.solving.game import Game
from playout.solving.openspiel import PREFIX, OpenSpielGame

if TYPE_CHECKING:  # These import Numba.
    from playout.solving.players import Player
    from playout.solving.policy import GamePolicy
    from playout.solving.rules import Rules


class PyspielGame(Protocol):
    """What `pyspiel.load_game` gives."""

    def num_distinct_actions(self) -> int: ...


GameSource = str | Game | Callable[[], Game] | PyspielGame
"""A name, a `Game`, a class or function that makes one, or a game of OpenSpiel."""

LocalBestResponse = Callable[["Player", int, int, Callable[[int], None]], np.ndarray]
"""From a policy, a number of deals, a seed and a progress callback to its return in each deal."""


class BuiltInGame(NamedTuple):
    """What a line of `playout.games.GAMES` points to."""

    make: Callable[[], Game]
    policy: "type[GamePolicy]"  # What `load` gives.
    baselines: Mapping[str, Callable[["Rules"], "Player"]]  # Opponents, besides random play.
    local_best_response: LocalBestResponse | None = None
    # From a policy to one that solves as it plays, and a local best response that suits it.
    resolving: Callable[["Player"], tuple["Player", LocalBestResponse]] | None = None


def built_in(name: str) -> BuiltInGame | None:
    return pkgutil.resolve_name(GAMES[name]) if name in GAMES else None


def game_name(source: GameSource) -> str:
    """How a run records its game. Checks a name without loading anything."""
    if any(base.__module__ == "pyspiel" for base in type(source).__mro__):
        source = f"{PREFIX}{source}"
    if not isinstance(source, str):
        named = source if hasattr(source, "__qualname__") else type(source)
        return f"{named.__module__}:{named.__qualname__}"
    name = source.strip()
    if name.lower().startswith(PREFIX):
        game = re.sub(r"\s*([,=])\s*", r"\1", name[len(PREFIX) :].strip())
        return PREFIX + game.removesuffix("()")
    if ":" not in name and name.lower() not in GAMES:
        raise PlayoutError(
            f"There is no game {name!r}.{did_you_mean(name, GAMES)} The games are "
            f"{', '.join(GAMES)}, {PREFIX}NAME, and module:Name for your own."
        )
    return name if ":" in name else name.lower()


def is_own(name: str) -> bool:
    """Whether this names the user's own code."""
    return name not in GAMES and not name.startswith(PREFIX)


def open_game(source: GameSource) -> "Rules":
    from playout.solving.rules import Rules

    name = game_name(source)
    if entry := built_in(name):
        return Rules(entry.make(), name)
    if not is_own(name):
        return Rules(OpenSpielGame(name.removeprefix(PREFIX)), name)
    return Rules(_import(name) if isinstance(source, str) else _instance(source), name)


def _instance(source: GameSource) -> Game:
    """Call a class or a function. `Rules` checks that the result is a game."""
    if callable(source) and (isinstance(source, type) or not hasattr(source, "initial")):
        return source()
    return cast(Game, source)


def _import(name: str) -> Game:
    module, _, attribute = name.partition(":")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        return _instance(getattr(importlib.import_module(module.removesuffix(".py")), attribute))
    except Exception as error:
        raise PlayoutError(
            f"Cannot import and make {name} ({type(error).__name__}: {error}). Name a class or "
            "function with no arguments, in a module that is installed or lies in this folder."
        ) from error
