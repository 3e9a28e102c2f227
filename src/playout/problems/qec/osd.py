"""Candidates for any model, from belief propagation and ordered statistics on perturbed priors.

After Panteleev and Kalachev (2021), "Degenerate quantum LDPC codes with good finite length
performance".
"""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy import sparse

from playout.errors import PlayoutError
from playout.kernels import kernel
from playout.problems.qec.mechanisms import Candidates, Lists, Mechanisms

MAX_DETECTORS = 20_000  # The elimination keeps a bit for each pair.
_SPREAD = 1.0  # The σ of the members' log-normal factors.
_ITERATIONS = (3, 2, 5, 1)  # Of belief propagation, for the members by turns.
_NEIGHBOURS = 6  # How many changes of the first solution are candidates too.

_MIN_COLUMNS = 2000  # The elimination takes this many mechanisms,
_COLUMNS_PER_DETECTION = 100  # or this many for each detection, and more until it has a solution.
_ONE = np.uint64(1)


class OrderedStatistics:
    """The ensemble. Member 0 has the model's own probabilities. `checks` is as in `Matchings`."""

    def __init__(self, mechanisms: Mechanisms, seed: int) -> None:
        detectors = len(mechanisms.detector_offset)
        if detectors > MAX_DETECTORS:
            raise PlayoutError(
                f"The model does not decompose into edges, and has {detectors:,} detectors. The "
                f"limit for such a model is {MAX_DETECTORS:,}. Use fewer rounds."
            )
        self._fired, self._seed = mechanisms.detectors, seed
        self._weights, self._classes = mechanisms.weights(), mechanisms.classes()
        owners = np.repeat(np.arange(len(mechanisms.p), dtype=np.int32), self._fired.sizes())
        self._by_detector = Lists.sized(
            np.bincount(self._fired.items, minlength=detectors),
            owners[np.argsort(self._fired.items, kind="stable")],
        )
        narrow_first = np.argsort(self._fired.sizes(), kind="stable").astype(np.int32)
        nothing = np.zeros(detectors, bool)
        transform, _, pivots, _ = _eliminate(nothing, narrow_first, len(narrow_first), self._fired)
        free = np.flatnonzero(pivots < 0)
        checks = transform[:-1].view(np.uint8)[:, free // 8] >> (free % 8).astype(np.uint8) & 1
        self.checks = sparse.csr_array(checks)

    def candidates(self, shots: np.ndarray, chosen: np.ndarray, members: range) -> Candidates:
        found = []
        for member in members:
            rng = np.random.default_rng([self._seed, member])
            odds = np.exp(
                rng.normal(0, _SPREAD if member else 0, len(self._weights)) - self._weights
            )
            iterations = _ITERATIONS[member % len(_ITERATIONS)]
            model = self._fired, self._by_detector, self._weights, self._classes
            explained, starts, items = _candidates(shots, chosen, odds, iterations, *model)
            found.append(Candidates(explained, Lists(starts, items)))
        return Candidates.joined(found)


@kernel()
def _candidates(
    shots: np.ndarray,
    chosen: np.ndarray,
    odds: np.ndarray,
    iterations: int,
    fired: Lists,
    by_detector: Lists,
    weights: np.ndarray,
    classes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The solution on the likeliest independent mechanisms, then its best changes by one other."""
    explained, starts, items = [0][:0], [0], [np.int32(0)][:0]
    for shot in chosen:
        beliefs = _beliefs(shots[shot], odds, iterations, by_detector)
        order = np.argsort(-beliefs).astype(np.int32)
        wanted = min(len(order), max(_MIN_COLUMNS, _COLUMNS_PER_DETECTION * shots[shot].sum()))
        transform, solution, pivots, columns = _eliminate(shots[shot], order, wanted, fired)
        others = _best_changes(
            transform, solution, pivots, order[:columns], fired, weights, classes
        )
        for other in others:
            rows = solution.copy()
            if other >= 0:
                _add_column(rows, transform, fired, other)
                items.append(np.int32(other))
            for word in range(len(rows)):
                bits = rows[word]
                while bits:
                    items.append(pivots[64 * word + _lowest(bits)])
                    bits &= bits - _ONE
            explained.append(shot)
            starts.append(len(items))
    return np.array(explained, np.int64), np.array(starts), np.array(items, np.int32)


@kernel(error_model="numpy", fastmath=True)
def _beliefs(shot: np.ndarray, odds: np.ndarray, iterations: int, by_detector: Lists) -> np.ndarray:
    """Each mechanism's odds after sum-product propagation, one detector after another."""
    starts, mechanisms = by_detector
    beliefs, messages = odds.copy(), np.ones(len(mechanisms))
    outgoing, biases = np.empty(len(odds)), np.empty(len(odds))
    for _ in range(iterations):
        for detector in range(len(shot)):
            own = mechanisms[starts[detector] : starts[detector + 1]]
            sent = messages[starts[detector] : starts[detector + 1]]
            for i in range(len(own)):
                outgoing[i] = beliefs[own[i]]
            product = -1.0 if shot[detector] else 1.0
            for i in range(len(own)):
                outgoing[i] /= sent[i]
                bias = (1 - outgoing[i]) / (1 + outgoing[i])  # 1 − 2p
                biases[i] = bias if abs(bias) > 1e-9 else 1e-9
                product *= biases[i]
            product *= 1 - 1e-9  # Keeps every message finite.
            for i in range(len(own)):
                sent[i] = (biases[i] - product) / (biases[i] + product)
            for i in range(len(own)):
                beliefs[own[i]] = min(max(outgoing[i] * sent[i], 1e-100), 1e100)
    return beliefs


@kernel()
def _eliminate(
    shot: np.ndarray, order: np.ndarray, wanted: int, fired: Lists
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Gauss-Jordan elimination over GF(2), of the mechanisms in this order.

    Gives each detector and the shot as packed rows, each row's pivot mechanism, and how many
    mechanisms it took: those `wanted`, and more until the shot is in their span.
    """
    detectors, words = len(shot), (len(shot) + 63) // 64
    transform = np.zeros((detectors + 1, words), np.uint64)
    solution, free = transform[detectors], ~np.zeros(words, np.uint64)
    for detector in range(detectors):
        transform[detector, detector >> 6] = _ONE << np.uint64(detector & 63)
        if shot[detector]:
            solution[detector >> 6] |= transform[detector, detector >> 6]
    pivots, column = np.full(detectors, -1, np.int32), np.empty(words, np.uint64)
    changed, rank = np.full(detectors + 1, detectors), 0  # Only pivot rows' detectors ever change.
    for taken in range(len(order)):
        if (taken >= wanted or rank == detectors) and _first_common(solution, free) < 0:
            return transform, solution, pivots, max(taken, wanted)
        column[:] = 0
        _add_column(column, transform, fired, order[taken])
        row = _first_common(column, free)
        if row >= 0:
            word, bit = row >> 6, _ONE << np.uint64(row & 63)
            rank += 1
            pivots[row], changed[rank] = order[taken], row
            free[word] ^= bit
            column[word] ^= bit
            for detector in changed[: rank + 1]:
                if transform[detector, word] & bit:
                    for i in range(words):
                        transform[detector, i] ^= column[i]
    return transform, solution, pivots, len(order)


@kernel()
def _best_changes(
    transform: np.ndarray,
    solution: np.ndarray,
    pivots: np.ndarray,
    mechanisms: np.ndarray,
    fired: Lists,
    weights: np.ndarray,
    classes: np.ndarray,
) -> np.ndarray:
    """-1, then the mechanisms that cost least to add: within the class, and out of it."""
    best, costs = np.full((2, _NEIGHBOURS), -1), np.full((2, _NEIGHBOURS), math.inf)
    column = np.empty(len(solution), np.uint64)
    for mechanism in mechanisms:
        column[:] = 0
        _add_column(column, transform, fired, mechanism)
        if _first_common(column, solution) < 0:
            continue
        cost, flips, pivot = weights[mechanism], classes[mechanism], -1
        for word in range(len(column)):
            bits = column[word]
            while bits:
                place = _lowest(bits)
                pivot = pivots[64 * word + place]
                cost += (
                    -weights[pivot] if solution[word] >> np.uint64(place) & _ONE else weights[pivot]
                )
                flips ^= classes[pivot]
                bits &= bits - _ONE
        side = int(flips != 0)
        if pivot != mechanism and cost < costs[side, -1]:
            place = _NEIGHBOURS - 1
            while place and cost < costs[side, place - 1]:
                best[side, place], costs[side, place] = (
                    best[side, place - 1],
                    costs[side, place - 1],
                )
                place -= 1
            best[side, place], costs[side, place] = mechanism, cost
    flat = best.ravel()
    return np.concatenate((np.array([-1]), flat[flat >= 0]))


@kernel(inline="always")
def _add_column(rows: np.ndarray, transform: np.ndarray, fired: Lists, mechanism: int) -> None:
    for i in range(fired.starts[mechanism], fired.starts[mechanism + 1]):
        for word in range(len(rows)):
            rows[word] ^= transform[fired.items[i], word]


@kernel(inline="always")
def _first_common(a: np.ndarray, b: np.ndarray) -> int:
    """The first bit that both have, or -1."""
    for word in range(len(a)):
        if a[word] & b[word]:
            return 64 * word + _lowest(a[word] & b[word])
    return -1


@kernel()
def _lowest(bits: np.uint64) -> int:
    return trailing_zeros(np.int64(bits))  # type: ignore[call-arg]
