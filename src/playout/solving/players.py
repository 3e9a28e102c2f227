"""Ways of choosing moves: by a table, by a network, by a mixture of networks, or at random.

Networks are run in NumPy here. Batches have a new size at every level of a game, for which JAX
would compile again, and workers that only traverse need not import it.
"""

from collections.abc import Callable, Sequence

import numpy as np

from playout.errors import PlayoutError
from playout.runs.files import Tree
from playout.solving.exploitability import realization
from playout.solving.game import States
from playout.solving.rules import NetworkFn, Rules
from playout.solving.tree import GameTree

Weights = dict[str, np.ndarray]

Past = Sequence[tuple[States, int]]
"""The same seat's earlier decisions in each game of a batch, and the action that it took."""

_BLOCK = 2048  # Rows at a time, which keeps a layer in the cache.


def forward(weights: Weights, features: np.ndarray) -> np.ndarray:
    """The last layer's outputs of a network that `Inputs.network` made."""
    depths = [d for d in range(len(weights)) if f"network/torso.layers.{d}.bias" in weights]
    outputs = np.empty((len(features), len(weights["network/head.layer.bias"])), np.float32)
    for start in range(0, len(features), _BLOCK):
        x = features[start : start + _BLOCK].astype(np.float32, copy=False)
        for depth in depths:
            layer, norm = f"network/torso.layers.{depth}", f"network/torso.norms.{depth}"
            x = x @ weights[f"{layer}.weight"]
            x += weights[f"{layer}.bias"]
            if f"{norm}.gain" in weights:
                x -= (x @ np.full(x.shape[1], 1 / x.shape[1], np.float32))[:, None]
                x *= (np.einsum("bw,bw->b", x, x)[:, None] / x.shape[1] + 1e-5) ** -0.5
                x *= weights[f"{norm}.gain"]
                x += weights[f"{norm}.bias"]
            np.maximum(x, 0, out=x)
        outputs[start : start + _BLOCK] = x @ weights["network/head.layer.weight"]
    return outputs + weights["network/head.layer.bias"]


def regret_matching(advantages: np.ndarray, legal: np.ndarray) -> np.ndarray:
    """In proportion to the positive advantages, or evenly over the best if none is positive."""
    masked = np.where(legal.T, advantages.T, -np.inf).copy()  # NumPy reduces long rows faster.
    top = masked.max(axis=0)
    shares = np.where(top > 0, np.maximum(masked, 0), masked == top)
    return (shares / shares.sum(axis=0)).T.copy()


def softmax(logits: np.ndarray, legal: np.ndarray) -> np.ndarray:
    masked = np.where(legal.T, logits.T, -np.inf).copy()
    shares = np.exp(masked - masked.max(axis=0))
    return (shares / shares.sum(axis=0)).T.copy()


def network_fn(weights: Weights, rule: NetworkFn) -> NetworkFn:
    return lambda features, legal: rule(forward(weights, features), legal)


class Player:
    """A policy for every seat."""

    batch = 4096  # How many games it plays side by side in a match.

    def probabilities(self, seat: int, states: States, past: Past = ()) -> np.ndarray:
        """`[B, actions]`, in states in which `seat` is to move."""
        raise NotImplementedError

    def sampling_policy(self, seat: int, states: States, draws: np.ndarray) -> np.ndarray:
        """What to sample moves from. `draws` has a number below 1 that lasts through each game."""
        return self.probabilities(seat, states)

    def table(self, tree: GameTree) -> np.ndarray:
        """The policy in every information state."""
        raise NotImplementedError


class Uniform(Player):
    def __init__(self, rules: Rules) -> None:
        self._rules = rules

    def probabilities(self, seat: int, states: States, past: Past = ()) -> np.ndarray:
        legal = self._rules.legal(states)
        return legal / legal.sum(axis=1, keepdims=True)


class Table(Player):
    """A row for each key."""

    def __init__(self, rules: Rules, rows: dict[str, int], table: np.ndarray) -> None:
        self._rules, self._rows, self._table = rules, rows, table

    def probabilities(self, seat: int, states: States, past: Past = ()) -> np.ndarray:
        return self._look_up(self._rules.keys(states), self._rules.legal(states))

    def table(self, tree: GameTree) -> np.ndarray:
        return self._look_up(tree.keys, tree.legal)

    def _look_up(self, keys: list[str], legal: np.ndarray) -> np.ndarray:
        rows = np.array([self._rows.get(key, -1) for key in keys])
        found = self._table[rows]
        if (strange := (rows < 0) | (found * ~legal).any(axis=1)).any():
            raise PlayoutError(
                f"The run was not made on this game: it does not know {self._rules.name}'s "
                f"information state {keys[strange.argmax()]!r}. Give the same game."
            )
        return found


class Networks(Player):
    """A network for each seat, and the rule that turns its outputs into probabilities."""

    def __init__(self, rules: Rules, seats: Sequence[Weights], rule: NetworkFn) -> None:
        self._rules, self._networks = rules, [network_fn(weights, rule) for weights in seats]

    def probabilities(self, seat: int, states: States, past: Past = ()) -> np.ndarray:
        return self.from_observations(seat, self._rules.observe(states), self._rules.legal(states))

    def from_observations(
        self, seat: int, observations: np.ndarray, legal: np.ndarray
    ) -> np.ndarray:
        return self._rules.apply(self._networks[seat], seat, observations, legal)

    def table(self, tree: GameTree) -> np.ndarray:
        assert tree.features is not None
        parts = [
            self._networks[seat](tree.features[tree.of(seat)], tree.legal[tree.of(seat)])
            for seat in (0, 1)
        ]
        table = np.concatenate(parts, dtype=np.float64)
        return table / table.sum(axis=1, keepdims=True)


class Mixture(Player):
    """The exact average of Single Deep CFR (Steinberger, 2019): iteration t counts t times.

    To play it, draw one iteration's network for a whole game. To query it, weigh each network by
    how likely it was to make the player's own earlier moves.
    """

    def __init__(self, rules: Rules, stacks: Sequence[Weights]) -> None:
        count = len(next(iter(stacks[0].values())))
        seats = ([{name: w[t] for name, w in s.items()} for s in stacks] for t in range(count))
        self._players = [Networks(rules, weights, regret_matching) for weights in seats]
        self._rules, self._weights = rules, np.arange(1.0, count + 1)

    def probabilities(self, seat: int, states: States, past: Past = ()) -> np.ndarray:
        total, unreached = np.zeros((2, len(states), self._rules.actions))
        every = np.concatenate([*(before for before, _ in past), states])
        seen = self._rules.observe(every), self._rules.legal(every)
        for weight, player in zip(self._weights, self._players, strict=True):
            *earlier, now = np.split(player.from_observations(seat, *seen), len(past) + 1)
            reach = np.full(len(states), weight)
            for policy, (_, action) in zip(earlier, past, strict=True):
                reach *= policy[:, action]
            total += reach[:, None] * now
            unreached += weight * now
        total = np.where(total.any(axis=1, keepdims=True), total, unreached)
        return total / total.sum(axis=1, keepdims=True)

    def sampling_policy(self, seat: int, states: States, draws: np.ndarray) -> np.ndarray:
        ends = np.cumsum(self._weights)
        picks = np.searchsorted(ends, draws * ends[-1])
        policy = np.empty((len(states), self._rules.actions))
        for pick in np.unique(picks):
            policy[picks == pick] = self._players[pick].probabilities(seat, states[picks == pick])
        return policy

    def table(self, tree: GameTree) -> np.ndarray:
        sums = np.zeros(tree.sequences[-1])
        for weight, player in zip(self._weights, self._players, strict=True):
            sums += weight * realization(tree, player.table(tree))
        return tree.normalized(sums)


def from_stored(policy: Tree, rules: Rules, rows: Callable[[], dict[str, int]]) -> Player:
    """The player of one of a solver's `policies`. `rows` gives a table's keys."""
    if "table" in policy:
        return Table(rules, rows(), policy["table"])
    if "mixture" in policy:
        return Mixture(rules, policy["mixture"])
    return Networks(rules, policy["networks"], softmax)
