"""The accelerator's path. With no accelerator, it is taken on the CPU."""

import functools
import os
from types import SimpleNamespace

import equinox as eqx
import jax
import numpy as np
import onnxruntime
import pytest
from helpers import assert_same_weights
from probes import Spot

import playout
from playout.learning.agent import State
from playout.learning.compiling import compiled_update
from playout.nets import devices, runtime
from playout.nets.conv import Conv
from playout.problems.toric import Decoder
from playout.problems.toric.kind import train as train_decoder
from playout.runs.progress import Progress


@pytest.fixture
def accelerator(monkeypatch):
    monkeypatch.setattr(devices, "accelerated", lambda: True)


def test_an_update_takes_over_the_optimiser_and_leaves_the_weights(accelerator):
    state = jax.device_put(State({"w": np.ones(3, "f")}, {"w": np.ones(3, "f")}, (), np.int32(0)))
    update = compiled_update(lambda state, step: jax.tree.map(lambda x: x + step, state))
    once = update(state, 1)
    twice = update(once, 2)
    assert once.target["w"].is_deleted() and once.weights["w"].tolist() == [2, 2, 2]
    assert twice.target["w"].tolist() == [4, 4, 4] and twice.updates == 3


def test_acting_multiplies_in_full_precision_and_on_the_cpu_when_small(accelerator):
    seen = []

    def function(weights, rows):
        seen.append(jax.config.jax_default_matmul_precision)
        return rows @ weights["w"]

    act, weights = devices.Acting(function, 10**6), jax.device_put({"w": np.eye(2, dtype="f")})
    small, large = (act(weights, np.ones((rows, 2), "f")) for rows in (5, 6))
    assert seen == ["highest"] * 2
    assert small.committed and small.device.platform == "cpu" and not large.committed


def test_convolutions_go_to_the_library_and_give_the_same(monkeypatch):
    rng = np.random.default_rng(0)
    layer, x = Conv(2, 3, 4, 2, rng), rng.normal(size=(2, 9, 12, 2)).astype("f")
    results = []
    for accelerated in (False, True):
        monkeypatch.setattr(devices, "accelerated", lambda answer=accelerated: answer)
        traced = jax.jit(lambda x: layer(x)).trace(x)
        assert ("conv_general_dilated" in str(traced.jaxpr)) == accelerated
        results.append(traced.lower().compile()(x))
    np.testing.assert_allclose(*results, atol=1e-2)


def test_a_run_on_pictures_resumes_exactly_and_exports(accelerator):
    settings = {"hidden": (8,), "warmup": 64, "learn_every": 32, "updates": 2, "overlap": True}
    settings |= {"steps": 256, "eval_every": 64, "eval_episodes": 1, "prioritized": True}
    env = functools.partial(Spot, (20, 25), False, np.uint8)
    whole = playout.train(env, out="whole", quiet=True, **settings)

    def halt(event):
        return event.name == "evaluation"

    result = playout.train(env, out="parts", quiet=True, callbacks=halt, **settings)
    assert result.steps < 256
    playout.resume("parts", env=env, quiet=True)
    assert_same_weights("whole", "parts")

    policy = playout.load(whole)
    session = onnxruntime.InferenceSession(playout.export(whole, "policy.onnx"))
    (given,) = session.get_inputs()
    pictures = np.random.default_rng(0).integers(256, size=(8, *given.shape[1:]), dtype=np.uint8)
    assert (
        session.run(None, {given.name: pictures})[0].tolist() == policy.act_batch(pictures).tolist()
    )


@pytest.mark.parametrize(("env", "inputs"), [("CartPole-v1", 4), ("Pendulum-v1", 3)])
def test_a_network_of_the_users_own_keeps_its_weights_through_an_update(accelerator, env, inputs):
    def network(space, key):
        return eqx.nn.Linear(inputs, 8, key=key)

    settings = {"steps": 128, "warmup": 32, "learn_every": 32, "updates": 2, "eval": False}
    assert playout.train(env, network=network, quiet=True, **settings).updates == 6


@pytest.mark.parametrize(
    ("platforms", "asked"), [(None, "cpu"), ("cuda,cpu", "cpu"), ("cuda", None)]
)
def test_small_calls_stay_on_the_accelerator_if_jax_has_no_cpu(monkeypatch, platforms, asked):
    config = SimpleNamespace(values={"jax_platforms": platforms})
    monkeypatch.setattr(devices, "jax", SimpleNamespace(config=config, devices=lambda kind: [kind]))
    assert devices._host() == asked


@pytest.mark.parametrize(
    "start",
    [
        lambda **more: playout.solve("kuhn", algo="nfsp", **more),
        lambda **more: playout.fold("HPHPPHHPH", algo="mean-field", **more),
        lambda **more: train_decoder(distance=3, **more),
        lambda **more: playout.coach("Pendulum-v1", teacher=lambda observation: [0.0], **more),
    ],
    ids=["solve", "fold", "toric", "coach"],
)
def test_every_run_with_a_network_names_its_device_and_leaves_memory_free(start, monkeypatch):
    def say(_, title):
        if " in " in title:
            raise KeyboardInterrupt(title, os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE"))

    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE", raising=False)
    monkeypatch.setattr(Progress, "say", say)
    with pytest.raises(KeyboardInterrupt) as stopped:
        start(out="run")
    title, preallocate = stopped.value.args
    assert f"with the {devices.device_name()} in" in title and preallocate == "false"


def test_the_toric_decoder_gives_the_same_in_larger_passes(monkeypatch):
    decoder, rng = Decoder.pretrained(3), np.random.default_rng(0)
    syndromes = decoder._lattice.syndromes(rng.integers(4, size=(400, 18), dtype=np.uint8))
    usual = decoder.correct(syndromes)
    monkeypatch.setattr(devices, "accelerated", lambda: True)
    np.testing.assert_array_equal(decoder.correct(syndromes), usual)


@pytest.mark.parametrize("own", [None, "true"])
def test_memory_is_not_preallocated_unless_the_user_asks(monkeypatch, own):
    name = "XLA_PYTHON_CLIENT_PREALLOCATE"
    monkeypatch.setenv(name, own) if own else monkeypatch.delenv(name, raising=False)
    with runtime.compilation_scope():
        assert os.environ[name] == (own or "false")
    assert os.environ.get(name) == own
