"""NFSP's memories, schedules and parameter server."""

import functools

import jax
import numpy as np
import pytest
from toy_games import NFSP, tree_of

from playout.solving.config import SolveConfig
from playout.solving.executor import open_executor
from playout.solving.nfsp_agent import Gradient, ParameterServer, averaged
from playout.solving.players import forward
from playout.solving.self_play import SelfPlay
from playout.solving.stats import game_stats
from playout.solving.tree_rules import TreeRules

pytestmark = pytest.mark.unoptimized
TREE = tree_of("kuhn", features=True)
RULES = TreeRules(TREE, "kuhn")
STATS = game_stats(RULES)


def parts(**settings):
    """A worker, and a server for each seat with weights that are not zero."""
    config = SolveConfig(algo="nfsp", **NFSP | settings)
    worker, rng = SelfPlay(config, RULES, STATS), np.random.default_rng(0)
    servers = [ParameterServer(config, agent) for agent in worker.agents]
    for server in servers:
        for weights in (server.state.best.weights, server.state.average.weights):
            weights |= {
                n: rng.normal(0, 0.3, w.shape).astype(np.float32) for n, w in weights.items()
            }
        server.advance()
    return config, worker, servers


def test_both_schedules_are_polynomial():
    config = SolveConfig(epsilon_start=0.06, epsilon_c=0.01, eta_start=0.5, eta_min=0.1, eta_k=1)
    assert [config.epsilon(t) for t in (0, 10_000)] == pytest.approx([0.06, 0.03])
    assert [config.eta(t) for t in (0, 300)] == pytest.approx([0.5, 0.2])


def test_the_gradient_that_two_workers_average_is_that_of_their_joined_batch():
    config, _, servers = parts(workers=2)
    params, states = [s.actor_params() for s in servers], [s.for_gradients() for s in servers]
    make = functools.partial(SelfPlay, config, RULES, STATS)
    with open_executor(make, config, None, print) as executor:
        executor.map(SelfPlay.play, [(params, [1, place]) for place in (0, 1)])
        found = executor.map(
            SelfPlay.gradients, [(states, [True, True], [2, place]) for place in (0, 1)]
        )
        rngs = [np.random.default_rng([2, place]) for place in (0, 1)]
        stacks = executor.map(SelfPlay.batches, [(0, rng, [1, 1]) for rng in rngs])
    joined = jax.tree.map(lambda one, other: np.concatenate([one[0], other[0]]), *stacks)
    assert len(joined[0]["action"]) == config.batch_size
    expected = make().agents[0].gradients(states[0], joined)
    mean = averaged([seats[0] for seats in found])
    assert found[0][0][0].loss != found[1][0][0].loss
    for ours, theirs in zip(jax.tree.leaves(mean), jax.tree.leaves(expected), strict=True):
        assert np.any(theirs)
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_the_server_averages_and_then_clips_each_network_by_its_own_limit():
    sgd = {"optimizer": "sgd", "learning_rate": 0.1, "grad_clip": 1.0}
    sgd |= {"policy_optimizer": "sgd", "policy_learning_rate": 0.5, "policy_grad_clip": 100.0}
    _, _, (server, _) = parts(rate_decay=0, **sgd)
    before, bias = server.actor_params(), "network/head.layer.bias"

    def gradient(weights, size):
        zeros = {name: np.zeros_like(value) for name, value in weights.items()}
        zeros[bias][0] = size
        return Gradient(zeros, np.float32(0))

    server.step([(gradient(before.best, g), gradient(before.average, g)) for g in (10, -4)])
    server.advance()
    after = server.actor_params()
    assert before.best[bias][0] - after.best[bias][0] == pytest.approx(0.1 * 1, 1e-4)
    assert before.average[bias][0] - after.average[bias][0] == pytest.approx(0.5 * 3, 1e-4)


def test_transitions_lead_to_the_seats_next_decision_and_only_best_responses_teach():
    _, worker, servers = parts(epsilon_start=0.5, eta_start=0.4, buffer=100)
    params = [server.actor_params() for server in servers]
    worker.play(params, [0])
    replay, supervised = worker.batches(0, np.random.default_rng(0), [1, 1])
    names = "observation", "action", "return", "discount", "next_observation"
    for state, action, reward, discount, following in zip(
        *(replay[n][0] for n in names), strict=True
    ):
        key, chips = TREE.keys[state], round(reward * STATS.unit)
        if discount:
            assert (TREE.keys[following], action, chips) == (f"{key}pb", 0, 0)
        elif key.endswith("pb"):
            assert abs(chips) == 2 if action else chips == -1
        assert discount or not key.startswith("2") or chips > 0 or key.endswith("pb")
    assert 0 < replay["discount"].mean() < 1
    greedy = forward(params[0].best, RULES.all_features(0))[:, 1:].argmax(axis=1)
    np.testing.assert_array_equal(supervised["action"], greedy[supervised["observation"]])
    assert 0.3 * 256 < worker.save()[0]["memories"][2]["seen"] < 0.7 * 256


def test_replay_looks_back_on_only_the_newest_games():
    _, worker, servers = parts(batch_size=8, epsilon_start=0, eta_start=1, eta_min=1)
    params = [server.actor_params() for server in servers]
    for action in (0, 1):
        bias = {"network/head.layer.bias": 100 * np.eye(3, dtype=np.float32)[1 + action]}
        worker.play([one._replace(best=one.best | bias) for one in params], [action])
    assert worker.batches(0, np.random.default_rng(0), [50, 0])[0]["action"].all()
