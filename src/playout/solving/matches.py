"""Duplicate matches: each deal is played once with the policy in each seat."""

from collections.abc import Callable

import numpy as np

from playout.solving.game import States
from playout.solving.players import Player
from playout.solving.results import Match
from playout.solving.rules import Rules, pick, seed_streams

_Z_95 = 1.959964


def duplicate(
    rules: Rules,
    player: Player,
    opponent: Player,
    deals: int,
    seed: int,
    tick: Callable[[int], None] = lambda _: None,
    players: int = 2,
) -> np.ndarray:
    """`player`'s mean return over the games of each deal. `opponent` has all the other seats."""
    returns = []
    for start in range(0, deals, player.batch):
        count, seeds = min(player.batch, deals - start), [seed, 6, start]
        total = np.zeros(count)
        for own in range(players):
            seats = [player if seat == own else opponent for seat in range(players)]
            total += _play(rules, seats, own, count, seeds)
        returns.append(total / players)
        tick(start + count)
    return np.concatenate(returns)


def summary(opponent: str, returns: np.ndarray) -> Match:
    """The mean, with its 95% interval by the normal approximation."""
    mean = float(returns.mean())
    if len(returns) < 2:
        return Match(opponent, len(returns), mean, None, None)
    margin = _Z_95 * float(returns.std(ddof=1)) / len(returns) ** 0.5
    return Match(opponent, len(returns), mean, mean - margin, mean + margin)


def _play(rules: Rules, seats: list[Player], paid: int, count: int, seeds: list[int]) -> np.ndarray:
    rng = np.random.default_rng(seeds)
    chance, draws = (
        seed_streams(rng.bit_generator.random_raw(count)),
        rng.random((len(seats), count)),
    )

    def choose(seat: int, states: States, games: np.ndarray) -> np.ndarray:
        policy = seats[seat].sampling_policy(seat, states, draws[seat, games])
        return pick(policy, rng.random(len(games)))

    return rules.play(count, choose, chance, paid)
