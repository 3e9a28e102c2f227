"""The solvers' networks, and fitting one to weighted rows."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax

from playout.errors import PlayoutError
from playout.learning.config import OptimizerConfig
from playout.learning.optimizers import clipped, descend, direction
from playout.nets.heads import QHead, QNetwork
from playout.nets.mlp import MLP
from playout.nets.runtime import cache_compilations
from playout.nets.weights import Skeleton, Weights, check_shapes
from playout.replay.blocks import Columns
from playout.solving.config import SolveConfig
from playout.solving.rules import Rules
from playout.solving.tree_rules import TreeRules

PyTree = TypeVar("PyTree")

Loss = Callable[[jax.Array, Columns], jax.Array]
"""From a network's outputs and a batch, to a loss for each row."""


class _Indexed(QNetwork):
    """Takes the numbers of information states, and computes each of a seat's states just once.

    That gives the same gradient as their features would, so a large batch costs no more than a
    game has states.
    """

    features: Callable[[], tuple[np.ndarray, np.ndarray]]
    """The distinct rows, and each state's among them. As a function, it is not trained."""

    def __call__(self, observations: jax.Array, key: jax.Array | None = None) -> jax.Array:
        rows, places = self.features()
        return self.head(self.torso(jnp.asarray(rows)))[places][observations]


class Inputs:
    """How one seat's stored observations reach its networks, in batches of `batch_size`."""

    def __init__(self, rules: Rules, seat: int, width: int, batch_size: int) -> None:
        self._rules, self._seat, self._width = rules, seat, width
        self._all: tuple[np.ndarray, np.ndarray] | None = None
        if isinstance(rules, TreeRules) and 0 < len(rules.all_features(seat)) <= batch_size:
            features = rules.all_features(seat).astype(np.float32)
            self._all = np.unique(features, axis=0, return_inverse=True)

    def network(
        self, config: SolveConfig, rng: np.random.Generator, dueling: bool = False
    ) -> QNetwork:
        """An MLP whose outputs start at zero, so that its first policy is uniform."""
        torso = MLP([0] * self._width, config.hidden, config.layer_norm, rng)
        head = QHead(torso.width, self._rules.actions, rng, dueling=dueling)
        head, table = jax.tree.map(np.zeros_like, head), self._all
        return QNetwork(torso, head) if table is None else _Indexed(torso, head, lambda: table)

    def prepare(self, batch: Columns) -> Columns:
        if self._all is not None:
            return batch
        names = batch.keys() & {"observation", "next_observation"}
        return batch | {name: self._rules.features(self._seat, batch[name]) for name in names}


def squared_error(advantages: jax.Array, batch: Columns) -> jax.Array:
    """Over the legal actions only."""
    return jnp.where(batch["mask"], (advantages - batch["target"]) ** 2, 0.0).sum(axis=1)


def cross_entropy(logits: jax.Array, batch: Columns) -> jax.Array:
    """Against `target` probabilities, or against the one `action` that was taken."""
    log_policy = jax.nn.log_softmax(jnp.where(batch["mask"], logits, -1e9))
    if "action" in batch:
        return -(jax.nn.one_hot(batch["action"], logits.shape[1]) * log_policy).sum(axis=1)
    return -(batch["target"] * log_policy).sum(axis=1)


class TrainState(NamedTuple):
    weights: Weights
    optimizer: optax.OptState


class Regression:
    """Supervised learning, in the parts that the DQN has: `gradients`, `apply` and a burst."""

    def __init__(self, network: QNetwork, loss: Loss, optimizer: OptimizerConfig) -> None:
        cache_compilations()
        self._skeleton, self._loss = Skeleton(network), loss
        self._optimizer = clipped(direction(optimizer), optimizer.grad_clip)
        self.burst = jax.jit(self._scan)

    def init(self, network: QNetwork | None = None) -> TrainState:
        weights = (self._skeleton if network is None else Skeleton(network)).initial
        return jax.device_put(TrainState(weights, jax.jit(self._optimizer.init)(weights)))

    def gradients(self, state: TrainState, batch: Columns) -> tuple[Weights, jax.Array]:
        """Of the mean loss, or of the weighted mean if the batch has a `weight`."""

        def mean_loss(weights: Weights) -> jax.Array:
            losses = self._loss(self._skeleton.fill(weights)(batch["observation"]), batch)
            return jnp.average(losses, weights=batch.get("weight"))

        loss, gradients = jax.value_and_grad(mean_loss)(state.weights)
        return gradients, loss

    def apply(self, state: TrainState, gradients: Weights, rate: jax.Array) -> TrainState:
        return TrainState(*descend(self._optimizer, *state, gradients, rate))

    def _scan(
        self, state: TrainState, batches: Columns, rates: jax.Array
    ) -> tuple[TrainState, jax.Array]:
        """An update for each rate, on a `[K, B, ...]` stack. A stack of one serves them all."""
        only = {name: column[0] for name, column in batches.items()}

        def one(
            state: TrainState, inputs: tuple[jax.Array, Columns | None]
        ) -> tuple[TrainState, jax.Array]:
            gradients, loss = self.gradients(state, inputs[1] or only)
            return self.apply(state, gradients, inputs[0]), loss

        stack = batches if len(batches["mask"]) == len(rates) else None
        state, losses = jax.lax.scan(one, state, (rates, stack))
        return state, losses.mean()


def on_host(weights: Weights) -> Weights:
    return {name: np.asarray(value) for name, value in weights.items()}


def to_arrays(state: PyTree) -> dict[str, np.ndarray]:
    """A tree of arrays as a flat dict, for a checkpoint."""
    return {
        jax.tree_util.keystr(path, simple=True, separator="/"): np.asarray(leaf)
        for path, leaf in jax.tree.leaves_with_path(state)
    }


def from_arrays(state: PyTree, stored: dict[str, np.ndarray]) -> PyTree:
    """A tree like `state`, with the arrays that `to_arrays` gave."""
    check_shapes(stored, fresh := to_arrays(state))
    leaves = [stored[name] for name in fresh]
    return jax.device_put(jax.tree.unflatten(jax.tree.structure(state), leaves))


def check_finite(weights: Weights, loss: float) -> None:
    if not (np.isfinite(loss) and all(np.abs(w).max() < 1e6 for w in weights.values())):
        raise PlayoutError(
            "Training diverged: the loss or the weights have blown up. The last checkpoint is "
            "intact. Solve again with a lower --learning-rate and --policy-learning-rate."
        )
