"""The update rule, on a table of values small enough to work by hand."""

import equinox as eqx
import jax
import numpy as np
import pytest

from playout.learning.agent import Exploration
from playout.learning.algorithms.dqn import DQN, DQNConfig
from playout.runs.budget import ScheduleState

pytestmark = pytest.mark.unoptimized
START = ScheduleState(0, 0.0, 0.0)
BATCH = {
    "observation": np.array([0]),
    "action": np.array([1]),
    "return": np.float32([1]),
    "discount": np.float32([0.5]),
    "next_observation": np.array([1]),
}


class Table(eqx.Module):
    q: np.ndarray

    def __call__(self, observations, key):
        return jax.numpy.asarray(self.q)[observations]


def make(q=((0, 2, 0), (1, 5, 9)), options=None, **settings):
    config = DQNConfig(**{"optimizer": "sgd", "learning_rate": 0.1, "tau": 0.25} | settings)
    agent = DQN(config, Table(np.float32(q)), 3, **options or {})
    return agent, agent.init({})


def learn(agent, state, times=1, **more):
    batches = {name: np.array([value] * times) for name, value in (BATCH | more).items()}
    return agent.update(state, batches, START, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("double", "mask", "error"),
    [(False, [1, 1, 1], 14), (True, [1, 1, 1], 4), (True, [1, 1, 0], 9), (True, [0, 0, 0], -1)],
)
def test_the_td_error(double, mask, error):
    agent, state = make(double=double)
    state = state._replace(target={"network/q": np.float32([[0, 0, 0], [30, 20, 10]])})
    assert learn(agent, state, next_mask=np.array([mask], bool))[1].tolist() == [[error]]


@pytest.mark.parametrize(
    ("settings", "more", "step"),
    [
        ({}, {}, 0.35),
        ({}, {"weight": np.float32([0.5])}, 0.175),
        ({"loss": "huber"}, {}, 0.1),
        ({"grad_clip": 2}, {}, 0.2),
        ({"optimizer": "adam"}, {}, 0.1),
        ({"optimizer": "rmsprop"}, {}, 0.1),
    ],
)
def test_one_step_moves_only_the_value_taken(settings, more, step):
    state, errors, _ = learn(*make(**settings), **more)
    assert errors.tolist() == [[3.5]]
    np.testing.assert_allclose(state.weights["network/q"], [[0, 2 + step, 0], [1, 5, 9]], rtol=1e-5)
    assert state.target["network/q"][0, 1] == pytest.approx(2 + 0.25 * step)


def test_a_hard_target_counts_updates_across_bursts():
    agent, state = make(target="hard", target_every=3)
    state = learn(agent, state, times=2)[0]
    assert state.target["network/q"][0, 1] == 2
    state = learn(agent, state, times=2)[0]
    assert state.target["network/q"][0, 1] == pytest.approx(5.5 - 3.5 * 0.9**3)
    assert state.weights["network/q"][0, 1] == pytest.approx(5.5 - 3.5 * 0.9**4)


def test_quantile_priorities_are_the_quantile_loss():
    q = np.zeros((2, 3, 2))
    q[0, 1], q[1, 0] = [0, 1], [-1, 6]  # So the targets are 0.5 and 4.
    assert learn(*make(q))[1].tolist() == [[1.40625]]


def test_the_target_rule_and_an_extra_loss_are_arguments():
    options = {
        "target": lambda online, target, batch: target.mean(axis=1),
        "extra_loss": lambda values, extra, batch: values[:, 2] * batch["label"],
    }
    state, errors, _ = learn(*make(options=options), label=np.float32([10]))
    assert errors.tolist() == [[1.5]]
    np.testing.assert_allclose(state.weights["network/q"][0], [0, 2.15, -1], rtol=1e-6)


@pytest.mark.parametrize(
    ("exploration", "shares"),
    [
        (None, [0, 1, 0]),
        (Exploration(0.5), [0.25, 0.75, 0]),
        (Exploration(1.0), [0.5, 0.5, 0]),
        (Exploration(0.0, guided=0.3), [0.3, 0.7, 0]),
    ],
)
def test_the_illegal_best_action_is_never_explored_or_chosen(exploration, shares):
    agent, state = make()
    view = {
        "observation": np.ones(20_000, int),
        "mask": np.tile([True, True, False], (20_000, 1)),
        "guide": np.zeros(20_000, int),
    }
    actions = agent.act(state.weights, view, exploration, np.random.default_rng(0))
    assert 2 not in actions
    np.testing.assert_allclose(np.bincount(actions, minlength=3) / 20_000, shares, atol=0.015)
