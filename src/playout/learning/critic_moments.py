"""Keeps the moments of batch-normalised critics, and the length of their weights.

CrossQ (Bhatt et al., 2024) passes the current and the next rows through a critic together, so that
both values share one batch's noise. Here the next rows borrow the current rows' moments instead,
which saves their share of the backward pass, and leaves room for a target network.
"""

from collections.abc import Iterable

import jax

from playout.nets.actor_critic import ActorCriticNetwork
from playout.nets.batch_norm import BatchNormLayer
from playout.nets.weights import Skeleton, Weights

_RATE = 0.1  # Of the running averages, after each update.
_TINY = 1e-8


def moment_names(names: Iterable[str]) -> list[str]:
    return [name for name in names if name.startswith("network/critics.") and ".moments." in name]


def moments_of(network: ActorCriticNetwork) -> Weights:
    weights = Skeleton(network).initial
    return {name: weights[name] for name in moment_names(weights)}


def averaged(running: Weights, batch: Weights) -> Weights:
    """The running averages, once they have taken in a batch's moments."""
    return {name: running[name] + _RATE * (batch[name] - running[name]) for name in batch}


def shifted(target: Weights, running: Weights, batch: Weights) -> Weights:
    """The target's moments, moved as far as the batch's lie from the critics' running averages."""
    return {
        name: target[name] + (batch[name] - running[name])
        if name.endswith("mean")
        else (target[name] + _TINY) * (batch[name] / (running[name] + _TINY))
        for name in batch
    }


def with_unit_weights(network: ActorCriticNetwork) -> Weights:
    """The network's weights, with each batch-normalised unit's brought back to length 1.

    Left alone they grow, and so the steps shrink beside them (Palenicek et al., 2025).
    """

    def is_layer(part: object) -> bool:
        return isinstance(part, BatchNormLayer)

    def scaled(part: object) -> object:
        return part.with_unit_weights() if isinstance(part, BatchNormLayer) else part

    return Skeleton(jax.tree.map(scaled, network, is_leaf=is_layer)).initial
