"""The toric code's layout: which checks and which logical bits an error flips.

Qubit `layer·d² + row·d + col` is an edge of a d×d grid that wraps round. A syndrome is d² vertex
bits, fired by Z and Y, and then d² plaquette bits, fired by X and Y. An error or a correction is
an array of Paulis, one a qubit, coded as Stim does. Under that code, XOR multiplies them.
"""

import functools
from dataclasses import dataclass

import numpy as np

from playout.runs.settings import check_argument

MIN_DISTANCE = 3
MAX_DISTANCE = 64
OBSERVABLES = 4
X, Y, Z = 1, 2, 3

_ASSUMED_P = 0.12  # Near the threshold, where decoding is hard.
_MIN_ODDS = 1e-4


def split(paulis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The X part and the Z part, as bits."""
    z = paulis >> 1
    return (paulis & 1) ^ z, z


def join(x: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The Paulis with this X part and this Z part."""
    return (x * X ^ z * Z).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Lattice:
    """The tables of one distance. There are as many checks as qubits."""

    distance: int
    checks: np.ndarray  # [qubits, 4]: each qubit's two vertices, then its two plaquettes
    support: np.ndarray  # [checks, 4]: each check's qubits
    loops: np.ndarray  # [4, d]: the qubits of two logical Z operators, then of their X partners

    @property
    def qubits(self) -> int:
        return len(self.checks)

    def syndromes(self, paulis: np.ndarray) -> np.ndarray:
        """From Paulis `[..., qubits]` to the checks that they fire, `[..., checks]`."""
        return _parities(paulis, self.support, z_first=True)

    def observables(self, paulis: np.ndarray) -> np.ndarray:
        """From Paulis `[..., qubits]` to the logical bits that they flip, `[..., 4]`."""
        return _parities(paulis, self.loops, z_first=False)

    def succeeded(self, errors: np.ndarray, corrections: np.ndarray) -> np.ndarray:
        """Whether each correction clears the syndrome and leaves every logical bit as it was."""
        left = errors ^ corrections
        flipped = np.concatenate([self.syndromes(left), self.observables(left)], axis=-1)
        return np.asarray(~flipped.any(axis=-1))

    def single_errors(self) -> np.ndarray:
        """X, Y and Z on each qubit in turn, `[3·qubits, qubits]`. Row a is what action a does."""
        return np.kron(np.eye(self.qubits, dtype=np.uint8), np.array([[X], [Y], [Z]], np.uint8))


def lattice_of(distance: int) -> Lattice:
    return _build(check_argument("distance", distance, int, MIN_DISTANCE, MAX_DISTANCE))


@functools.cache
def _build(d: int) -> Lattice:
    row, col = np.divmod(np.arange(d * d), d)

    def site(down: int, right: int) -> np.ndarray:
        return (row + down) % d * d + (col + right) % d

    here, plaquette = site(0, 0), d * d
    vertical = [here, site(1, 0), plaquette + here, plaquette + site(0, -1)]
    horizontal = [here, site(0, 1), plaquette + here, plaquette + site(-1, 0)]
    checks = np.concatenate([np.stack(vertical, axis=1), np.stack(horizontal, axis=1)])
    support = np.argsort(checks.ravel(), kind="stable").reshape(-1, 4) // 4
    line = np.arange(d)
    loops = np.stack([line * d, d * d + line, line, d * d + line * d])
    return Lattice(d, checks, support, loops)


def _parities(paulis: np.ndarray, groups: np.ndarray, z_first: bool) -> np.ndarray:
    """The parity of one part over the first half of the groups, and of the other over the rest."""
    product = functools.reduce(np.bitwise_xor, (paulis.take(q, axis=-1) for q in groups.T))
    x, z = split(product)
    first, second = (z, x) if z_first else (x, z)
    half = len(groups) // 2
    return np.concatenate([first[..., :half], second[..., half:]], axis=-1)


def pauli_odds(shares: tuple[float, ...]) -> list[float]:
    """The odds of X, Y and Z against no error that a decoder assumes, whatever the true rate."""
    return [max(share * _ASSUMED_P / (1 - _ASSUMED_P), _MIN_ODDS) for share in shares]


def sample_errors(
    rng: np.random.Generator, shots: int, qubits: int, p: float, shares: tuple[float, ...]
) -> np.ndarray:
    """Each qubit suffers an error with probability `p`: X, Y or Z, in these shares of 1."""
    draws = rng.random((shots, qubits))
    x_end, y_end = p * shares[0], p * (shares[0] + shares[1])
    paulis = np.uint8(1) + (draws >= x_end) + (draws >= y_end)
    return paulis * (draws < p)
