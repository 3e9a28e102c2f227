"""A person against a bot, on standard input and output."""

import contextlib
import io
import itertools
import sys
from collections.abc import Sequence

import numpy as np

from playout.solving.game import OVER, State, States
from playout.solving.players import Player
from playout.solving.rules import Rules, pick, seeds_from

_QUIT = ("q", "quit", "exit")


class Terminal:
    def __init__(self, rules: Rules, bot: Player, seed: int | None, players: int = 2) -> None:
        self._rules, self._game, self._bot, self._players = rules, rules.game, bot, players
        self._chance, self._moves = np.random.default_rng(seed).spawn(2)

    def play(self, games: int | None, seat: int | None) -> list[float]:
        """Play until the count, `quit`, Ctrl-C or the end of input. Gives the person's returns."""
        if isinstance(sys.stdin, io.TextIOWrapper):
            with contextlib.suppress(io.UnsupportedOperation):
                sys.stdin.reconfigure(errors="replace")
        returns: list[float] = []
        try:
            for number in itertools.islice(itertools.count(), games):
                mine = number % self._players if seat is None else seat
                print(f"\nGame {number + 1} of {self._rules.name}. You have seat {mine}.")
                payoffs = self._one_game(mine)
                returns.append(won := float(payoffs[mine]) + 0.0)
                nothing = "You win 0" if payoffs.any() else "A draw"
                outcome = f"You {'win' if won > 0 else 'lose'} {abs(won):g}" if won else nothing
                print(f"{outcome}. Your total is {sum(returns):+g}.")
        except (EOFError, KeyboardInterrupt):
            print()
        return returns

    def _one_game(self, seat: int) -> np.ndarray:
        rules, draw = self._rules, self._moves.random(1)
        states = rules.initial(1)
        while (player := int(rules.resolve_chance(states, seeds_from(self._chance))[0])) != OVER:
            if player == seat:
                action = self._ask(states, seat)
            else:
                policy = self._bot.sampling_policy(player, states, draw)
                action = int(pick(policy, self._moves.random(1))[0])
                seen = getattr(self._game, "open_moves", False)
                print(f"The bot: {self._name(states[0], action)}" if seen else "The bot moves.")
            states = rules.step(states, np.array([action]))
        if hasattr(self._game, "view"):
            print(self._game.view(states[0], seat))
        return rules.payoffs(states)[0]

    def _ask(self, states: States, seat: int) -> int:
        game, legal = self._game, np.flatnonzero(self._rules.legal(states)[0]).tolist()
        print(game.view(states[0], seat) if hasattr(game, "view") else self._rules.keys(states)[0])
        names = {action: self._name(states[0], action) for action in legal}
        menu = "  ".join(f"[{action}] {name}" for action, name in names.items())
        while True:
            print(menu)
            typed = input("Your move: ")
            if not sys.stdin.isatty():
                print(typed)
            meant = matching_moves(typed, names, getattr(game, "MOVES", ()))
            if typed.strip().lower() in _QUIT and typed.strip() not in names.values():
                raise EOFError
            if len(meant) == 1:
                return meant[0]
            problem = "could be more than one move" if meant else "is not a legal move here"
            print(f"{typed.strip()!r} {problem}. Type a name or a number from the list, or quit.")

    def _name(self, state: State, action: int) -> str:
        game = self._game
        return game.move_name(state, action) if hasattr(game, "move_name") else str(action)


def matching_moves(typed: str, names: dict[int, str], words: Sequence[str]) -> list[int]:
    """The legal actions that the text could mean: by name, by number, or by part of a name.

    `words` are names by action id that hold in every state, as "call" does for a check.
    """
    text = " ".join(typed.strip("\ufeff").split())
    plain = text.casefold().replace(" ", "")
    folded = {action: name.casefold().replace(" ", "") for action, name in names.items()}
    is_word = plain[:1].isalpha()
    readings = (
        [action for action, name in names.items() if name == text],
        [action for action, name in folded.items() if name == plain],
        [action for action in names if plain.strip("[]") == str(action)],
        [action for action in names if plain in words[action : action + 1]],
        [action for action, name in folded.items() if is_word and name.startswith(plain)],
        [action for action, name in folded.items() if len(plain) > 2 and plain in name],
    )
    return next(filter(None, readings), [])
