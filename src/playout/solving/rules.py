"""A game as the solvers use it: its answers checked, and chance played out."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from playout.errors import PlayoutError
from playout.kernels import kernel
from playout.solving.game import CHANCE, OVER, Game, States

MAX_MOVES = 20_000
MAX_PLAYERS = 32
_REQUIRED = ("actions", "initial", "player", "legal", "step", "keys", "returns")

ChanceSeeds = Callable[[np.ndarray], np.ndarray]
"""Gives a uint64 seed for each of these rows of a batch, which are at chance nodes."""

ActionFn = Callable[[int, States, np.ndarray], np.ndarray]
"""From a seat, its states, and which games of the batch those are, to its actions."""

NetworkFn = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From features and legal actions to one row, or one number, for each."""


class NotZeroSum(PlayoutError):
    """The game is not a two-player zero-sum one."""


class Rules:
    """Wraps a `Game`, called `name` in messages."""

    def __init__(self, game: Game, name: str) -> None:
        if missing := [member for member in _REQUIRED if not hasattr(game, member)]:
            raise PlayoutError(
                f"{name} is not a game: it has no {', '.join(missing)}. See docs/games.md."
            )
        if not isinstance(game.actions, int | np.integer) or game.actions < 1:
            raise PlayoutError(f"{name}: actions must be a count of ids, not {game.actions!r}.")
        self.game, self.name, self.actions = game, name, int(game.actions)

    def initial(self, count: int) -> States:
        states = self.game.initial(count)
        if not isinstance(states, np.ndarray) or states.shape[:1] != (count,):
            raise self._broken(f"initial({count}) must give a NumPy array of {count} states")
        return states.copy()

    def player(self, states: States) -> np.ndarray:
        player = self._shaped("player", self.game.player(states), len(states))
        if player.dtype.kind not in "iub" or player.min() < OVER or player.max() >= MAX_PLAYERS:
            raise self._broken(
                f"player must give a seat below {MAX_PLAYERS}, -1 for chance or -2 for the end"
            )
        return player.astype(np.int8)

    def legal(self, states: States) -> np.ndarray:
        legal = self._shaped("legal", self.game.legal(states), len(states), self.actions)
        if not legal.any(axis=1).all():
            raise self._broken("legal gives no action for a state in which a player is to move")
        return legal.astype(bool, copy=False)

    def step(self, states: States, actions: np.ndarray) -> States:
        return self._like("step", self.game.step(states.copy(), actions), states)

    def chances(self, states: States) -> np.ndarray:
        if not hasattr(self.game, "chances"):
            raise self._broken("a game with chance needs chances or sample")
        chances = np.asarray(self.game.chances(states), np.float64)
        if chances.ndim != 2 or len(chances) != len(states):
            raise self._broken(f"chances must have shape [B, outcomes], not {chances.shape}")
        if not (chances.min() >= 0 and np.abs(chances.sum(axis=1) - 1).max() < 1e-5):
            raise self._broken("each row of chances must be probabilities that sum to 1")
        return chances

    def sample(self, states: States, seeds: np.ndarray) -> States:
        if hasattr(self.game, "sample"):
            return self._like("sample", self.game.sample(states, seeds), states)
        return self.step(states, pick(self.chances(states), uniforms(seeds)))

    def keys(self, states: States) -> list[str]:
        keys = list(self.game.keys(states))
        if len(keys) != len(states) or not all(isinstance(key, str) for key in keys):
            raise self._broken("keys must give one string for each state")
        return keys

    def payoffs(self, states: States) -> np.ndarray:
        """`[B, players]`: every seat's return."""
        returns = np.asarray(self.game.returns(states), np.float64)
        if returns.ndim != 2 or len(returns) != len(states) or returns.shape[1] > MAX_PLAYERS:
            raise self._broken(
                f"returns must give shape [B, players], for up to {MAX_PLAYERS} players, "
                f"not {returns.shape}"
            )
        if not np.isfinite(returns).all():
            raise self._broken("returns holds NaN or infinity")
        return returns

    def returns(self, states: States) -> np.ndarray:
        """Seat 0's, in a two-player zero-sum game."""
        payoffs = self.payoffs(states)
        if reason := not_zero_sum(payoffs):
            raise NotZeroSum(f"{self.name} {reason}.")
        return payoffs[:, 0]

    def observe(self, states: States) -> np.ndarray:
        """What a memory stores of each state. `features` turns that into a network's inputs."""
        if not hasattr(self.game, "features"):
            reason = getattr(self.game, "no_features", "it has no `features`")
            raise PlayoutError(
                f"A network cannot see {self.name}: {reason}. If it is small, use --algo cfr."
            )
        features = np.asarray(self.game.features(states))
        if features.ndim != 2 or len(features) != len(states) or features.dtype.kind not in "biuf":
            raise self._broken(f"features must be numbers [B, width], not {features.shape}")
        return features if features.itemsize <= 2 else features.astype(np.float32, copy=False)

    def features(self, seat: int, observations: np.ndarray) -> np.ndarray:
        return observations

    def apply(
        self, network: NetworkFn, seat: int, observations: np.ndarray, legal: np.ndarray
    ) -> np.ndarray:
        """One call of a network for all of these observations of `seat`."""
        return network(observations, legal)

    def resolve_chance(self, states: States, seeds: ChanceSeeds) -> np.ndarray:
        """Play out chance in place, and give who is then to move."""
        player = self.player(states)
        for _ in range(MAX_MOVES):
            rows = np.flatnonzero(player == CHANCE)
            if not len(rows):
                return player
            states[rows] = after = self.sample(states[rows], seeds(rows))
            player[rows] = self.player(after)
        raise self.too_long()

    def play(
        self, count: int, choose: ActionFn, seeds: ChanceSeeds, paid: int | None = None
    ) -> np.ndarray:
        """Play `count` games side by side. `seeds` is indexed by game.

        Gives the payoffs of the seat `paid`, or else the `returns` of a zero-sum game.
        """
        states, games, returns = self.initial(count), np.arange(count), np.zeros(count)
        for _ in range(MAX_MOVES):
            player = self.resolve_chance(states, lambda rows: seeds(games[rows]))  # noqa: B023
            if (over := player == OVER).any():
                ends = states[over]
                won = self.returns(ends) if paid is None else self.payoffs(ends)[:, paid]
                returns[games[over]] = won
                if over.all():
                    return returns
                states, games, player = states[~over], games[~over], player[~over]
            actions = np.empty(len(states), np.int64)
            for seat in range(player.max() + 1):
                if len(rows := np.flatnonzero(player == seat)):
                    actions[rows] = choose(seat, states[rows], games[rows])
            states = self.step(states, actions)
        raise self.too_long()

    def too_long(self) -> PlayoutError:
        return PlayoutError(f"A game of {self.name} is not over after {MAX_MOVES:,} moves.")

    def _shaped(self, method: str, answer: ArrayLike, *shape: int) -> np.ndarray:
        if np.shape(answer) != shape:
            raise self._broken(f"{method} must give shape {shape}, not {np.shape(answer)}")
        return np.asarray(answer)

    def _like(self, method: str, after: States, before: States) -> States:
        after = self._shaped(method, after, *before.shape)
        if after.dtype != before.dtype:
            raise self._broken(f"{method} turned states of {before.dtype} into {after.dtype}")
        return after

    def _broken(self, what: str) -> PlayoutError:
        return PlayoutError(f"{self.name} breaks the Game contract: {what}.")


def not_zero_sum(payoffs: np.ndarray, total: float = 0.0) -> str:
    """Why these endings are not those of two players who share `total`, or "" if they are."""
    if (players := payoffs.shape[1]) != 2:
        return f"has {players} player{'s' * (players != 1)}"
    uneven = np.abs(payoffs.sum(axis=1) - total) > 1e-6 * np.abs(payoffs).max(axis=1) + 1e-12
    if not uneven.any():
        return ""
    one, other = payoffs[uneven][0]
    return f"is not zero-sum (one of its endings pays {one:g} and {other:g})"


def seeds_from(rng: np.random.Generator) -> ChanceSeeds:
    return lambda rows: rng.bit_generator.random_raw(len(rows))


def seed_streams(positions: np.ndarray) -> ChanceSeeds:
    """A SplitMix64 stream for each row, whose uint64 position advances in place.

    Rows that start alike get the same seed at their first chance node, their second, and so on.
    """

    def seeds(rows: np.ndarray) -> np.ndarray:
        positions[rows] = z = positions[rows] + np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ z >> 30) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ z >> 27) * np.uint64(0x94D049BB133111EB)
        return z ^ z >> 31

    return seeds


def uniforms(seeds: np.ndarray) -> np.ndarray:
    """From uint64 seeds to uniform numbers below 1."""
    return (seeds >> np.uint64(11)) * 2.0**-53


@kernel()
def pick(weights: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """A column of each row, in proportion to its weight. One of weight 0 is never picked."""
    picks = np.zeros(len(weights), np.int64)
    for row in range(len(weights)):
        left = 0.0
        for column in range(weights.shape[1]):
            left += weights[row, column]
        left *= draws[row]
        for column in range(weights.shape[1]):
            if weights[row, column] > 0:
                picks[row] = column
                left -= weights[row, column]
                if left < 0:
                    break
    return picks
