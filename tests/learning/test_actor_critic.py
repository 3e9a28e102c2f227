"""The pieces of SAC and TD3, against answers worked by hand."""

import functools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats

from playout.learning import critic_moments
from playout.learning.algorithms.actor_critic import ActorCritic
from playout.learning.algorithms.sac import SAC, SACConfig
from playout.learning.algorithms.td3 import TD3, TD3Config
from playout.learning.noise import PinkNoise
from playout.nets.actor_critic import ActorCriticNetwork, squashed_gaussian
from playout.nets.batch_norm import BatchNormMLP
from playout.nets.categorical import Support
from playout.nets.weights import Skeleton
from playout.runs.budget import ScheduleState


def test_the_squashed_density_is_the_slope_of_its_distribution():
    noise = np.linspace(-4, 4, 801)[:, None]
    actions, log_density = squashed_gaussian(jnp.tile(jnp.array([0.3, -0.5]), (801, 1)), noise)
    slope = np.gradient(stats.norm.cdf(noise[:, 0]), np.asarray(actions[:, 0], np.float64))
    np.testing.assert_allclose(np.exp(log_density)[1:-1], slope[1:-1], rtol=5e-3)


def test_the_density_stays_finite_at_the_bounds():
    _, log_density = squashed_gaussian(jnp.array([[80.0, 0.0]]), jnp.zeros((1, 1)))
    assert np.isfinite(log_density).all()


def test_td3_smooths_within_its_limits():
    network = SimpleNamespace(actor=jnp.arctanh)
    means, noise = jnp.array([[0.0], [0.0], [-0.9], [0.5]]), jnp.array([[-1.0], [-9], [-2], [0]])
    action, bonus = TD3(TD3Config()).next_action(network, means, noise)
    np.testing.assert_allclose(action[:, 0], [-0.2, -0.5, -1, 0.5], rtol=1e-5)
    assert not bonus.any()


@pytest.mark.parametrize("support", [None, Support(3, 10.0)])
def test_sac_bootstraps_from_the_entropy_and_the_lower_critic(support):
    config, rng = SACConfig(), np.random.default_rng(0)
    network = ActorCriticNetwork(None, [0], 1, (), False, 0.5, rng, support=support)
    agent = ActorCritic(config, network, SAC(config))
    initial = agent.function.skeleton.initial
    weights = {name: w * ("temperature" in name) for name, w in initial.items()}
    weights["network/actor.head.bias"] = np.float32([0, np.log(5) - 1])  # A standard normal.
    chances = np.array([[0.1, 0.5, 0.4], [0.3, 0.2, 0.5]])  # Of -10, 0 and 10: means of 3 and 2.
    for index, bias in enumerate(np.log(chances) - support.prior if support else [[3.0], [2.0]]):
        weights[f"network/critics.{index}.head.bias"] = np.float32(bias)
    batch = dict.fromkeys(["observation", "next_observation", "action"], np.zeros((1, 1), "f"))
    batch |= {"return": np.float32([1]), "discount": np.float32([0.5])}
    loss, fit = jax.jit(agent.loss)(weights, weights, batch, np.zeros((1, 1), "f"))

    shift = 1 + 0.5 * 0.5 * 0.5 * np.log(2 * np.pi)  # The reward and the discounted entropy.
    errors = shift + 0.5 * 2 - np.array([3, 2])
    np.testing.assert_allclose(fit.errors, np.abs(errors).mean(), rtol=1e-5)
    low, high = 0.3 * (5 - shift) / 10, (0.2 * shift + 0.5 * (5 + shift)) / 10
    entropy = -(np.log(chances) @ [low, 1 - low - high, high]).sum()
    np.testing.assert_allclose(loss, entropy if support else (errors**2).sum() / 2, rtol=1e-5)


@given(st.integers(3, 60), st.integers(0, 100))
@settings(max_examples=3, deadline=None)
def test_a_projection_shares_each_chance_between_two_atoms(count, seed):
    support, rng = Support(count, 400.0), np.random.default_rng(seed)
    values = np.float32(100 * rng.standard_cauchy((6, count)))
    values[0] = support.atoms
    chances = np.float32(rng.dirichlet(np.ones(count), 6))
    shares = [np.interp(values, support.atoms, atom) for atom in np.eye(count)]
    wanted = np.array([(share * chances).sum(axis=1) for share in shares]).T
    np.testing.assert_allclose(jax.jit(support.project)(values, chances), wanted, atol=1e-5)


def test_batch_norm_has_the_gradients_of_its_plain_formula():
    rng = np.random.default_rng(0)
    network, rows = BatchNormMLP([0] * 3, (5, 4), 2, rng), np.float32(rng.normal(2, 3, (9, 3)))
    network = jax.tree.map(lambda w: w + np.float32(rng.uniform(0, 0.3, w.shape)), network)

    def plain(network, x):
        for layer in network.layers:
            x = jax.nn.standardize(x @ layer.weight, axis=0, epsilon=1e-5)
            x = jax.nn.relu(x * layer.gain + layer.bias)
        return network.head(x)

    found, wanted = (
        jax.jit(jax.grad(lambda *both, f=f: jnp.sin(f(*both)).sum(), (0, 1)))(network, rows)
        for f in (lambda network, x: network.measured(x)[0], plain)
    )
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-4), found, wanted)


def test_a_batchs_moments_and_unit_weights_leave_the_critics_outputs_as_they_are():
    rng = np.random.default_rng(0)
    network = ActorCriticNetwork(None, [0, 3], 1, (6, 6), True, 0.1, rng, batch_norm=True)
    network = jax.tree.map(lambda w: w * np.float32(rng.uniform(1, 3, w.shape)), network)
    rows = np.float32(rng.integers(3, size=(20, 2))), np.float32(rng.uniform(-1, 1, (20, 1)))

    @jax.jit
    def three_ways(network):
        outputs, measured = network.measured(*rows)
        scaled = Skeleton(network).fill(critic_moments.with_unit_weights(measured))
        return outputs, measured.outputs(*rows), scaled.outputs(*rows), scaled.critics[1].layers

    outputs, *others, layers = three_ways(network)
    np.testing.assert_allclose(others, [outputs] * 2, atol=1e-3)
    np.testing.assert_allclose([np.linalg.norm(x.weight, axis=0) for x in layers], 1, rtol=1e-5)


def test_the_targets_moments_move_with_the_batchs():
    target, running, batch = ({"mean": a, "variance": b} for a, b in [(1, 6), (2, 3), (5, 2)])
    assert critic_moments.shifted(target, running, batch) == pytest.approx(
        {"mean": 4, "variance": 4}
    )
    assert critic_moments.shifted(running, running, batch) == pytest.approx(batch)


def test_the_actor_waits_and_targets_follow():
    config, rng = TD3Config(policy_every=3, tau=0.25), np.random.default_rng(0)
    agent = ActorCritic(config, ActorCriticNetwork(None, [0], 1, (), False, None, rng), TD3(config))
    batch = dict.fromkeys(["observation", "next_observation", "action"], np.ones((1, 2, 1), "f"))
    batch |= dict.fromkeys(["return", "discount"], np.ones((1, 2), "f"))
    states = [agent.init({})]
    for _ in range(4):
        states.append(agent.update(states[-1], batch, ScheduleState(0, 0, 0), rng)[0])
    actor, critic = "network/actor.head.bias", "network/critics.1.head.bias"
    moves = {name: np.diff([s.weights[name][0] for s in states]) != 0 for name in (actor, critic)}
    assert moves[actor].tolist() == [False, False, True, False] and moves[critic].all()
    wanted = 0.75 * states[1].target[critic] + 0.25 * states[2].weights[critic]
    np.testing.assert_allclose(states[2].target[critic], wanted, rtol=1e-6)


@pytest.mark.parametrize(("steps", "slope"), [(0, 0), (256, -1)])
def test_noise_is_standard_normal_and_pink(steps, slope):
    noise = PinkNoise((64, 1), steps, np.random.default_rng(0))
    draws = np.array([noise.draw()[:, 0] for _ in range(4096)])
    assert abs(draws.mean()) < 0.05 and draws.std() == pytest.approx(1, abs=0.05)
    frequencies, power = signal.welch(draws, nperseg=1024, axis=0)
    band = (frequencies > 0.002) & (frequencies < 0.1)
    fitted = np.polyfit(np.log(frequencies[band]), np.log(power.mean(axis=1)[band]), 1)[0]
    assert fitted == pytest.approx(slope, abs=0.15)
