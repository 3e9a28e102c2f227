"""OpenSpiel's games, under the Game contract."""

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from playout.errors import PlayoutError, did_you_mean, require
from playout.solving.game import States
from playout.solving.object_game import ObjectGame

if TYPE_CHECKING:
    import pyspiel

PREFIX = "openspiel:"


class OpenSpielGame(ObjectGame):
    """`name` is OpenSpiel's own string, with any parameters: `liars_dice(dice_sides=4)`."""

    def __init__(self, name: str) -> None:
        game = _load(name)
        kind = game.get_type()
        self._name, self._perfect = name, kind.information.name == "PERFECT_INFORMATION"
        self._has_keys = kind.provides_information_state_string
        self._has_view = kind.provides_observation_string
        self._has_tensor = kind.provides_information_state_tensor
        _check(name, game)
        super().__init__(
            game.new_initial_state, game.num_distinct_actions(), game.max_chance_outcomes()
        )
        self.open_moves = self._perfect
        if self._has_tensor or (self._perfect and kind.provides_observation_tensor):
            self.features = self._features
        else:
            self.no_features = "it has no information-state tensor, and " + (
                "no observation tensor"
                if self._perfect
                else "under imperfect information an observation tensor forgets what a player saw"
            )
        if kind.chance_mode.name == "SAMPLED_STOCHASTIC":
            self.no_tree = "OpenSpiel samples its chance, and does not list it"
        elif not self._has_keys and not self._perfect:
            self.no_tree = "it has no information-state strings"

    def __reduce__(self) -> tuple[type["OpenSpielGame"], tuple[str]]:
        return OpenSpielGame, (self._name,)

    def keys(self, states: States) -> list[str]:
        return super().keys(states) if self._has_keys else [s.history_str() for s in states]

    def view(self, state: "pyspiel.State", seat: int) -> str:
        if self._perfect:
            return str(state).rstrip()
        if self._has_keys:
            return state.information_state_string(seat).rstrip()
        return state.observation_string(seat).rstrip() if self._has_view else ""

    def move_name(self, state: "pyspiel.State", action: int) -> str:
        return state.action_to_string(state.current_player(), action)

    def _features(self, states: States) -> np.ndarray:
        if self._has_tensor:
            return np.array([state.information_state_tensor() for state in states], np.float32)
        return np.array([state.observation_tensor() for state in states], np.float32)


def _load(name: str) -> "pyspiel.Game":
    pyspiel = require("pyspiel", PREFIX + name, "games")
    if "python_" in name:  # These register themselves on import.
        importlib.import_module("open_spiel.python.games")
    short, known = name.partition("(")[0], pyspiel.registered_names()
    if short not in known:
        remedy = did_you_mean(short, known) or " pyspiel.registered_names() lists them."
        raise PlayoutError(f"OpenSpiel has no game {short!r}.{remedy}")
    try:
        with _silenced():
            game = pyspiel.load_game(name)
            game.new_initial_state()
    except (RuntimeError, ValueError, LookupError, TypeError) as error:
        reason = " ".join(str(error).split())[:400].rstrip(".")
        raise PlayoutError(
            f"OpenSpiel cannot load {name}: {reason}. Write parameters as in "
            f"'{PREFIX}liars_dice(numdice=1,dice_sides=4)'."
        ) from None
    return game


def _check(name: str, game: "pyspiel.Game") -> None:
    kind, title, called = game.get_type(), PREFIX + name, name if "(" in name else f"{name}()"
    if game.num_players() != 2:
        raise PlayoutError(f"{title} is not a two-player game: it has {game.num_players()}.")
    if kind.utility.name != "ZERO_SUM":
        utility = kind.utility.name.lower().replace("_", "-")
        remedy = f" Use '{PREFIX}zerosum(game={called})'." * (utility == "constant-sum")
        raise PlayoutError(f"{title} is not zero-sum: its payoffs are {utility}.{remedy}")
    if kind.dynamics.name != "SEQUENTIAL":
        raise PlayoutError(
            f"{title} is not turn-based: its players move at once. "
            f"Use '{PREFIX}turn_based_simultaneous_game(game={called})'."
        )


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """OpenSpiel prints each error from C++ before it raises it."""
    sys.stderr.flush()
    saved, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(nowhere)
