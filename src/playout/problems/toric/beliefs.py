"""Belief propagation over I, X, Y and Z (Poulin and Chung, 2008), as input for the network.

It is a poor decoder here, because equivalent errors split its beliefs and make them swing. But a
round costs a few operations a qubit and carries news one step, which a learned layer does at a
hundred times the price. The network learns to read how the beliefs moved.
"""

import jax
import jax.numpy as jnp
import numpy as np

from playout.problems.toric.lattice import Lattice, pauli_odds

WINDOWS = 4
FEATURES = WINDOWS * 2 * 3 * 2  # For each site: two qubits, three Paulis, a belief and its log.

_FLOOR = 1e-4  # Keeps every message finite.


def mean_beliefs(
    lattice: Lattice, syndromes: jax.Array, shares: tuple[float, ...], rounds: int
) -> jax.Array:
    """From `[B, checks]` to the chances of X, Y and Z, `[WINDOWS, 3, qubits, B]`.

    They are averaged over the first eighth of the rounds, the second eighth, the second quarter
    and the second half. A window has one round at least.
    """
    qubits, batch = lattice.qubits, len(syndromes)
    # A message lies in slot k·qubits + q, for the k-th check of qubit q.
    by_check = np.argsort(lattice.checks.T.ravel(), kind="stable").reshape(qubits, 4).T
    by_qubit = np.argsort(by_check.ravel())
    signs = (1.0 - _FLOOR) * (1.0 - 2.0 * syndromes.T)
    x, y, z = pauli_odds(shares)

    def one_round(carry: tuple[jax.Array, jax.Array], _: None) -> tuple[tuple, None]:
        heard, total = carry  # From each of its checks, the odds that a qubit flips that check.
        vertices, plaquettes = heard[0] * heard[1], heard[2] * heard[3]
        z_part = (z + y * plaquettes) / (1 + x * plaquettes)
        x_part = (x + y * vertices) / (1 + z * vertices)
        told = jnp.stack(
            [z_part * heard[1], z_part * heard[0], x_part * heard[3], x_part * heard[2]]
        )
        a, b, c, d = _swap(told).reshape(-1, batch)[by_check]
        others = jnp.stack([b * c * d, a * c * d, a * b * d, a * b * c]) * signs
        heard = _swap(others).reshape(-1, batch)[by_qubit].reshape(4, qubits, batch)
        vertices, plaquettes = heard[0] * heard[1], heard[2] * heard[3]
        odds = jnp.stack([x * plaquettes, y * vertices * plaquettes, z * vertices])
        return (heard, total + odds / (1 + odds[0] + odds[1] + odds[2])), None

    heard, means = jnp.ones((4, qubits, batch)), []
    for length in np.maximum(np.diff([0, rounds // 8, rounds // 4, rounds // 2, rounds]), 1):
        start = heard, jnp.zeros((3, qubits, batch))
        (heard, total), _ = jax.lax.scan(one_round, start, length=int(length))
        means.append(total / length)
    return jnp.stack(means)


def belief_features(
    lattice: Lattice, syndromes: jax.Array, shares: tuple[float, ...], rounds: int
) -> jax.Array:
    """The mean beliefs and their logarithms, of about unit size: `[sites, B, FEATURES]`."""
    beliefs = mean_beliefs(lattice, syndromes, shares, rounds)
    beliefs = beliefs.reshape(-1, lattice.distance**2, len(syndromes)).transpose(1, 2, 0)
    return jnp.concatenate([3 * beliefs, 1 + jnp.log(beliefs + _FLOOR) / 4], axis=-1)


def _swap(value: jax.Array) -> jax.Array:
    """Turns a bit's odds into the mean of its sign, and back."""
    return (1 - value) / (1 + value)
