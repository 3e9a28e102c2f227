"""From syndromes to corrections, with a trained network."""

import functools
from collections.abc import Iterator
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from playout.nets import devices
from playout.nets.runtime import cache_compilations, no_preallocation
from playout.nets.weights import Skeleton, Weights, check_shapes
from playout.problems.toric.config import default_step_cap
from playout.problems.toric.lattice import Lattice, join, lattice_of, split
from playout.problems.toric.matching import likeliest_corrections
from playout.problems.toric.network import ToricNetwork
from playout.problems.toric.stored import Architecture, Model, pretrained_model, run_model
from playout.problems.toric.syndromes import as_shots, checked_bits
from playout.runs.folder import RunPath

_SITES_PER_PASS = 3072  # A pass this small stays in the processor's cache.
_ACCELERATOR_FACTORS = 1, 8, 64  # An accelerator takes the first of these that holds the shots.
_QUBITS_PER_CHUNK = 2**19
_CONFIDENT = 0.9


class Decoding(NamedTuple):
    """Corrections, each of which clears its syndrome."""

    x: np.ndarray  # uint8 [shots, qubits]
    z: np.ndarray  # uint8 [shots, qubits]
    fallback: np.ndarray  # bool [shots]: the network's own moves left defects for matching.


class Round(NamedTuple):
    """What one pass of the network, or the matching at the end, does to the unfinished shots."""

    shots: np.ndarray  # Their indices.
    moves: np.ndarray  # Paulis [len(shots), qubits]
    matched: bool


class Decoder:
    """A trained decoder for one distance. Make one with `pretrained` or `load`."""

    def __init__(self, model: Model) -> None:
        cache_compilations()
        self.distance: int = model.architecture.distance
        self.algo: str = model.algo
        self.command: str | None = model.command
        self._model = model
        self._lattice = lattice_of(self.distance)
        check_shapes(model.weights, _skeleton(model.architecture).initial)
        with no_preallocation():
            self._weights = jax.device_put(model.weights)

    @classmethod
    def pretrained(cls, distance: int) -> Self:
        """The decoder that ships for distance 3, 5, 7 or 9. `command` says how it was trained."""
        return cls(pretrained_model(distance))

    @classmethod
    def load(cls, run: RunPath) -> Self:
        """The best decoder of a run that `playout toric train` made."""
        return cls(run_model(run))

    def __repr__(self) -> str:
        return f"<toric Decoder: {self.algo}, distance {self.distance}>"

    def __reduce__(self) -> tuple[type[Self], tuple[Model]]:
        return type(self), (self._model,)

    def correct(self, syndromes: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """From bits `(shots, 2d²)` to the X part and the Z part, each `(shots, 2d²)`."""
        return self.decode(syndromes)[:2]

    def decode(self, syndromes: ArrayLike, *, stepwise: bool = False) -> Decoding:
        """The same corrections, and which of them needed the fallback.

        A hindsight decoder takes one pass. With `stepwise` it applies its confident moves and
        runs again, which is slower and seldom needs matching. A deep-Q decoder always steps.
        """
        shots = as_shots(syndromes, self.distance)
        size = max(1, _QUBITS_PER_CHUNK // self._lattice.qubits)
        starts = range(0, len(shots), size)
        for start in starts:  # Refuse a bad shot before the long work.
            checked_bits(shots[start : start + size], start)
        x, z = np.empty(shots.shape, np.uint8), np.empty(shots.shape, np.uint8)
        fallback = np.empty(len(shots), np.bool_)
        for start in starts:
            chunk = slice(start, start + size)
            bits = shots[chunk].astype(np.uint8)
            distinct, copies = _distinct(bits)
            paulis, matched = np.zeros_like(distinct), np.zeros(len(distinct), np.bool_)
            for step in self.rounds(distinct, stepwise):
                paulis[step.shots] ^= step.moves
                matched[step.shots] = step.matched
            (x[chunk], z[chunk]), fallback[chunk] = split(paulis[copies]), matched[copies]
        return Decoding(x, z, fallback)

    def rounds(self, syndromes: np.ndarray, stepwise: bool) -> Iterator[Round]:
        """The decoding of checked uint8 syndromes, a round at a time."""
        shots = np.flatnonzero(syndromes.any(axis=1))
        if stepwise or self.algo == "dqn":
            return self._stepwise(shots, syndromes[shots])
        return self._one_pass(shots, syndromes[shots])

    def _one_pass(self, shots: np.ndarray, syndromes: np.ndarray) -> Iterator[Round]:
        """Each qubit's likeliest error, completed by matching where that leaves defects."""
        moves, solved = _isolated_errors(self._lattice, syndromes)
        if solved.any():
            yield Round(shots[solved], moves[solved], False)
        if solved.all():
            return
        shots, syndromes = shots[~solved], syndromes[~solved]
        _, logp = self._predict(syndromes)
        moves = logp.argmax(axis=2).astype(np.uint8)
        yield Round(shots, moves, False)
        left = (self._lattice.syndromes(moves) != syndromes).any(axis=1)
        if left.any():
            whole = self._match(syndromes[left], logp[left])
            yield Round(shots[left], whole ^ moves[left], True)

    def _stepwise(self, shots: np.ndarray, syndromes: np.ndarray) -> Iterator[Round]:
        """Act greedily. Matching takes over at the step cap, or when a syndrome repeats."""
        lattice, cap = self._lattice, default_step_cap(self.distance)
        keys = np.random.default_rng(0).integers(2**63, size=lattice.qubits, dtype=np.uint64)
        seen = np.zeros((len(shots), 0), np.uint64)
        while len(shots):
            values, logp = self._predict(syndromes)
            hashes = (syndromes @ keys)[:, None]
            stuck = (seen == hashes).any(axis=1) | (seen.shape[1] == cap)
            if stuck.any():
                yield Round(shots[stuck], self._match(syndromes[stuck], logp[stuck]), True)
            moves = self._moves(syndromes, values, logp)
            if not stuck.all():
                yield Round(shots[~stuck], moves[~stuck], False)
            syndromes = syndromes ^ lattice.syndromes(moves)
            going = ~stuck & syndromes.any(axis=1)
            shots, syndromes = shots[going], syndromes[going]
            seen = np.hstack([seen, hashes])[going]

    def _match(self, syndromes: np.ndarray, logp: np.ndarray) -> np.ndarray:
        shares = self._model.architecture.shares
        return likeliest_corrections(self._lattice, syndromes, logp, shares)

    def _moves(self, syndromes: np.ndarray, values: np.ndarray, logp: np.ndarray) -> np.ndarray:
        """The best legal action, and for hindsight every confident one as well."""
        moves = np.zeros_like(syndromes)
        if self.algo == "hindsight":
            values = logp[..., 1:]
            for pauli in (1, 2, 3):
                moves[logp[..., pauli] > np.log(_CONFIDENT)] = pauli
        legal = np.bitwise_or.reduce([syndromes.take(c, axis=1) for c in self._lattice.checks.T])
        scores = np.where(legal[..., None], values.reshape(*legal.shape, 3), -np.inf)
        qubit, pauli = np.divmod(scores.reshape(len(legal), -1).argmax(axis=1), 3)
        moves[np.arange(len(moves)), qubit] = pauli + 1
        return moves

    def _predict(self, syndromes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Action values and log-probabilities, in passes of a few sizes, as each is compiled."""
        size = max(1, _SITES_PER_PASS // self.distance**2 // 8 * 8)
        if devices.accelerated():
            sizes = [size * factor for factor in _ACCELERATOR_FACTORS]
            size = next((size for size in sizes if size >= len(syndromes)), sizes[-1])
        padded = np.pad(syndromes, ((0, -len(syndromes) % size), (0, 0)))
        network = self._model.architecture, self.algo == "dqn", self._weights
        with devices.full_precision():
            passes = [_forward(*network, padded[i : i + size]) for i in range(0, len(padded), size)]
        values, logp = map(np.concatenate, zip(*passes, strict=True))
        return values[: len(syndromes)], logp[: len(syndromes)]


@functools.lru_cache(maxsize=16)
def _skeleton(architecture: Architecture) -> Skeleton:
    return Skeleton(ToricNetwork(architecture, np.random.default_rng(0)))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _forward(
    architecture: Architecture, with_values: bool, weights: Weights, syndromes: jax.Array
) -> tuple[jax.Array, jax.Array]:
    values, logits = _skeleton(architecture).fill(weights)(syndromes)
    return values if with_values else jnp.zeros((len(values), 0)), jax.nn.log_softmax(logits)


def _isolated_errors(lattice: Lattice, syndromes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An error between each two adjacent defects, and which shots that decodes with no network.

    It does if it clears the syndrome with weight below d/2: every other class is heavier.
    """
    v0, v1, p0, p1 = (syndromes.take(checks, axis=1) for checks in lattice.checks.T)
    paulis = join(p0 & p1, v0 & v1)
    solved = 2 * np.count_nonzero(paulis, axis=1) < lattice.distance
    solved[solved] = (lattice.syndromes(paulis[solved]) == syndromes[solved]).all(axis=1)
    return paulis, solved


def _distinct(bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different rows, and which of them each row is. Most repeat at low error rates."""
    packed = np.packbits(bits, axis=1)
    keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel()
    _, first, copies = np.unique(keys, return_index=True, return_inverse=True)
    return bits[first], copies
