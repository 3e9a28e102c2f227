"""The network, its beliefs and its optimiser."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from playout.learning.muon import orthogonalize
from playout.problems.toric.agents import hindsight_loss
from playout.problems.toric.beliefs import mean_beliefs
from playout.problems.toric.lattice import lattice_of, pauli_odds, sample_errors
from playout.problems.toric.network import ToricNetwork, convolve
from playout.problems.toric.stored import Architecture

EVEN = (1 / 3, 1 / 3, 1 / 3)


def random_syndromes(d, shots, shares=EVEN):
    errors = sample_errors(np.random.default_rng(0), shots, 2 * d * d, 0.2, shares)
    return lattice_of(d).syndromes(errors)


@pytest.mark.parametrize(("d", "rounds"), [(4, 0), (5, 8)])
def test_one_pass_gives_each_qubit_the_values_of_its_own_perspective(d, rounds):
    network = ToricNetwork(Architecture(d, 3, 8, rounds, EVEN), np.random.default_rng(0))
    syndrome, centre = random_syndromes(d, 1).reshape(2, d, d), d // 2
    sites = list(itertools.product(range(d), repeat=2))
    perspectives = [np.roll(syndrome, (centre - r, centre - c), (1, 2)) for r, c in sites]
    batch = np.reshape([syndrome, *perspectives], (-1, 2 * d * d))
    for output in jax.jit(lambda s: network(s))(batch):
        whole, *centred = np.asarray(output).reshape(len(batch), 2, d, d, -1)
        assert whole.std(axis=(1, 2)).min() > 0.01  # So a wrong shift would show.
        for (r, c), own in zip(sites, centred, strict=True):
            np.testing.assert_allclose(whole[:, r, c], own[:, centre, centre], atol=1e-3)


@pytest.mark.parametrize("way", [1, -1])
def test_the_convolution_and_its_gradient_match_plain_rolls(way):
    rng = np.random.default_rng(0)
    rows, kernel, probe = (rng.normal(size=s).astype("f") for s in [(18, 3), (12, 5), (18, 5)])

    def naive(rows, kernel):
        grid, parts = rows.reshape(3, 3, 2, 3), kernel.reshape(2, 2, 3, 5)
        shifts = itertools.product(range(2), repeat=2)
        terms = (jnp.roll(grid, (-way * a, -way * b), (0, 1)) @ parts[a, b] for a, b in shifts)
        return sum(terms).reshape(18, 5)

    def with_gradients(function):
        output, pull = jax.vjp(function, jnp.asarray(rows), jnp.asarray(kernel))
        return output, *pull(jnp.asarray(probe))

    ours = jax.jit(lambda: with_gradients(lambda r, k: convolve(r, k, 3, way)))()
    for found, expected in zip(ours, jax.jit(lambda: with_gradients(naive))(), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_beliefs_match_textbook_sum_product():
    shares, lattice = (0.2, 0.3, 0.5), lattice_of(3)
    syndrome, prior = random_syndromes(3, 1, shares)[0], np.array([1, *pauli_odds(shares)])
    flips = [np.array([0, 0, 1, 1] if check < 9 else [0, 1, 1, 0]) for check in range(18)]
    edges = [(q, check) for q in range(18) for check in lattice.checks[q]]
    heard, expected = {edge: np.ones(4) for edge in edges}, []

    def belief(q, without=None):
        product = prior * np.prod([heard[q, c] for c in lattice.checks[q] if c != without], axis=0)
        return product / product.sum()

    for _ in range(4):
        signs = {(q, c): belief(q, c) @ (1 - 2 * flips[c]) for q, c in edges}
        for q, c in edges:
            rest = np.prod([signs[other, c] for other in lattice.support[c] if other != q])
            heard[q, c] = 1 + rest * (-1.0) ** (syndrome[c] + flips[c])
        expected.append([belief(q)[1:] for q in range(18)])
    found = jax.jit(lambda s: mean_beliefs(lattice, s, shares, 1))(syndrome[None])
    np.testing.assert_allclose(found[..., 0].transpose(0, 2, 1), expected, atol=2e-3)


def test_the_hindsight_loss_worked_by_hand():
    logits = np.log([[[1, 1, 1, 1], [4, 1, 2, 1]]])
    loss = jax.jit(hindsight_loss)(logits, np.array([[3, 0]], np.uint8))
    np.testing.assert_allclose(loss, [(np.log(4) + np.log(2)) / 2], rtol=1e-6)


def test_muon_keeps_singular_vectors_and_levels_singular_values():
    stack = np.random.default_rng(0).normal(size=(2, 12, 4)) * [100, 30, 10, 5]
    left, _, right = np.linalg.svd(stack, full_matrices=False)
    core = left.mT @ np.asarray(jax.jit(orthogonalize)(stack)) @ right.mT
    np.testing.assert_allclose(core * (1 - np.eye(4)), 0, atol=1e-3)
    np.testing.assert_allclose(np.diagonal(core, axis1=1, axis2=2), 1, atol=0.35)
