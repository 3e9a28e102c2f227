"""Candidates from correlated matchings on randomly perturbed copies of the model.

After Shutty, Newman and Villalonga (2024), "Efficient near-optimal decoding of the surface code
through ensembling".
"""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import pymatching
import stim
from scipy import sparse
from scipy.sparse import csgraph

from playout.kernels import kernel
from playout.problems.qec.mechanisms import Candidates, Lists, Mechanisms

_SPREADS = (0.8, 1.5)  # The σ of the members' log-normal factors, by turns.
_VOTER_SPREAD = 1.3  # Wide, so that voters differ wherever two classes are close.
_VOTERS = (3, 8)  # The fewest and the most.

_MAX_WIDTH = 6  # The most detectors in a mechanism that is decomposed.


def decompose(mechanisms: Mechanisms) -> tuple[np.ndarray, Lists] | None:
    """The mechanism that each edge stands for, and each mechanism's edges; or None.

    An edge is a mechanism of one or two detectors. A larger mechanism is split into the likeliest
    edges that have its effect. Matching cannot tell two edges with the same ends apart, so a model
    that has such a pair, and therefore distance 2, gives None too.
    """
    if mechanisms.detectors.sizes().max(initial=0) > _MAX_WIDTH:
        return None
    fired = mechanisms.detectors.tuples()
    weights, classes = mechanisms.weights().tolist(), mechanisms.classes().tolist()
    narrow = np.flatnonzero(mechanisms.detectors.sizes() <= 2).astype(np.int32)
    edges = {fired[m]: (edge, weights[m], classes[m]) for edge, m in enumerate(narrow.tolist())}
    if len(edges) < len(narrow):
        return None
    parts: list[tuple[int, ...]] = []
    for detectors, flipped in zip(fired, classes, strict=True):
        if detectors in edges:
            parts.append((edges[detectors][0],))
        elif best := min(_splits(detectors, flipped, edges), default=None):
            parts.append(best[1])
        else:
            return None
    return narrow, Lists.of(parts)


def _splits(
    detectors: tuple[int, ...],
    flipped: int,
    edges: Mapping[tuple[int, ...], tuple[int, float, int]],
) -> Iterator[tuple[float, tuple[int, ...]]]:
    """Each set of edges that has this effect, after its weight."""
    if not detectors and not flipped:
        yield 0.0, ()
    for i, other in enumerate(detectors):
        if found := edges.get((detectors[0], other) if i else (other,)):
            edge, weight, flips = found
            rest = detectors[1:i] + detectors[i + 1 :]
            for more, others in _splits(rest, flipped ^ flips, edges):
                yield weight + more, (edge, *others)


class Matchings:
    """The ensemble. Member 0 has the model's own probabilities. Each is built on first use.

    `checks` has the sets of detectors of which every mechanism fires an even number.
    """

    def __init__(self, mechanisms: Mechanisms, edges: np.ndarray, parts: Lists, seed: int) -> None:
        self._mechanisms, self._edges, self._parts, self._seed = mechanisms, edges, parts, seed
        self._weights = mechanisms.weights()
        fired, flipped = mechanisms.detectors.tuples(), mechanisms.observables.tuples()
        ends = [" ".join(f"D{d}" for d in fired[m]) for m in edges]
        labels = {
            "voter": ["".join(f" L{o}" for o in flipped[m]) for m in edges],
            "member": [f" L{edge}" for edge in range(len(edges))],  # So that it names its edges.
        }
        self._targets = {
            role: [" ^ ".join([ends[e] + names[e] for e in split]) for split in parts.tuples()]
            for role, names in labels.items()
        }
        self._built: dict[tuple[str, int], pymatching.Matching] = {}
        wide = np.flatnonzero(parts.sizes() > 1)
        first = parts.items[parts.starts[wide]]
        self._by_first_edge = Lists.sized(
            np.bincount(first, minlength=len(edges)), wide[np.argsort(first, kind="stable")]
        )
        self.checks = _closed_components([fired[m] for m in edges], len(mechanisms.detector_offset))

    def vote(self, shots: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
        """The first voter's flips, and the shots on which another differs.

        A shot gets a voter for each percent of the detectors that it fires, within `_VOTERS`.
        """
        packed = np.packbits(shots, axis=1, bitorder="little")
        percent = 100 * np.bitwise_count(packed).sum(axis=1) / shots.shape[1]
        voters = np.clip(percent, *_VOTERS)
        flips, disputed = self._decode("voter", 0, packed), np.zeros(len(shots), bool)
        for voter in range(1, min(most, _VOTERS[1])):
            asked = np.flatnonzero((voters > voter) & ~disputed)
            if len(asked):
                disputed[asked] = (self._decode("voter", voter, packed[asked]) != flips[asked]).any(
                    1
                )
        count = len(self._mechanisms.observable_offset)
        return np.unpackbits(flips, axis=1, count=count, bitorder="little").view(bool), disputed

    def candidates(self, shots: np.ndarray, chosen: np.ndarray, members: range) -> Candidates:
        packed = np.packbits(shots[chosen], axis=1, bitorder="little")
        found = []
        for member in members:
            matched = self._decode("member", member, packed)
            lists = _explain(matched, self._edges, self._parts, self._by_first_edge, self._weights)
            found.append(Candidates(chosen, Lists(*lists)))
        return Candidates.joined(found)

    def _decode(self, role: str, index: int, packed: np.ndarray) -> np.ndarray:
        if (role, index) not in self._built:
            self._built[role, index] = self._build(role, index)
        return self._built[role, index].decode_batch(
            packed, bit_packed_shots=True, bit_packed_predictions=True, enable_correlations=True
        )

    def _build(self, role: str, index: int) -> pymatching.Matching:
        """Each edge gets a factor, and a mechanism the geometric mean of its edges' factors."""
        spread = _VOTER_SPREAD if role == "voter" else _SPREADS[index % len(_SPREADS)]
        rng = np.random.default_rng([self._seed, index])
        logs = rng.normal(0, spread if index else 0, len(self._edges))[self._parts.items]
        shifts = np.add.reduceat(logs, self._parts.starts[:-1]) / self._parts.sizes()
        p = np.clip(1 / (1 + np.exp(self._weights - shifts)), 1e-30, 0.499).tolist()
        lines = [f"error({q:.6g}) {text}" for q, text in zip(p, self._targets[role], strict=True)]
        lines.append(f"detector D{len(self._mechanisms.detector_offset) - 1}")
        if role == "voter":
            lines.append(f"logical_observable L{len(self._mechanisms.observable_offset) - 1}")
        model = stim.DetectorErrorModel("\n".join(lines))
        return pymatching.Matching.from_detector_error_model(model, enable_correlations=True)


def _closed_components(edges: list[tuple[int, ...]], detectors: int) -> sparse.csr_array:
    """[detectors, components]: the parts of the graph that have no path to the boundary."""
    ends = np.array([(*edge, detectors)[:2] for edge in edges], np.int32).T
    graph = sparse.coo_array((np.ones(len(edges)), tuple(ends)), shape=(detectors + 1,) * 2)
    _, labels = csgraph.connected_components(graph, directed=False)
    closed = np.flatnonzero(labels[:-1] != labels[-1])
    names, components = np.unique(labels[closed], return_inverse=True)
    entries = np.ones(len(closed), np.uint8), (closed, components)
    return sparse.csr_array(entries, shape=(detectors, len(names)))


@kernel()
def _explain(
    matched: np.ndarray, edges: np.ndarray, parts: Lists, by_first_edge: Lists, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From packed sets of edges to lists of mechanisms.

    Edges that one mechanism explains are replaced by it, the largest saving of weight first.
    """
    starts, items = np.zeros(len(matched) + 1, np.int64), [np.int32(0)][:0]
    present, held = np.zeros(len(edges), np.bool_), np.empty(len(edges), np.int32)
    options, costs = np.empty(len(weights), np.int32), np.empty(len(weights))
    for shot in range(len(matched)):
        count = offered = 0
        for byte in range(matched.shape[1]):
            if matched[shot, byte]:
                for bit in range(8):
                    if matched[shot, byte] >> bit & 1:
                        held[count], present[8 * byte + bit] = 8 * byte + bit, True
                        count += 1
        for edge in held[:count]:
            for i in range(by_first_edge.starts[edge], by_first_edge.starts[edge + 1]):
                mechanism = by_first_edge.items[i]
                cost = weights[mechanism]
                for j in range(parts.starts[mechanism], parts.starts[mechanism + 1]):
                    cost -= weights[edges[parts.items[j]]] if present[parts.items[j]] else -math.inf
                if cost < 0:
                    options[offered], costs[offered] = mechanism, cost
                    offered += 1
        for i in np.argsort(costs[:offered]):
            own = parts.items[parts.starts[options[i]] : parts.starts[options[i] + 1]]
            if present[own].all():
                present[own] = False
                items.append(options[i])
        for edge in held[:count]:
            if present[edge]:
                present[edge] = False
                items.append(edges[edge])
        starts[shot + 1] = len(items)
    return starts, np.array(items, np.int32)
