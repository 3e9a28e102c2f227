"""The running average of a policy's weights, which is evaluated and delivered in its place."""

import numpy as np
import pytest
from gymnasium import make
from helpers import SMALL, assert_same_weights, interrupting

import playout
from playout.learning.algorithms.dqn import DQN
from playout.learning.averaging import averaged
from playout.runs.folder import RunFolder

pytestmark = pytest.mark.unoptimized

RUN = SMALL | {"steps": 1600, "eval_every": 1600, "average_over": 32}


def test_an_average_worked_by_hand():
    old = {"network/w": np.float32([1, 1, 1])}
    new = {"network/w": np.float32([5, -3, 0]), "network/critics.0.w": 7.0, "scaling/mean": 2.0}

    def after(average, updates):
        result = averaged(average, new, 10, updates, 40)
        assert list(result) == ["network/w"]
        return result["network/w"].tolist()

    assert after(old, 1000) == [2, 0, 0]  # A quarter of the way, and the pruned weight is zero.
    assert after(old, 200) == [3, -1, 0]  # Only the latest tenth of the updates count.
    assert after(old, 50) == after({}, 1000) == [5, -3, 0]


@pytest.mark.parametrize("overlap", [False, True])
def test_it_is_delivered_and_leaves_training_as_it_is(monkeypatch, overlap):
    plain = playout.train("CartPole-v1", overlap=overlap, **RUN | {"average_over": 0})
    made, update = [], DQN.update

    def updating(*arguments):
        outcome = update(*arguments)
        made.append(outcome[0])
        return outcome

    monkeypatch.setattr(DQN, "update", updating)
    run = playout.train("CartPole-v1", overlap=overlap, **RUN)
    states = made[-(run.updates // 16) :]  # The one before them only compiled.
    for name, latest in RunFolder(plain).load_last().items():
        np.testing.assert_array_equal(states[-1].weights[name], latest)
        mean = 0.0
        for state in states:
            rate = min(1, 16 / min(32, int(state.updates) / 10))
            mean = (1 - rate) * mean + rate * np.asarray(state.weights[name])
        wanted = mean if name.startswith("network/") else latest
        np.testing.assert_allclose(playout.load(run).weights[name], wanted, atol=1e-6)


@pytest.mark.parametrize("overlap", [False, True])
def test_a_stopped_run_ends_with_the_same_average(overlap):
    whole = playout.train("CartPole-v1", overlap=overlap, **RUN)
    stopping = interrupting(lambda: make("CartPole-v1"), 1500)
    with pytest.raises(playout.Interrupted):
        playout.train(stopping, out="broken", overlap=overlap, **RUN)
    playout.resume("broken", env="CartPole-v1", quiet=True)
    assert_same_weights(whole, "broken")


def test_a_pruned_average_has_the_sparsity_that_was_asked_for():
    assert playout.train("CartPole-v1", sparsity=0.5, **RUN).sparsity == pytest.approx(0.5)
