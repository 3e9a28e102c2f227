"""Completes the network's prediction into a correction, by matching on its predicted weights.

As in belief-matching (Higgott et al., 2023), a qubit's weight is its log-odds against an error.
Flipping the qubits of negative weight leaves only a few defects, which are paired exactly.

Even exact marginals of single qubits do not say which logical class is likeliest. So matching runs
several times on perturbed weights, and each result is scored by its class's estimated probability.
"""

import functools

import numpy as np

from playout.kernels import kernel
from playout.problems.toric.lattice import Lattice, pauli_odds

EXACT_DEFECTS = 16
"""Past this many defects of one kind, the closest are paired first until this many are left."""

_CANDIDATES = 16
_QUORUM = 4  # If the first few candidates are of one class, no more are drawn.
_NOISE_SCALE = 0.5

_Tables = tuple[np.ndarray, np.ndarray, np.ndarray]  # The lattice's checks, support and loops.


def likeliest_corrections(
    lattice: Lattice, syndromes: np.ndarray, logp: np.ndarray, shares: tuple[float, ...]
) -> np.ndarray:
    """Paulis `[B, qubits]` that clear the syndromes, given log-probabilities `[B, qubits, 4]`."""
    logp = np.clip(np.nan_to_num(logp.astype(np.float64)), -100.0, 0.0)
    tables = lattice.checks, lattice.support, lattice.loops
    odds, noise = np.array([1.0, *pauli_odds(shares)]), _gumbel_noise(lattice.qubits)
    return _search(np.ascontiguousarray(syndromes), logp, noise, odds, tables)


@functools.cache
def _gumbel_noise(qubits: int) -> np.ndarray:
    """The same for every shot, so that a correction depends on its syndrome alone."""
    noise = np.random.default_rng(0).gumbel(0.0, _NOISE_SCALE, (_CANDIDATES, qubits, 4))
    noise[:2] = 0.0
    return noise


@kernel()
def _search(
    syndromes: np.ndarray, logp: np.ndarray, noise: np.ndarray, odds: np.ndarray, tables: _Tables
) -> np.ndarray:
    checks, support, loops = tables
    corrections = np.zeros(syndromes.shape, np.uint8)
    ends = (checks[:, :2].copy(), checks[:, 2:] - len(checks) // 2)
    for shot in range(len(syndromes)):
        best, classes = -np.inf, 0
        for index in range(len(noise)):
            if index == _QUORUM and classes & (classes - 1) == 0:
                break
            perturbed = logp[shot] + noise[index]
            paulis = _match_in_turn(syndromes[shot], perturbed, index % 2, ends, support)
            classes |= 1 << _logical_class(paulis, loops)
            score = descend(paulis, odds, support)
            if score > best:
                best = score
                corrections[shot] = paulis
    return corrections


@kernel()
def _match_in_turn(
    syndrome: np.ndarray,
    logp: np.ndarray,
    first: int,
    ends: tuple[np.ndarray, np.ndarray],
    support: np.ndarray,
) -> np.ndarray:
    """Y errors correlate the parts, so match one, then the other given it, and the first again.

    Part 0 is Z (Pauli 3), which fires vertices. Part 1 is X (Pauli 1), which fires plaquettes.
    """
    qubits, sites = len(logp), len(logp) // 2
    paulis, weights = np.zeros(qubits, np.uint8), np.empty(qubits)
    for turn in range(3):
        part = (first + turn) % 2
        own, other = (1, 3) if part else (3, 1)
        for q in range(qubits):
            if turn:
                paulis[q] = other if paulis[q] == other or paulis[q] == 2 else 0
                weights[q] = logp[q, paulis[q]] - logp[q, paulis[q] ^ own]
            else:
                weights[q] = max(logp[q, 0], logp[q, other]) - max(logp[q, own], logp[q, 2])
        nodes = slice(part * sites, (part + 1) * sites)
        flips = minimum_t_join(syndrome[nodes], weights, ends[part], support[nodes])
        for q in range(qubits):
            paulis[q] ^= own * flips[q]
    return paulis


@kernel()
def _logical_class(paulis: np.ndarray, loops: np.ndarray) -> int:
    bits = 0
    for index in range(4):
        for q in loops[index]:
            bits ^= (paulis[q] == 2 or paulis[q] == (1 if index < 2 else 3)) << index
    return bits


@kernel()
def descend(paulis: np.ndarray, odds: np.ndarray, support: np.ndarray) -> float:
    """Apply every stabilizer that makes `paulis` likelier, and estimate their class's log-odds.

    The estimate sums over products of stabilizers, as if each changed the odds independently.
    """
    gains = np.empty((4, 4))
    for by in range(4):
        for pauli in range(4):
            gains[by, pauli] = odds[pauli ^ by] / odds[pauli]
    while True:
        converged, score, product = True, 0.0, 1.0
        for check in range(len(support)):
            by = 1 if 2 * check < len(support) else 3
            gain = 1.0
            for k in range(4):
                gain *= gains[by, paulis[support[check, k]]]
            if gain > 1.0 + 1e-9:
                converged = False
                for k in range(4):
                    paulis[support[check, k]] ^= by
            product *= (1.0 + gain) * odds[paulis[check]]  # There is a qubit for each check.
            if check % 16 == 15:  # Before the product leaves the range of a float.
                score, product = score + np.log(product), 1.0
        if converged:
            return score + np.log(product)


@kernel()
def minimum_t_join(
    fired: np.ndarray, weights: np.ndarray, ends: np.ndarray, edges_at: np.ndarray
) -> np.ndarray:
    """The edges of least total weight that meet just the fired nodes an odd number of times."""
    flips = np.zeros(len(weights), np.uint8)
    odd = fired.copy()
    for edge in range(len(weights)):
        if weights[edge] < 0:
            flips[edge] = 1
            odd[ends[edge, 0]] ^= 1
            odd[ends[edge, 1]] ^= 1
    defects = np.flatnonzero(odd)
    count = len(defects)
    if count == 0:
        return flips
    distances = np.zeros((count, count))
    arrivals = np.empty((count, len(fired)), np.int32)
    for i in range(count - 1):
        lengths = _shortest_paths(defects[i], weights, ends, edges_at, arrivals[i])
        for j in range(i + 1, count):
            distances[i, j] = lengths[defects[j]]
    partners = _pair(distances)
    for i in range(count):
        if partners[i] > i:
            node = defects[partners[i]]
            while node != defects[i]:
                edge = arrivals[i, node]
                flips[edge] ^= 1
                node = ends[edge, 0] + ends[edge, 1] - node
    return flips


@kernel()
def _shortest_paths(
    source: int, weights: np.ndarray, ends: np.ndarray, edges_at: np.ndarray, arrivals: np.ndarray
) -> np.ndarray:
    """Lengths under absolute weights. `arrivals` gets the last edge of the path to each node."""
    nodes = len(edges_at)
    lengths = np.full(nodes, np.inf)
    queued = np.zeros(nodes, np.bool_)
    ring = np.empty(nodes + 1, np.int64)  # On graphs this small, a plain queue beats a heap.
    lengths[source], ring[0] = 0.0, source
    head, tail = 0, 1
    while head != tail:
        node = ring[head]
        head = head + 1 if head < nodes else 0
        queued[node] = False
        for k in range(edges_at.shape[1]):
            edge = edges_at[node, k]
            beyond = ends[edge, 0] + ends[edge, 1] - node
            length = lengths[node] + abs(weights[edge])
            if length < lengths[beyond]:
                lengths[beyond], arrivals[beyond] = length, edge
                if not queued[beyond]:
                    queued[beyond], ring[tail] = True, beyond
                    tail = tail + 1 if tail < nodes else 0
    return lengths


@kernel()
def _pair(distances: np.ndarray) -> np.ndarray:
    """Each defect's partner, from the distances above the diagonal."""
    count = len(distances)
    partners = np.full(count, -1)
    if count > EXACT_DEFECTS:
        for flat in np.argsort(distances.ravel()):
            i, j = divmod(flat, len(distances))
            if i < j and partners[i] < 0 and partners[j] < 0:
                partners[i], partners[j] = j, i
                count -= 2
                if count <= EXACT_DEFECTS:
                    break
    free = np.flatnonzero(partners < 0)
    # Dynamic programming over the sets that are paired, each extended by its first free defect.
    costs = np.full(1 << count, np.inf)
    latest = np.empty(1 << count, np.int32)
    costs[0] = 0.0
    for paired in range((1 << count) - 1):
        if costs[paired] == np.inf:
            continue
        i = 0
        while paired >> i & 1:
            i += 1
        for j in range(i + 1, count):
            grown, cost = paired | 1 << i | 1 << j, costs[paired] + distances[free[i], free[j]]
            if not paired >> j & 1 and cost < costs[grown]:
                costs[grown], latest[grown] = cost, i * count + j
    paired = (1 << count) - 1
    while paired:
        i, j = divmod(int(latest[paired]), count)
        partners[free[i]], partners[free[j]] = free[j], free[i]
        paired ^= 1 << i | 1 << j
    return partners
