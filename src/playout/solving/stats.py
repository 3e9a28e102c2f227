"""Statistics of a game from random play, and estimates of the size of its tree."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from playout.errors import PlayoutError
from playout.solving.config import MAX_TRAVERSAL
from playout.solving.game import CHANCE, States
from playout.solving.rules import MAX_MOVES, Rules, pick, seeds_from

_PROBES = 400
_GAMES = 32


class GameStats(NamedTuple):
    width: int  # Of the features.
    unit: float  # The typical size of a return. Networks learn in this unit.
    moves: float  # Decisions in a game, on average.
    traversal: float  # Nodes in one of Deep CFR's traversals, or some number past its limit.


def game_stats(rules: Rules) -> GameStats:
    """Play a few random games. That also puts the game through the checks of `Rules`."""
    rng = np.random.default_rng(0)
    widths, moves = set(), 0

    def choose(seat: int, states: States, _games: np.ndarray) -> np.ndarray:
        nonlocal moves
        moves += len(states)
        features = rules.features(seat, rules.observe(states[:4]))
        if not np.isfinite(features).all():
            raise PlayoutError(f"The features of {rules.name} hold NaN or infinity.")
        widths.add(features.shape[1])
        return pick(rules.legal(states).astype(np.float32), rng.random(len(states)))

    returns = rules.play(_GAMES, choose, seeds_from(rng))
    if len(widths) != 1:
        raise PlayoutError(
            f"The features of {rules.name} must have one width, not {sorted(widths)}."
            if widths
            else f"No player ever moves in {rules.name}, so there is nothing to solve."
        )
    decided = returns[returns != 0]
    unit = math.sqrt(np.mean(decided**2)) if len(decided) else 1.0
    traversal = max(count_nodes(rules, MAX_TRAVERSAL, seat) for seat in (0, 1))
    return GameStats(widths.pop(), unit, moves / _GAMES, traversal)


def observation_layout(rules: Rules) -> dict[str, tuple[tuple[int, ...], DTypeLike]]:
    """The columns in which a memory stores what a player sees."""
    seeds = seeds_from(np.random.default_rng(0))
    while True:  # Chance may end a game before anyone moves.
        states = rules.initial(1)
        if rules.resolve_chance(states, seeds)[0] >= 0:
            row = rules.observe(states)
            return {"observation": (row.shape[1:], row.dtype), "mask": ((rules.actions,), bool)}


def count_nodes(rules: Rules, limit: float, traverser: int | None = None) -> float:
    """An estimate of the tree's size, which stops once it is past `limit`.

    It follows a few hundred nodes of each level (stochastic enumeration; Rubinstein, 2013). With
    a `traverser`, it is the size of one traversal, in which only that seat's moves branch.
    """
    rng = np.random.default_rng(0)
    states = rules.initial(1 if traverser is None else _PROBES)
    total, each = 0.0, 1 / len(states)
    for _ in range(MAX_MOVES):
        if traverser is None:
            player = rules.player(states)
        else:
            player = rules.resolve_chance(states, seeds_from(rng))
        total += each * len(states)
        if total > limit:
            return total
        parents, actions, _ = branches(rules, states, player)
        if not len(parents):
            return total
        if traverser is not None:
            order = rng.permutation(len(parents))
            kept = player[parents] == traverser
            kept[order[np.unique(parents[order], return_index=True)[1]]] = True
            parents, actions = parents[kept], actions[kept]
        chosen = rng.permutation(len(parents))[:_PROBES]
        each *= len(parents) / len(chosen)
        states = rules.step(states[parents[chosen]], actions[chosen])
    raise rules.too_long()


def branches(
    rules: Rules, states: States, player: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every edge out of these states, in order: its row, its action, and its chance or 1."""
    parts = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
    for chosen, weigh in ((player >= 0, rules.legal), (player == CHANCE, rules.chances)):
        if len(rows := np.flatnonzero(chosen)):
            weights = weigh(states[rows])
            row, action = np.nonzero(weights)
            parts.append((rows[row], action, weights[row, action]))
    parents, actions, chances = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(parents, kind="stable")
    return parents[order], actions[order], chances[order]
