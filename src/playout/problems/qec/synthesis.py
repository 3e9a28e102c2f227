"""From a shot's candidates to its likeliest logical class, and that class's probability.

Two explanations of one shot differ by cycles: connected sets of mechanisms that fire no detector.
Each cycle can be applied alone, so the best parts of many candidates can be combined. After Jones
(2024), "Improved accuracy for decoding surface codes with matching synthesis".
"""

import math
from typing import NamedTuple

import numpy as np

from playout.kernels import kernel
from playout.problems.qec.mechanisms import Candidates, Lists, Mechanisms

_MAX_CLASSES = 6  # The lightest ones are kept.
_PASSES = 2
_TOLERANCE = 1e-9


class _Tables(NamedTuple):
    detectors: Lists
    observables: Lists
    weights: np.ndarray
    classes: np.ndarray
    keys: np.ndarray  # A random word for each mechanism. Their XOR names a set.


class _Cycles(NamedTuple):
    """The difference of two explanations, as `_split` leaves it. Cycles are named by a member."""

    members: np.ndarray  # The mechanisms, first those of the base.
    root: np.ndarray  # Each member's cycle.
    change: np.ndarray  # By cycle: what it adds to the base's weight,
    flips: np.ndarray  # to its class,
    key: np.ndarray  # and to its key.
    marked: np.ndarray  # By mechanism. All false between calls.
    owner: np.ndarray  # By detector: a member that fires it. All -1 between calls.


class Synthesis:
    def __init__(self, mechanisms: Mechanisms) -> None:
        count = len(mechanisms.p)
        keys = np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64)
        self._tables = _Tables(*mechanisms[1:3], mechanisms.weights(), mechanisms.classes(), keys)
        self._observables = len(mechanisms.observable_offset)
        types = np.int32, np.int32, float, np.uint64, np.uint64, bool
        owner = np.full(len(mechanisms.detector_offset), -1, np.int32)
        self._cycles = _Cycles._make([*(np.zeros(count, kind) for kind in types), owner])

    def decide(self, candidates: Candidates, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The flips of the `chosen` shots, and each one's share of the probability found."""
        order = np.argsort(candidates.shots, kind="stable")
        spans = np.searchsorted(candidates.shots[order], np.stack([chosen, chosen + 1], axis=1))
        flips, shares = np.zeros((len(chosen), self._observables), bool), np.zeros(len(chosen))
        _decide(candidates.mechanisms, order, spans, self._tables, self._cycles, flips, shares)
        return flips, shares


@kernel()
def _decide(
    lists: Lists,
    order: np.ndarray,
    spans: np.ndarray,
    tables: _Tables,
    cycles: _Cycles,
    flips: np.ndarray,
    shares: np.ndarray,
) -> None:
    for shot in range(len(spans)):
        pool, keys = [lists.items[:0]][:0], [np.uint64(0)][:0]
        for index in order[spans[shot, 0] : spans[shot, 1]]:
            candidate = lists.items[lists.starts[index] : lists.starts[index + 1]]
            key = _xor(tables.keys, candidate)
            if key not in keys:
                pool.append(candidate)
                keys.append(key)
        lightest = _lightest_of_each_class(pool, tables, cycles)
        pool.extend(lightest)
        logs = np.zeros(len(lightest))
        for i in range(len(lightest) if len(lightest) > 1 else 0):
            logs[i] = _log_probability(lightest[i], pool, tables, cycles)
        shares[shot] = 1 / np.exp(logs - logs.max()).sum()
        for mechanism in lightest[logs.argmax()]:
            for i in range(
                tables.observables.starts[mechanism], tables.observables.starts[mechanism + 1]
            ):
                flips[shot, tables.observables.items[i]] ^= True


@kernel()
def _lightest_of_each_class(
    pool: list[np.ndarray], tables: _Tables, cycles: _Cycles
) -> list[np.ndarray]:
    """Apply each cycle that makes a class's best explanation lighter, or leads to another's."""
    best, names = [pool[0]], [_xor(tables.classes, pool[0])]
    weights = [tables.weights[pool[0]].sum()]
    for _ in range(_PASSES):
        improved = False
        for candidate in pool:
            for slot in range(len(best)):
                base, name, weight = best[slot], names[slot], weights[slot]
                size, own = _split(base, candidate, tables, cycles)
                for cycle in range(size):
                    if cycles.root[cycle] == cycle and _helps(cycles, cycle):
                        weight += cycles.change[cycle]
                for cycle in range(-1, size):  # Besides those: none, or one that changes the class.
                    if cycle >= 0 and (cycles.root[cycle] != cycle or not cycles.flips[cycle]):
                        continue
                    reached = name ^ cycles.flips[cycle] if cycle >= 0 else name
                    total = weight + cycles.change[cycle] if cycle >= 0 else weight
                    if reached in names:
                        target = names.index(reached)
                    elif len(best) < _MAX_CLASSES:
                        target = len(best)
                        best.append(base)
                        names.append(reached)
                        weights.append(math.inf)
                    else:
                        target = weights.index(max(weights))
                    if total < weights[target] - _TOLERANCE:
                        best[target] = _applied(base, cycles, size, own, cycle)
                        names[target], weights[target], improved = reached, total, True
        if not improved:
            break
    return best


@kernel()
def _log_probability(
    base: np.ndarray, pool: list[np.ndarray], tables: _Tables, cycles: _Cycles
) -> float:
    """Of the base and the explanations that the pool's cycles make of it within its class.

    Cycles that remove the same first mechanism exclude each other. Others count as independent.
    """
    odds, seen = np.ones(len(base) + 1), [np.uint64(0)]
    for candidate in pool:
        size, own = _split(base, candidate, tables, cycles)
        for cycle in range(size):
            if cycles.root[cycle] != cycle or cycles.flips[cycle] or cycles.key[cycle] in seen:
                continue
            seen.append(cycles.key[cycle])
            first = np.argmax(base == cycles.members[cycle]) if cycle < own else len(base)
            odds[first] += math.exp(-cycles.change[cycle])
    return np.log(odds).sum() - tables.weights[base].sum()


@kernel()
def _split(base: np.ndarray, other: np.ndarray, tables: _Tables, out: _Cycles) -> tuple[int, int]:
    """Fill `out`, and give its number of members, and how many of them are the base's."""
    members, root, marked, owner = out.members, out.root, out.marked, out.owner
    starts, detectors = tables.detectors
    for mechanism in base:
        marked[mechanism] = True
    for mechanism in other:
        marked[mechanism] ^= True
    size = own = 0
    for i in range(len(base) + len(other)):
        mechanism = base[i] if i < len(base) else other[i - len(base)]
        if marked[mechanism]:
            marked[mechanism], members[size], root[size] = False, mechanism, size
            size, own = size + 1, own + (i < len(base))
    for i in range(size):  # Union-find, in which a set's root is its first member.
        for j in range(starts[members[i]], starts[members[i] + 1]):
            if owner[detectors[j]] < 0:
                owner[detectors[j]] = i
                continue
            a, b = owner[detectors[j]], i
            while root[a] != a:
                a = root[a]
            while root[b] != b:
                b = root[b]
            root[max(a, b)] = min(a, b)
    for i in range(size):
        mechanism, cycle = members[i], root[root[i]]
        root[i], out.change[i], out.flips[i], out.key[i] = cycle, 0, 0, 0
        out.change[cycle] += -tables.weights[mechanism] if i < own else tables.weights[mechanism]
        out.flips[cycle] ^= tables.classes[mechanism]
        out.key[cycle] ^= tables.keys[mechanism]
        for j in range(starts[mechanism], starts[mechanism + 1]):
            owner[detectors[j]] = -1
    return size, own


@kernel(inline="always")
def _helps(cycles: _Cycles, cycle: int) -> bool:
    return not cycles.flips[cycle] and cycles.change[cycle] < -_TOLERANCE


@kernel()
def _applied(base: np.ndarray, cycles: _Cycles, size: int, own: int, also: int) -> np.ndarray:
    """The base, changed by the cycles that help and by cycle `also`."""
    result, count = np.empty(len(base) + size, np.int32), 0
    for i in range(size):
        if cycles.root[i] == also or _helps(cycles, cycles.root[i]):
            if i < own:
                cycles.marked[cycles.members[i]] = True
            else:
                result[count] = cycles.members[i]
                count += 1
    for mechanism in base:
        if not cycles.marked[mechanism]:
            result[count] = mechanism
            count += 1
        cycles.marked[mechanism] = False
    return result[:count]


@kernel()
def _xor(words: np.ndarray, indices: np.ndarray) -> np.uint64:
    total = np.uint64(0)
    for index in indices:
        total ^= words[index]
    return total
