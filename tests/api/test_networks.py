"""The user's own network, and pruning."""

import equinox as eqx
import jax
import numpy as np
import pytest
from helpers import SMALL, command, metrics
from probes import Aim, Match, tiny_network
from safetensors.numpy import load_file

import playout
from playout.learning.config import PruningConfig
from playout.learning.pruning import pruned, scheduled

pytestmark = pytest.mark.unoptimized


def test_own_network_is_trained_stored_and_asked_for_again():
    settings = SMALL | {"hidden": ()}
    run = playout.train(Match, network=tiny_network, steps=2000, out="run", **settings)
    policy = playout.load(run, network=tiny_network)
    assert [policy.act(n) for n in (-1, 0, 1)] == [-1, 0, 1]
    again = {"env": Match, "network": tiny_network(shape=(3,), key=jax.random.key(5))}
    assert playout.resume(run, steps=2200, quiet=True, **again).steps == 2200
    assert playout.evaluate(run, 5, **again).mean_return == 1
    done = command("eval", "run", "--env", "probes:Match", "--network", "probes:tiny_network")
    assert "Mean return 1 " in done.stdout

    with pytest.raises(playout.PlayoutError, match="Give it again: --network"):
        playout.load(run)
    with pytest.raises(playout.PlayoutError, match="do not fit the network"):
        playout.load(run, network=lambda shape, key: eqx.nn.Linear(3, 16, key=key))


class Shuffled(eqx.Module):
    """It has an array that is no weight, and a matrix that starts at zero."""

    order: jax.Array
    matrix: jax.Array

    def __init__(self, shape, key):
        self.order, self.matrix = jax.random.permutation(key, 24), jax.numpy.zeros((24, *shape))

    def __call__(self, observation):
        return (self.matrix @ observation)[self.order]


def test_own_network_loads_as_it_was_and_prunes_from_zero():
    settings = SMALL | {"hidden": (), "steps": 3000, "seed": 7, "sparsity": 0.5}
    run = playout.train(Match, network=Shuffled, **settings)
    policy = playout.load(run, network=Shuffled)
    assert run.sparsity == 0.5
    np.testing.assert_allclose([policy.q_values(n) for n in (-1, 0, 1)], np.eye(3), atol=0.1)


def test_own_network_serves_an_actor_and_its_critics():
    settings = SMALL | {"steps": 4000, "batch_size": 32, "learning_rate": 3e-3}
    run = playout.train(Aim, network=tiny_network, **settings)
    action = playout.load(run, network=tiny_network).act([0.0])
    np.testing.assert_allclose(action, [4, 2, 7], atol=0.4)


@pytest.mark.parametrize(
    ("network", "words"),
    [
        (lambda shape, key: eqx.nn.Linear(5, 2, key=key), r"one observation of shape \(3,\)"),
        (lambda shape, key: "a net", "it made a str"),
        (lambda: None, r"function of \(shape, key\)"),
        ("nature", "see --encoder"),
    ],
)
def test_a_network_that_does_not_fit_is_refused(network, words, tmp_path):
    with pytest.raises(playout.PlayoutError, match=words):
        playout.train(Match, network=network)
    assert list(tmp_path.iterdir()) == []


def test_the_schedule_and_the_cut_worked_by_hand():
    config = PruningConfig(sparsity=0.8, prune_start=0.25, prune_end=0.75)
    assert [scheduled(config, f) for f in (0, 0.25, 0.5, 0.75, 1)] == pytest.approx(
        [0, 0, 0.7, 0.8, 0.8]
    )
    weights = {"network/a.weight": np.array([[3.0, -1], [-4, 2]]), "network/a.bias": np.ones(2)}
    cut = pruned(weights, 0.5)
    assert {name: w.tolist() for name, w in cut.items()} == {"network/a.weight": [[3, 0], [-4, 0]]}


@pytest.mark.parametrize(("env", "stop_at", "batch"), [(Match, 1, 64), (Aim, -0.5, 32)])
def test_the_delivered_policy_is_the_pruned_one(env, stop_at, batch):
    settings = SMALL | {"steps": 6000, "batch_size": batch, "learning_rate": 3e-3}
    run = playout.train(env, sparsity=0.75, stop_at=stop_at, out="run", **settings)
    assert run.stop_reason == "stop_at" and run.best_steps >= 3000  # It had learned far sooner.
    stored = load_file("run/policy.safetensors")
    matrices = [w for name, w in stored.items() if w.ndim == 2 and "critics" not in name]
    assert [np.mean(w == 0) for w in matrices] == [0.75, 0.75] and run.sparsity == 0.75
    curve = [row["sparsity"] for row in metrics(run, "training") if "sparsity" in row]
    assert curve == sorted(curve) and len(set(curve)) > 5
