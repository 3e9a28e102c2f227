"""The mean-field target, worked by hand, and agents that learn a game which is not folding."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playout.envs.contract import Step
from playout.learning.algorithms.dqn import DQNConfig
from playout.learning.algorithms.mean_field import (
    NOBODY,
    Cooling,
    MeanFieldDQN,
    mean_action,
    mean_field_target,
    mixture,
)
from playout.learning.boltzmann import boltzmann
from playout.learning.config import LoopConfig
from playout.learning.loop import Loop
from playout.nets.heads import QHead, QNetwork
from playout.nets.mlp import MLP
from playout.runs.budget import ScheduleState

pytestmark = pytest.mark.unoptimized


def test_the_mean_action_leaves_out_empty_places_and_those_yet_to_act():
    neighbours = np.array([[1, 2, 3], [0, NOBODY, NOBODY], [3, NOBODY, NOBODY], [0, 1, 2]])
    mean = mean_action(neighbours, np.array([2, 0, 2, NOBODY]), 3)
    np.testing.assert_allclose(mean, [[0.5, 0, 0.5], [0, 0, 1], [0, 0, 0], [1 / 3, 0, 2 / 3]])


def test_the_policy_favours_the_best_legal_action():
    values = np.array([[0.0, 2 * np.log(3), 99.0]] * 2)
    mask = np.array([[True, True, False], [False] * 3])
    np.testing.assert_allclose(boltzmann(values, mask, 2.0), [[0.25, 0.75, 0], [0] * 3], 1e-6)


def test_the_target_mixes_the_target_network_by_the_online_policy():
    online = np.array([[[0.0] * 4, [np.log(3)] * 4, [50.0] * 4]] * 2)
    target = np.array([[[-8.0] * 4, [1.0, 2.0, 2.0, 3.0], [99.0] * 4]] * 2)
    batch = {"temperature": 1.0, "next_mask": np.array([[True, True, False], [False] * 3])}
    atoms = mean_field_target(online, target, batch)
    assert atoms.tolist() == [[-8, 1, 2, 3], [0] * 4]  # Averaged quantiles would all be near -0.5.
    means = mean_field_target(online.mean(axis=2), target.mean(axis=2), batch)
    np.testing.assert_allclose(means, [0.25 * -8 + 0.75 * 2, 0], 1e-5)


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_the_atoms_follow_the_exact_mixture(seed):
    rng = np.random.default_rng(seed)
    policy = rng.dirichlet(np.full(4, 0.5), 1)
    values = np.sort(rng.normal(3 * rng.normal(size=(1, 4, 1)), size=(1, 4, 51)))
    atoms, grid = np.asarray(mixture(policy, values))[0], np.linspace(-12, 12, 99)
    exact = policy[0] @ (values[0, :, :, None] <= grid).mean(axis=1)
    assert np.abs((atoms[:, None] <= grid).mean(axis=0) - exact).max() <= 4 / 51


class Ring:
    """Agents in a ring, who see only ā. Each earns the share of its neighbours that it copies."""

    size = 64
    neighbours = (np.arange(size)[:, None] + [-1, 1]) % size

    def reset(self, seed):
        self.rng = np.random.default_rng(seed)
        return self.look(self.rng.integers(2, size=self.size))

    def look(self, actions):
        self.mean = mean_action(self.neighbours, actions, 2)
        return {"observation": self.mean}

    def step(self, actions):
        reward, never = self.mean[np.arange(self.size), actions], np.zeros(self.size, bool)
        noisy = np.where(self.rng.random(self.size) < 0.3, 1 - actions, actions)
        return Step(self.look(noisy), reward, never, never, None)

    def set_progress(self, fraction):
        pass


def test_agents_learn_the_values_of_their_own_policy():
    rng, steps, gamma, heat = np.random.default_rng(0), 40_000, 0.5, 1.0
    network = QNetwork(MLP([0, 0], [16], False, rng), QHead(16, 2, rng))
    agent = MeanFieldDQN(DQNConfig(learning_rate=0.01), network, 2, Cooling(3, heat, 0.2))
    config = LoopConfig(envs=Ring.size, gamma=gamma, n_step=1, updates=4, normalize_rewards=False)
    loop = Loop(agent, Ring(), config)
    events = loop.events(lambda: ScheduleState(loop.steps, *[loop.steps / steps] * 2))
    while loop.steps < steps:
        next(events)
    seen, weights = np.array([[1, 0], [0.5, 0.5], [0, 1]], np.float32), loop.learner.state.weights
    values = agent.q.values(weights, seen)
    np.testing.assert_allclose(values[:, 0] - values[:, 1], [1, 0, -1], atol=0.06)
    # Half of the time the neighbours disagree, and otherwise π copies them with chance σ(1/T).
    copying = 1 / (1 + np.exp(-1 / heat))
    future = gamma / (1 - gamma) * (0.5 * 0.5 + 0.5 * copying)
    assert (values - seen).mean() == pytest.approx(future, abs=0.04)  # A maximum would give 0.75.
    drawn = agent.draw(weights, {"observation": seen[[0] * 4000]}, heat, rng)
    assert (drawn == 0).mean() == pytest.approx(copying, abs=0.03)
