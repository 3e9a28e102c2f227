"""External-sampling traversals (Lanctot et al., 2009), many at once, a level at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from playout.errors import PlayoutError
from playout.replay.blocks import Columns
from playout.solving.game import OVER
from playout.solving.players import Networks, Weights, regret_matching
from playout.solving.rules import MAX_MOVES, Rules, pick, seed_streams, uniforms

_MAX_NODES = 5_000_000


class Samples(NamedTuple):
    """Rows of `observation`, `mask` and `target`, in pieces."""

    advantages: list[Columns]  # At the traverser's decisions.
    strategies: list[Columns]  # At the opponent's.


class Traverser:
    """Deep CFR's worker. Advantages come out in units of `unit`."""

    def __init__(self, rules: Rules, unit: float) -> None:
        self._rules, self._unit = rules, unit

    def traverse(
        self, seat: int, networks: Sequence[Weights], count: int, seed: Sequence[int]
    ) -> Samples:
        """Try every move of `seat`, and sample those of the opponent and of chance.

        The branches of one traversal share their random numbers. That biases nothing, and takes
        much of the noise out of the differences between moves.
        """
        rules, rng = self._rules, np.random.default_rng(seed)
        current = Networks(rules, networks, regret_matching)
        samples, nodes = Samples([], []), 0
        levels: list[tuple[np.ndarray, np.ndarray, np.ndarray, Columns | None]] = []
        states = rules.initial(count)
        chance, moves = rng.bit_generator.random_raw((2, count))
        while len(states):
            nodes += len(states)
            if len(levels) > MAX_MOVES:
                raise rules.too_long()
            if nodes > _MAX_NODES:
                raise PlayoutError(
                    f"A batch of traversals of {rules.name} has passed {_MAX_NODES:,} nodes, as "
                    "Deep CFR tries every move of one seat. Use --algo nfsp for so long a game."
                )
            player = rules.resolve_chance(states, seed_streams(chance))
            values = np.zeros(len(states))
            if (over := player == OVER).any():
                values[over] = rules.returns(states[over]) * (1 - 2 * seat) / self._unit
            mine, theirs = np.flatnonzero(player == seat), np.flatnonzero(player == 1 - seat)
            parents, actions, own = theirs, np.empty(0, np.int64), None
            if len(theirs):
                strategy = self._rows(current, 1 - seat, states[theirs])
                samples.strategies.append(strategy)
                actions = pick(strategy["target"], uniforms(seed_streams(moves)(theirs)))
            if len(mine):
                own = self._rows(current, seat, states[mine])
                rows, tried = np.nonzero(own["mask"])
                parents = np.concatenate([theirs, mine[rows]])
                actions = np.concatenate([actions, tried])
            chance, moves = chance[parents], moves[parents]
            levels.append((values, mine, theirs, own))
            states = rules.step(states[parents], actions) if len(parents) else states[:0]

        below = np.empty(0)
        for values, mine, theirs, own in reversed(levels):
            values[theirs] = below[: len(theirs)]
            if own is not None:
                outcomes = np.zeros(own["mask"].shape, np.float32)
                outcomes[own["mask"]] = below[len(theirs) :]
                values[mine] = expected = np.einsum("ba,ba->b", outcomes, own["target"])
                advantages = (outcomes - expected[:, None]) * own["mask"]
                samples.advantages.append(own | {"target": advantages})
            below = values
        return samples

    def _rows(self, current: Networks, seat: int, states: np.ndarray) -> Columns:
        rows = {"observation": self._rules.observe(states), "mask": self._rules.legal(states)}
        return rows | {"target": current.from_observations(seat, rows["observation"], rows["mask"])}
