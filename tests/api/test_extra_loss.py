"""A loss term of the user's own."""

from pathlib import Path

import gymnasium as gym
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from helpers import SMALL, assert_same_weights, metrics

import playout
from playout import PlayoutError

pytestmark = pytest.mark.unoptimized


class Once(gym.Env):
    """One step that pays 10, whatever the action."""

    observation_space = spaces.Box(0, 1, (1,))

    def __init__(self, box=False):
        self.action_space = spaces.Box(0, 8, (1,)) if box else spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return np.ones(1), {}

    def step(self, action):
        return np.ones(1), 10.0, True, False, {}


def to_zero(network, batch):
    values = network(batch["observation"])
    return 0.005 * values[jnp.arange(len(values)), batch["action"]] ** 2


def test_the_values_settle_where_the_sum_of_the_two_losses_is_least():
    # In units of the typical reward, ½(q/10 − 1)² + 0.005 q² is least at q = 5.
    run = playout.train(Once, steps=3000, extra_loss=to_zero, epsilon_end=1.0, **SMALL)
    assert playout.load(run, last=True).q_values([1]) == pytest.approx([5, 5], abs=0.1)
    assert metrics(run, "training")[-1]["extra_loss"] == pytest.approx(0.125, abs=0.01)


@pytest.mark.parametrize("algo", ["sac", "td3"])
def test_an_actor_follows_it_in_the_environments_units(algo):
    def six(network, batch):
        return jnp.square(network(batch["observation"]) - 6).mean()

    run = playout.train(lambda: Once(box=True), algo, steps=1000, extra_loss=six, **SMALL)
    assert playout.load(run, last=True).act([1]) == pytest.approx([6], abs=0.1)


def test_a_resume_asks_for_it_again_and_is_exact():
    settings = SMALL | {"steps": 1200, "extra_loss": to_zero}
    whole = playout.train("CartPole-v1", out="whole", **settings)
    playout.train(
        "CartPole-v1", out="parts", callbacks=lambda e: e.metrics["steps"] > 500, **settings
    )
    with pytest.raises(PlayoutError, match="a run stores no code"):
        playout.resume("parts")
    assert_same_weights(whole, playout.resume("parts", extra_loss=to_zero, quiet=True))
    plain = playout.train("CartPole-v1", steps=8, **SMALL)
    with pytest.raises(PlayoutError, match="trained with no extra loss"):
        playout.resume(plain, extra_loss=to_zero)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (0.1, "must be a function of"),
        ("math:absent", "must be a function of"),
        (lambda network, batch: batch["rewards"], "KeyError: 'rewards'"),
        (lambda network, batch: np.asarray(network(batch["observation"])), "with jax.numpy"),
        (lambda network, batch: network(batch["observation"]), r"shape \(64, 2\)"),
        (lambda network, batch: None, "must be a function of"),
    ],
)
def test_a_function_that_cannot_work_is_refused_first(loss, message):
    with pytest.raises(PlayoutError, match=message):
        playout.train("CartPole-v1", extra_loss=loss, out="run", **SMALL)
    assert not Path("run").exists()


def test_a_loss_that_is_nan_is_named():
    with pytest.raises(PlayoutError, match="Check that extra_loss"):
        playout.train("CartPole-v1", extra_loss=lambda _, batch: jnp.log(-batch["return"]), **SMALL)
