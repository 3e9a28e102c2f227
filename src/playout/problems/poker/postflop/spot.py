"""From settings to a checked spot, and to its solver."""

from typing import NamedTuple

import numpy as np

from playout.errors import PlayoutError
from playout.problems.poker.cards import parse_cards, spell
from playout.problems.poker.hands import unblocked
from playout.problems.poker.postflop import tree
from playout.problems.poker.postflop.capacity import check_fits
from playout.problems.poker.postflop.config import PostflopConfig
from playout.problems.poker.postflop.locks import Lock, parse_locks
from playout.problems.poker.postflop.ranges import beside, parse_range
from playout.problems.poker.postflop.runouts import CARD_SWAPS, Runouts, symmetries
from playout.problems.poker.postflop.sizes import Size, parse_sizes
from playout.problems.poker.postflop.solver import Solver
from playout.problems.poker.postflop.tree import PLAYERS, STREETS, Betting
from playout.workers.pool import cores

# The solver takes blocked hands out of a float32 total, so what is left must not be too small.
_LEAST_MEETING = 1e-3


class Spot(NamedTuple):
    betting: Betting
    runouts: Runouts
    ranges: np.ndarray  # [2, 1326]
    locks: list[Lock]

    def solver(self, workers: int | None) -> Solver:
        solver = Solver(self.betting, self.runouts, self.ranges, workers or cores())
        for lock in self.locks:
            solver.lock(self.runouts.cards.index(lock.board), lock.node, lock.strategy)
        return solver


def read_spot(config: PostflopConfig, solving: bool = True) -> Spot:
    """Refuses bad input, and a tree that is too large, before anything is compiled."""
    board = parse_cards(config.board or "")
    if not 3 <= len(board) <= 5:
        raise PlayoutError(
            f"A board has 3, 4 or 5 cards, as in Td9d6h, and {config.board!r} has {len(board)}."
        )
    ranges = np.array([_range(getattr(config, name), f"--{name}", board) for name in PLAYERS])
    _check_they_meet(ranges)
    betting = Betting(
        street=len(board) - 3,
        pot=config.pot or 0,
        stack=config.stack or 0,
        bets=tuple(_sizes(config, street, "bets") for street in STREETS),
        raises=tuple(_sizes(config, street, "raises") for street in STREETS),
        max_raises=config.max_raises,
        all_in_at=config.all_in_at / 100,
    )
    swaps = symmetries(board, [ranges]) if config.isomorphism else [0]
    runouts, locks = Runouts(board, swaps), []
    check_fits(betting, runouts, ranges, config.memory_gb, solving)
    if config.locks:
        locks = parse_locks(config.locks, tree.build(betting), board, ranges)
        dealt = [card for lock in locks for card in lock.board[len(board) :]]
        kept = symmetries(board, [lock.strategy for lock in locks])
        swaps = [s for s in swaps if s in kept and CARD_SWAPS[s, dealt].tolist() == dealt]
        runouts = Runouts(board, swaps)
        check_fits(betting, runouts, ranges, config.memory_gb, solving)
    return Spot(betting, runouts, ranges, locks)


def _range(text: str, flag: str, board: list[int]) -> np.ndarray:
    weights = parse_range(text, flag)
    if not weights.any():
        raise PlayoutError(f"{flag} has no hand with a weight above 0. Give one such as 'TT+,AK'.")
    if not (weights := weights * beside(board)).any():
        raise PlayoutError(
            f"{flag} is empty after the board: every hand of {text.strip()[:60]!r} has one of "
            f"{spell(board, ' ')}. Widen the range."
        )
    return weights


def _check_they_meet(ranges: np.ndarray) -> None:
    shares = ranges / ranges.sum(axis=1, keepdims=True)
    if not (meeting := shares[0] @ unblocked(shares[1])):
        raise PlayoutError(
            "Every hand of --oop shares a card with every hand of --ip. Widen one of the ranges."
        )
    if meeting < _LEAST_MEETING:
        raise PlayoutError(
            f"By weight, over {1 - _LEAST_MEETING:.1%} of the pairs of hands from --oop and --ip "
            "share a card, and rounding would hide the rest. Drop the hands that hold that card."
        )


def _sizes(config: PostflopConfig, street: str, kind: str) -> tuple[tuple[Size, ...], ...]:
    """Each player's sizes of bets or of raises on this street."""
    name = kind if getattr(config, f"{street}_{kind}") is None else f"{street}_{kind}"
    flag, text = f"--{name.replace('_', '-')}", getattr(config, name)
    first, slash, second = text.partition("/")
    if slash and first.strip()[-1:].isdigit():
        raise PlayoutError(f"{flag} has a fraction in {text!r}. Give a percentage, such as 33%.")
    padded = " " * len(first + slash) + second  # So that an error has its place in the whole text.
    parts = first, padded if slash else first
    return tuple(parse_sizes(part, flag, kind == "raises") for part in parts)
