"""The pieces of SAC and TD3, against answers worked by hand."""

from types import SimpleNamespace

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import signal, stats

from playout.learning.algorithms.actor_critic import ActorCritic
from playout.learning.algorithms.sac import SAC, SACConfig
from playout.learning.algorithms.td3 import TD3, TD3Config
from playout.learning.noise import PinkNoise
from playout.nets.actor_critic import ActorCriticNetwork, squashed_gaussian
from playout.runs.budget import ScheduleState


def test_the_squashed_density_is_the_slope_of_its_distribution():
    noise = np.linspace(-4, 4, 801)[:, None]
    actions, log_density = squashed_gaussian(jnp.tile(jnp.array([0.3, -0.5]), (801, 1)), noise)
    slope = np.gradient(stats.norm.cdf(noise[:, 0]), np.asarray(actions[:, 0], np.float64))
    np.testing.assert_allclose(np.exp(log_density)[1:-1], slope[1:-1], rtol=5e-3)


def test_the_density_stays_finite_at_the_bounds():
    _, log_density = squashed_gaussian(jnp.array([[80.0, 0.0]]), jnp.zeros((1, 1)))
    assert np.isfinite(log_density).all()


def critics(action):
    return [10 * action[:, 0], 1 + 0 * action[:, 0]]


def test_td3_smooths_within_its_limits_and_takes_the_lower_critic():
    network = SimpleNamespace(actor=jnp.arctanh)
    means, noise = jnp.array([[0.0], [0.0], [-0.9], [0.5]]), jnp.array([[-1.0], [-9], [-2], [0]])
    value = TD3(TD3Config()).next_value(network, means, critics, noise)
    np.testing.assert_allclose(value, [-2, -5, -10, 1], rtol=1e-5)


def test_sac_adds_the_entropy_to_the_lower_critic():
    network = SimpleNamespace(actor=lambda x: x, log_temperature=np.log(0.5))
    outputs = jnp.array([[0.0, np.log(5) - 1]])  # A mean of 0 and a deviation of 1.
    value = SAC(SACConfig()).next_value(network, outputs, critics, jnp.zeros((1, 1)))
    np.testing.assert_allclose(value, 0.5 * 0.5 * np.log(2 * np.pi), rtol=1e-5)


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
