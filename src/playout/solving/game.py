"""The Game contract: all that a solver sees of a game."""

from typing import Any, Protocol

import numpy as np

CHANCE = -1
OVER = -2

States = np.ndarray
"""A batch of states along the first axis. The other axes and the dtype never change."""

State = Any
"""One row of `States`: an array, a number or an object, as the game chooses."""


class Game(Protocol):
    """A turn-based game, on batches of states. The neural solvers need two players and a zero sum.

    A method is given only states that it makes sense for, and never an empty batch.

    A game with chance has one of these as well. Only the first allows exact solving and evaluation.

    - `chances(states)`: `[B, outcomes]` probabilities. `step` then takes the outcome as its action.
    - `sample(states, seeds)`: the states after chance, each decided by its own uint64 seed.

    The neural solvers need `features(states)`: `[B, width]` numbers, of about unit size, that
    depend only on what the player to move knows.

    `playout play` uses these where they exist: `view(state, seat)`, the text that a seat may see;
    `move_name(state, action)`; and `open_moves = True`, if each player sees the other's moves.
    """

    @property
    def actions(self) -> int:
        """How many action ids there are."""

    def initial(self, count: int) -> States:
        """`count` copies of the state before anything has happened."""

    def player(self, states: States) -> np.ndarray:
        """`[B]`: the seat to move, from 0, or `CHANCE` (-1), or `OVER` (-2)."""

    def legal(self, states: States) -> np.ndarray:
        """Bool `[B, actions]`, for the player to move."""

    def step(self, states: States, actions: np.ndarray) -> States:
        """The states after these actions."""

    def keys(self, states: States) -> list[str]:
        """Each information state: all that the player to move has seen and done, as text."""

    def returns(self, states: States) -> np.ndarray:
        """`[B, players]`: what each seat has won, once the game is over."""
