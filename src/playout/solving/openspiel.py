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
    """`name` is OpenSpiel's own string, with any parameters: `liars_dice(dice_sides=4)`.

    Where the players move at once, they take turns here, and none sees the others' choices.
    """

    def __init__(self, name: str) -> None:
        game = _load(name)
        kind = game.get_type()  # Of the game itself: the turn-based form claims to have everything.
        _check(name, game)
        self._simultaneous = kind.dynamics.name == "SIMULTANEOUS"
        if kind.utility.name != "ZERO_SUM" or game.num_players() != 2:
            self.not_zero_sum = _not_zero_sum(name, game)
        if self._simultaneous:
            game = importlib.import_module("pyspiel").convert_to_turn_based(game)
        self._name, self._perfect = name, kind.information.name == "PERFECT_INFORMATION"
        self._has_keys = kind.provides_information_state_string
        self._has_view = kind.provides_observation_string
        self._has_tensor = kind.provides_information_state_tensor
        super().__init__(
            game.new_initial_state, game.num_distinct_actions(), game.max_chance_outcomes()
        )
        self.open_moves = self._perfect and not self._simultaneous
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
        if self._has_keys:
            return super().keys(states)
        if self._simultaneous:  # The wrapped state has only the moves that all have seen.
            seen = (state.simultaneous_game_state().history_str() for state in states)
            return [f"{s.current_player()}: {key}" for s, key in zip(states, seen, strict=True)]
        return [state.history_str() for state in states]

    def view(self, state: "pyspiel.State", seat: int) -> str:
        if self._perfect:
            return str(state.simultaneous_game_state() if self._simultaneous else state).rstrip()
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
    mean_field = game.get_type().dynamics.name == "MEAN_FIELD"
    if mean_field or game.num_players() < 2:
        raise PlayoutError(
            f"{PREFIX}{name} is a {'mean-field' if mean_field else 'one-player'} game, and solve "
            "needs two players or more. Use OpenSpiel's own solvers for it."
        )


def _not_zero_sum(name: str, game: "pyspiel.Game") -> str:
    if (players := game.num_players()) != 2:
        return f"it has {players} players."
    utility, called = game.get_type().utility.name, name if "(" in name else f"{name}()"
    remedy = f" Use '{PREFIX}zerosum(game={called})'." * (utility == "CONSTANT_SUM")
    return f"its payoffs are {utility.lower().replace('_', '-')}.{remedy}"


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
