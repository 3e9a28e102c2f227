import jax.numpy as jnp
import numpy as np
import pytest

from playout.learning import losses, schedules
from playout.learning.algorithms.dqn import DQNConfig
from playout.learning.scaling import Statistics, scale_observations


def test_huber_by_hand():
    assert losses.huber(jnp.array([-3.0, 1.0, 0.0]), 2.0).tolist() == [4.0, 0.5, 0.0]


def test_quantile_huber_by_hand():
    # Levels ¼ and ¾. Errors to quantile 0: 0.5 and 4. To quantile 1: -0.5 and 3.
    expected = (0.25 * 0.125 + 0.25 * 3.5) / 2 + (0.25 * 0.125 + 0.75 * 2.5) / 2
    loss = losses.quantile_huber(jnp.array([[0.0, 1.0]]), jnp.array([[0.5, 4.0]]), 1.0)
    assert loss.tolist() == [expected]


def test_bootstrap_takes_only_legal_actions():
    online, target = jnp.array([[1.0, 2, 9]] * 3), jnp.array([[30.0, 20, jnp.inf]] * 3)
    mask = jnp.array([[1, 1, 0], [1, 0, 0], [0, 0, 0]], bool)
    assert losses.bootstrap(online, target, mask).tolist() == [20, 30, 0]
    assert losses.bootstrap(target, target, mask).tolist() == [30, 30, 0]


def test_quantiles_are_chosen_by_their_mean():
    values = jnp.array([[[0.0, 10], [6, 6], [50, 50]]] * 2)
    mask = jnp.array([[1, 1, 0], [0, 0, 0]], bool)
    assert losses.bootstrap(values, values, mask).tolist() == [[6, 6], [0, 0]]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [1, 0.505, 0.01, 0.01]),
        ({"epsilon_schedule": "multiplicative"}, [1, 0.1, 0.01, 0.01]),
        ({"epsilon_schedule": "multiplicative", "epsilon_decay": 0.5}, [1, 0.25, 0.0625, 0.01]),
        ({"epsilon_fraction": 0}, [0.01] * 4),
    ],
)
def test_epsilon_schedules(settings, expected):
    config = DQNConfig(**{"epsilon_end": 0.01, "epsilon_fraction": 0.4} | settings)
    found = [schedules.epsilon(config, steps, steps / 10) for steps in (0, 2, 4, 10)]
    assert found == pytest.approx(expected)


def test_statistics_equal_numpys_on_any_scale():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(500, 4)) * [1e-9, 1e9, 0, 0] + [0, 5e9, 7, 300]
    statistics = Statistics(np.array([True, True, True, False]), rewards=True)
    for piece in np.array_split(rows, 7):
        statistics.observe(piece, np.array([0.0, 3, 0, -4]))
    scaled = np.asarray(scale_observations(statistics.weights(), rows))
    np.testing.assert_allclose(scaled[:, :2].mean(0), 0, atol=1e-4)
    np.testing.assert_allclose(scaled[:, :2].std(0), 1, rtol=1e-4)
    assert set(scaled[:, 2]) == {0} and set(scaled[:, 3]) == {300}
    assert statistics.weights()["scaling/reward"] == pytest.approx(12.5**0.5)
