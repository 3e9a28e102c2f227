"""Belief propagation over I, X, Y and Z (Poulin and Chung, 2008), as input for the network.

Alone it decodes this code poorly, because degenerate errors make its marginals oscillate. But a
round moves information one step for a few operations a qubit, where a learned layer costs a
hundred times as much. The network gets the marginals' means over several windows of rounds.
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
    """From `[B, checks]` to the probabilities of X, Y and Z, `[WINDOWS, 3, qubits, B]`.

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
        incoming, total = carry  # From each check, the odds that a qubit flips that check.
        vertices, plaquettes = incoming[0] * incoming[1], incoming[2] * incoming[3]
        z_part = (z + y * plaquettes) / (1 + x * plaquettes)
        x_part = (x + y * vertices) / (1 + z * vertices)
        outgoing = jnp.stack(
            [z_part * incoming[1], z_part * incoming[0], x_part * incoming[3], x_part * incoming[2]]
        )
        a, b, c, d = _odds_to_sign(outgoing).reshape(-1, batch)[by_check]
        others = jnp.stack([b * c * d, a * c * d, a * b * d, a * b * c]) * signs
        incoming = _odds_to_sign(others).reshape(-1, batch)[by_qubit].reshape(4, qubits, batch)
        vertices, plaquettes = incoming[0] * incoming[1], incoming[2] * incoming[3]
        odds = jnp.stack([x * plaquettes, y * vertices * plaquettes, z * vertices])
        return (incoming, total + odds / (1 + odds[0] + odds[1] + odds[2])), None

    incoming, means = jnp.ones((4, qubits, batch)), []
    for length in np.maximum(np.diff([0, rounds // 8, rounds // 4, rounds // 2, rounds]), 1):
        start = incoming, jnp.zeros((3, qubits, batch))
        (incoming, total), _ = jax.lax.scan(one_round, start, length=int(length))
        means.append(total / length)
    return jnp.stack(means)


def belief_features(
    lattice: Lattice, syndromes: jax.Array, shares: tuple[float, ...], rounds: int
) -> jax.Array:
    """The mean beliefs and their logarithms, of about unit size: `[sites, B, FEATURES]`."""
    beliefs = mean_beliefs(lattice, syndromes, shares, rounds)
    beliefs = beliefs.reshape(-1, lattice.distance**2, len(syndromes)).transpose(1, 2, 0)
    return jnp.concatenate([3 * beliefs, 1 + jnp.log(beliefs + _FLOOR) / 4], axis=-1)


def _odds_to_sign(value: jax.Array) -> jax.Array:
    """Turns a bit's odds into the mean of its sign, and back."""
    return (1 - value) / (1 + value)
