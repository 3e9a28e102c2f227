"""A solved game's policy, as `playout.load` gives it."""

import functools
import json
from collections.abc import Callable, Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from playout.errors import PlayoutError, did_you_mean
from playout.runs.files import Tree
from playout.solving import players
from playout.solving.game import CHANCE, OVER, State, States
from playout.solving.players import Past, Player
from playout.solving.rules import Rules


@runtime_checkable
class HasHistory(Protocol):
    """A state of OpenSpiel."""

    def history(self) -> list[int]: ...


History = Sequence[int] | np.ndarray
Situation = str | History | HasHistory


def pack_keys(keys: list[str]) -> np.ndarray:
    return np.frombuffer(json.dumps(keys).encode(), np.uint8)


class GamePolicy:
    """A situation is an information state's key, an OpenSpiel state, or a history.

    A history lists every action id from the start, with the outcomes of chance. Only a game whose
    tree fits is asked by key. Any game of your own can be asked about one of its states as `state`.
    """

    def __init__(self, stored: Tree, average: str, rules: Callable[[], Rules]) -> None:
        self._stored, self._policy = stored, stored["policies"][average]
        self._rules = functools.cache(rules)  # A table that is asked by key needs no game.

    def probabilities(
        self, situation: Situation | None = None, *, state: State | None = None
    ) -> dict[int, float]:
        """The chance of each legal action, by its id."""
        if isinstance(situation, str):
            return self._by_key(situation)
        if state is not None:
            return self._answers(*self._single(state))[0]
        history = situation.history() if isinstance(situation, HasHistory) else situation
        if not isinstance(history, Sequence | np.ndarray):
            raise PlayoutError(f"Give a key, a history or an OpenSpiel state, not {situation!r}.")
        return self._answers(*self._follow(self._rules().initial(1), history, history))[0]

    def act(
        self,
        situation: Situation | None = None,
        *,
        state: State | None = None,
        rng: np.random.Generator | None = None,
    ) -> int:
        """An action id, drawn by those chances. Always taking the likeliest is exploitable."""
        chances = self.probabilities(situation, state=state)
        return int(np.random.default_rng(rng).choice(list(chances), p=list(chances.values())))

    @functools.cached_property
    def _player(self) -> Player:
        return players.from_stored(self._policy, self._rules(), lambda: self._rows)

    @functools.cached_property
    def _rows(self) -> dict[str, int]:
        return key_rows(self._stored)

    def _by_key(self, key: str) -> dict[int, float]:
        if "table" not in self._policy:
            raise PlayoutError(
                "This policy is a network, and has no table of keys. Give a history or a state; "
                "for poker, use hand(...) or range(...)."
            )
        if key not in self._rows:
            near = did_you_mean(key, self._rows) if len(self._rows) < 5000 else ""
            example = near or f" One is {next(iter(self._rows))!r}."
            raise PlayoutError(f"There is no information state {key!r}.{example}")
        row = self._rows[key]
        return by_action(self._policy["table"][row], self._stored["legal"][row])

    def _single(self, state: State) -> tuple[States, Past]:
        if "mixture" in self._policy:
            raise PlayoutError(
                "The exact average depends on the player's earlier moves. Give a history, "
                'or load the run with average="network".'
            )
        states = self._rules().initial(1)
        try:
            states[0] = state
        except (TypeError, ValueError) as error:
            raise PlayoutError(f"That is not one state of the game: {error}.") from None
        return self._follow(states, (), ())

    def _follow(
        self, states: States, actions: History, names: History | Sequence[str]
    ) -> tuple[States, Past]:
        """Take the same actions in all of these states, which differ only in what is private."""
        rules, decisions = self._rules(), []
        for number, (action, name) in enumerate(zip(actions, names, strict=True), 1):
            player = rules.player(states)[0]
            if player == CHANCE and not hasattr(rules.game, "chances"):
                raise PlayoutError(
                    f"{rules.name} does not list its chance, so it has no histories. "
                    "Give state=; for poker, use hand(...) or range(...)."
                )
            if player == OVER:
                raise PlayoutError(f"The game is over before move {number}, {name!r}.")
            options = (rules.chances if player == CHANCE else rules.legal)(states[:1])[0]
            if not isinstance(action, int | np.integer) or action not in np.flatnonzero(options):
                raise PlayoutError(f"Move {number}, {name!r}, is not legal at that point.")
            decisions.append((player, states, int(action)))
            states = rules.step(states, np.full(len(states), action))
        if (seat := rules.player(states)[0]) < 0:
            why = "the game is over" if seat == OVER else "chance comes next"
            raise PlayoutError(f"No player is to move there: {why}.")
        return states, [(before, action) for who, before, action in decisions if who == seat]

    def _answers(self, states: States, past: Past) -> list[dict[int, float]]:
        rules = self._rules()
        policy = self._player.probabilities(int(rules.player(states)[0]), states, past)
        policy = policy / policy.sum(axis=1, keepdims=True, dtype=np.float64)
        return list(map(by_action, policy, rules.legal(states)))


def key_rows(stored: Tree) -> dict[str, int]:
    return {key: row for row, key in enumerate(json.loads(stored["keys"].tobytes()))}


def by_action(policy: np.ndarray, legal: np.ndarray) -> dict[int, float]:
    return dict(zip(np.flatnonzero(legal).tolist(), policy[legal].tolist(), strict=True))
