"""A sum tree for drawing rows in proportion to their priority (Schaul et al., 2016).

Each node has eight children, which fill one cache line, and a batch goes through the tree a level
at a time so that its cache misses overlap. A parent is always summed anew from its children,
never adjusted by a difference, so rounding errors cannot build up.
"""

import numpy as np

from playout.kernels import kernel

_FAN = 8


class PriorityTree:
    """Non-negative weights for `capacity` slots, all 0 at first."""

    def __init__(self, capacity: int) -> None:
        sizes = [capacity]
        while len(sizes) == 1 or sizes[-1] > 1:
            sizes.append(-(-sizes[-1] // _FAN))
        padded = [-(-size // _FAN) * _FAN for size in sizes]
        self._starts = np.cumsum([0, *padded[:-1]])  # Of each level, from the leaves to the root.
        memory = np.zeros(sum(padded) + _FAN)
        self._nodes = memory[-memory.ctypes.data % 64 // 8 :]
        self.leaves = self._nodes[:capacity]

    def set(self, slots: np.ndarray, weights: np.ndarray) -> None:
        """Give slots new weights. Of a repeated slot's weights, the last one counts."""
        _set(self._nodes, self._starts, slots, weights.astype(np.float32, copy=False))

    def find(self, fractions: np.ndarray) -> np.ndarray:
        """The slots that lie at these fractions of the total. None of them has weight 0."""
        return _find(self._nodes, self._starts, fractions)


@kernel()
def _set(nodes: np.ndarray, starts: np.ndarray, slots: np.ndarray, weights: np.ndarray) -> None:
    for i in range(len(slots)):
        nodes[slots[i]] = weights[i]
    for level in range(1, len(starts)):
        previous = -1
        for slot in slots:
            parent = slot >> (3 * level)
            if parent != previous:
                c = nodes[starts[level - 1] + parent * _FAN :]
                total = ((c[0] + c[1]) + (c[2] + c[3])) + ((c[4] + c[5]) + (c[6] + c[7]))
                nodes[starts[level] + parent] = total
                previous = parent


@kernel()
def _find(nodes: np.ndarray, starts: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    remaining = fractions * nodes[starts[-1]]
    found = np.zeros(len(fractions), np.int64)
    children = np.empty((len(found), _FAN))
    before = np.zeros(_FAN)
    for level in range(len(starts) - 2, -1, -1):
        for i in range(len(found)):  # Only loads, none of which waits for another.
            first = np.uint64(starts[level] + found[i] * _FAN)
            for k in range(_FAN):
                children[i, k] = nodes[first + np.uint64(k)]
        for i in range(len(found)):
            child, running = 0, 0.0
            for k in range(1, _FAN):  # Without branches, which a random draw would mispredict.
                running += children[i, k - 1]
                before[k] = running
                child += running <= remaining[i]
            while children[i, child] == 0.0 and child > 0:  # Rounding ran past the last weight.
                child -= 1
            remaining[i] -= before[child]
            found[i] = found[i] * _FAN + child
    return found
