"""A learner's `State`: at the start, and as the named arrays of a checkpoint."""

import jax
import numpy as np
import optax

from playout.errors import PlayoutError
from playout.learning.agent import State
from playout.nets.weights import Weights, check_shapes


def first_state(weights: Weights, target: Weights, optimizer: optax.OptState) -> State:
    """The state before any update. Its target is a copy, since an update may write over it."""
    return jax.device_put(State(weights, jax.tree.map(np.array, target), optimizer, np.int32(0)))


def saved_state(state: State, steps: int) -> Weights:
    """Refuses a state that is not finite, so that it never replaces a good checkpoint."""
    arrays = {name: np.asarray(leaf) for name, leaf in _named(state).items()}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise diverged(steps)
    return arrays


def restored_state(arrays: Weights, like: State) -> State:
    fresh = _named(like)
    check_shapes(arrays, fresh)
    leaves = [arrays[name] for name in fresh]
    return jax.device_put(jax.tree.unflatten(jax.tree.structure(like), leaves))


def with_weights(state: State, weights: Weights) -> State:
    """The state with another run's policy, for the target too."""
    check_shapes(weights, state.weights)
    target = {name: weights[name] for name in state.target}
    return jax.device_put(state._replace(weights=dict(weights), target=target))


def diverged(steps: int) -> PlayoutError:
    return PlayoutError(
        f"Training diverged at step {steps:,}: the loss or the weights are NaN or infinite. "
        "The last checkpoint is intact. Train again with a lower --learning-rate, or --grad-clip."
    )


def _named(tree: State) -> dict[str, jax.Array]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="/"): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }
