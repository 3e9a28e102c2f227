"""Critics with batch normalisation and atoms, which SAC gives to bodies with many joints."""

import numpy as np
import pytest
from goal_envs import Point
from helpers import assert_same_weights, interrupting
from probes import Follow

import playout
from playout.learning.algorithms.base import Traits
from playout.learning.train.defaults import resolved
from playout.learning.train.logs import REQUIRED
from playout.runs.folder import RunFolder

BODY = Traits("Box", numbers=12)
QUICK = {"hidden": (16,), "batch_size": 32, "warmup": 200, "learning_rate": 5e-3, "quiet": True}
QUICK |= {"gamma": 0.8, "eval_every": 10_000, "temperature": 0.003, "tune_temperature": False}


ROWS = np.float32(np.random.default_rng(0).uniform(-0.8, 0.8, (20, 11)))


def distance(run):
    return np.abs(playout.load(run).act_batch(ROWS)[:, 0] - ROWS[:, 0]).mean()  # At first 0.4.


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return playout.train(Follow, steps=3000, out=tmp_path_factory.mktemp("body") / "run", **QUICK)


def test_they_learn_the_policy_and_its_values(trained):
    network = RunFolder(trained).spec["network"]
    assert network["batch_norm"] and network["support"] == {"count": 48, "limit": 100}
    assert distance(trained) < 0.12
    policy, best = playout.load(trained), ROWS[:, :1]
    values = [policy.q_values(row, [a, a - np.sign(a)]) for row, a in zip(ROWS, best, strict=True)]
    np.testing.assert_allclose(np.mean(values, axis=0), [5, 4], atol=0.5)  # 1 / (1 − 0.8)


def test_a_stopped_run_ends_as_an_unbroken_one(trained):
    with pytest.raises(playout.Interrupted):
        playout.train(interrupting(Follow, 505), steps=3000, out="broken", **QUICK)
    playout.resume("broken", env=Follow, quiet=True)
    assert_same_weights(trained, "broken")


def test_onnx_runtime_agrees(trained):
    session = pytest.importorskip("onnxruntime").InferenceSession(playout.export(trained, "p.onnx"))
    actions = session.run(None, {"observation": ROWS})[0]
    np.testing.assert_allclose(actions, playout.load(trained).act_batch(ROWS), atol=1e-4)


def test_fine_tuning_keeps_the_earlier_runs_critics(trained):
    assert distance(playout.train(Follow, steps=400, start_from=trained, **QUICK)) < 0.15
    plain = playout.train(Follow, steps=4, batch_norm=False, atoms=0, **QUICK)
    again = playout.train(Follow, steps=4, start_from=plain, **QUICK)
    assert not RunFolder(again).spec["network"].keys() & {"batch_norm", "support"}


def test_actors_learn_with_them():
    assert distance(playout.train(Follow, steps=3000, actors=1, **QUICK)) < 0.2


def test_td3_learns_logged_steps_with_them():
    rng = np.random.default_rng(0)
    seen, actions = np.float32(rng.uniform(-1, 1, (2001, 11))), rng.uniform(-2, 2, (2000, 1))
    rewards, ends = 1 - (actions[:, 0] - seen[:-1, 0]) ** 2, np.zeros(2000, bool)
    columns = seen[:-1], np.float32(actions), rewards, seen[1:], ends, ends
    settings = {name: value for name, value in QUICK.items() if "temperature" not in name}
    settings |= {"batch_norm": True, "atoms": 48, "pretrain_updates": 1024, "steps": 0}
    run = playout.train(Follow, "td3", data=dict(zip(REQUIRED, columns, strict=True)), **settings)
    assert distance(run) < 0.2


def test_hindsight_works_with_them():
    settings = {"hidden": (64,), "warmup": 200, "batch_norm": True, "atoms": 48, "quiet": True}
    run = playout.train(Point, her=True, steps=4000, eval_every=4000, batch_size=32, **settings)
    assert playout.evaluate(run, 20, env=Point).info["is_success"] >= 0.7


@pytest.mark.parametrize(
    ("traits", "given", "critics"),
    [
        (BODY, {}, (True, 48)),
        (BODY._replace(numbers=11), {}, (False, 0)),
        (BODY._replace(images=True), {}, (False, 0)),
        (BODY._replace(data=True), {}, (False, 0)),
        (BODY, {"her": True}, (False, 0)),
        (BODY, {"algo": "td3"}, (False, 0)),
        (BODY, {"loss": "huber"}, (True, 0)),
        (BODY, {"gamma": 1.0}, (True, 0)),
        (BODY, {"gamma": 0.999}, (True, 48)),
        (BODY, {"normalize_rewards": False}, (True, 0)),
        (BODY, {"layer_norm": False}, (False, 48)),
        (BODY, {"batch_size": 8}, (False, 48)),
    ],
)
def test_the_defaults_follow_the_spaces_and_give_way_to_other_settings(traits, given, critics):
    config = resolved(given, traits, "")
    assert (config.batch_norm, config.atoms) == critics


@pytest.mark.parametrize(
    ("given", "chosen"),
    [
        ({}, (1.5, False)),
        ({"actors": 2}, (1.5, False)),
        ({"prioritized": True}, (0, True)),
        ({"actors": 2, "min_update_share": 0.5}, (0, True)),
        ({"actors": 2, "min_update_share": 0.5, "recency": 1.0}, (1, False)),
    ],
)
def test_priorities_take_the_place_of_recency(given, chosen):
    config = resolved(given, BODY, "")
    assert (config.recency, config.prioritized) == chosen


def test_the_warm_up_takes_at_most_a_quarter_of_the_budget():
    assert [resolved(given, BODY, "").warmup for given in ({}, {"steps": 6000})] == [8000, 1500]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"atoms": 2}, "0, or at least 3"),
        ({"atoms": 9, "loss": "huber"}, "in place of --loss huber"),
        ({"atoms": 9, "gamma": 1.0}, "at most 0.999"),
        ({"atoms": 9, "normalize_rewards": False}, "normalised rewards"),
        ({"batch_norm": True, "batch_size": 1}, "batch_size of at least 2"),
        ({"recency": 1.0, "prioritized": True}, "--recency 0 or --no-prioritized"),
    ],
)
def test_settings_that_they_cannot_work_with_are_refused(given, words):
    with pytest.raises(playout.PlayoutError, match=words):
        resolved(given, BODY, "")


def test_sac_updates_twice_a_step_from_64_numbers():
    for numbers, given, per_step in [(63, {}, 1), (64, {}, 2), (64, {"algo": "td3"}, 1)]:
        config = resolved(given, BODY._replace(numbers=numbers), "")
        assert config.updates / config.learn_every == per_step
