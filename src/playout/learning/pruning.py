"""Gradual magnitude pruning (Zhu and Gupta, 2017).

There is no mask to store: agents keep a weight that is exactly zero at zero.
"""

import math

import numpy as np

from playout.learning.config import PruningConfig
from playout.nets.weights import Weights

_STAGES = 100
_TINY = np.float32(1e-12)


def prunable(weights: Weights) -> list[str]:
    """The matrices and kernels that acting uses. Biases, gains, noise and critics stay whole."""
    return [
        name
        for name, value in weights.items()
        if name.startswith("network/")
        and not name.startswith("network/critics.")
        and np.ndim(value) > 1
        and not name.endswith(("bias", "_sigma"))
    ]


def unpruned(weights: Weights, names: list[str]) -> Weights:
    """Fresh weights, in which those arrays have no exact zero that would pass for a pruned one."""
    return weights | {name: np.where(weights[name] == 0, _TINY, weights[name]) for name in names}


def sparsity(weights: Weights) -> float:
    """The share of zeros among them."""
    arrays = [np.asarray(weights[name]) for name in prunable(weights)]
    total = sum(array.size for array in arrays)
    return sum(array.size - int(np.count_nonzero(array)) for array in arrays) / max(total, 1)


def scheduled(config: PruningConfig, fraction: float) -> float:
    """The sparsity that is due. It rises fast at first, while there are weights to spare."""
    if fraction >= config.prune_end:
        return config.sparsity
    done = max(0.0, fraction - config.prune_start) / (config.prune_end - config.prune_start or 1)
    return config.sparsity * (1 - (1 - int(done * _STAGES) / _STAGES) ** 3)


def pruned(weights: Weights, share: float) -> Weights:
    """Those arrays that had fewer zeros than `share`, with their smallest weights made zero."""
    changed = {}
    for name in prunable(weights):
        values = np.asarray(weights[name])
        count = math.ceil(share * values.size)
        if values.size - np.count_nonzero(values) < count:
            changed[name] = values = values.copy()
            values.flat[np.argpartition(np.abs(values).ravel(), count - 1)[:count]] = 0
    return changed
