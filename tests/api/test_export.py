"""ONNX Runtime, on raw observations, against `policy.act`."""

import subprocess
import sys

import equinox as eqx
import gymnasium as gym
import jax
import numpy as np
import pytest
from gymnasium import spaces
from helpers import SMALL, command_here

import playout

pytestmark = pytest.mark.unoptimized
onnxruntime = pytest.importorskip("onnxruntime")


class Anything(gym.Env):
    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 30 * self.np_random.normal(), True, False, {}


def swap_halves(x):
    return jax.numpy.stack(jax.numpy.unstack(x.reshape(2, -1))[::-1], axis=1).ravel()


def convolutional(shape, key):
    first, second = jax.random.split(key)
    layers = [eqx.nn.Conv2d(3, 4, 3, padding=1, padding_mode="REFLECT", key=first)]
    layers += [eqx.nn.Lambda(jax.checkpoint(jax.nn.silu))]
    layers += [eqx.nn.Conv2d(4, 4, 3, padding=1, padding_mode="CIRCULAR", key=first)]
    layers += [eqx.nn.Conv2d(4, 4, 3, padding=1, padding_mode="REPLICATE", key=second)]
    layers += [eqx.nn.Conv2d(4, 4, 3, padding=1, key=second)]
    layers += [eqx.nn.MaxPool2d(2, 2), eqx.nn.AvgPool2d(2, 2), eqx.nn.Lambda(jax.numpy.ravel)]
    layers += [
        eqx.nn.Lambda(swap_halves),
        eqx.nn.LayerNorm(64),
        eqx.nn.Dropout(),
        eqx.nn.Linear(64, 8, key=second),
    ]
    return eqx.nn.Sequential([*layers, eqx.nn.Lambda(jax.nn.gelu)])


def image(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


SHIFTED = spaces.Discrete(5, start=-1)
UNEVEN = spaces.Box(np.float32([0, -1, 7]), np.float32([5, 3, 7]))
NESTED = spaces.Dict(
    a=spaces.Tuple([spaces.Box(-9e4, 1e5, (2,), np.float64), spaces.Discrete(400, start=-7)]),
    b=spaces.MultiBinary(3),
    c=spaces.MultiDiscrete([2, 3], start=[0, -1]),
)
CASES = {
    "dqn": (spaces.Box(100, 900, (4,)), SHIFTED, {"steps": 400}),
    "nested": (NESTED, SHIFTED, {"algo": "qrdqn", "dueling": True, "noisy": True}),
    "sac": (spaces.Discrete(3, start=-1), UNEVEN, {}),
    "td3": (spaces.Box(-1, 1, (2, 3)), spaces.Box(-50, 50, (2, 2), np.int32), {"algo": "td3"}),
    "frames": (image(65, 70), SHIFTED, {"frames": 2, "normalize_observations": False}),
    "nature": (image(3, 40, 36), SHIFTED, {"encoder": "nature", "normalize_observations": False}),
    "mixed": (spaces.Dict(a=image(64, 64, 3), b=spaces.Discrete(3)), UNEVEN, {"frames": 2}),
    "own": (image(3, 16, 16), SHIFTED, {"network": convolutional}),
}


def leaves(observation, name="observation"):
    if isinstance(observation, dict | tuple):
        items = observation.items() if isinstance(observation, dict) else enumerate(observation)
        return {k: v for key, item in items for k, v in leaves(item, f"{name}.{key}").items()}
    return {name: observation}


@pytest.mark.parametrize("case", CASES)
def test_the_export_acts_as_the_policy_does(case):
    seen, actions, settings = CASES[case]
    settings = SMALL | {"steps": 8, "eval_episodes": 1} | settings
    run = playout.train(lambda: Anything(seen, actions), **settings)
    network, frames = settings.get("network"), settings.get("frames", 1)
    policy = playout.load(run, network=network)
    session = onnxruntime.InferenceSession(playout.export(run, "policy.onnx", network=network))

    seen.seed(0)
    stacks = [[seen.sample() for _ in range(frames)] for _ in range(1000)]
    arrays = [[leaves(frame) for frame in stack] for stack in stacks]
    feed = {name: np.array([[f[name] for f in s] for s in arrays]) for name in arrays[0][0]}
    feed = feed if frames > 1 else {name: array[:, 0] for name, array in feed.items()}
    got, *values = session.run(None, feed)
    wanted = np.array([[policy.act(frame) for frame in stack][-1] for stack in stacks])
    assert got.dtype == actions.dtype and got.shape == wanted.shape
    np.testing.assert_allclose(got, wanted, atol=1e-4)
    if values:
        first = policy.q_values(stacks[0] if frames > 1 else stacks[0][0])
        np.testing.assert_allclose(values[0][0], first, atol=1e-3)
    one = session.run(None, {name: array[:1] for name, array in feed.items()})[0]
    np.testing.assert_allclose(one, wanted[:1], atol=1e-4)


def test_the_command_writes_a_file_that_needs_no_jax():
    run = playout.train("CartPole-v1", steps=8, out="run", **SMALL)
    assert (
        command_here("export", "run", "--out", "p.onnx", "--json").stdout == '{"out": "p.onnx"}\n'
    )
    code = (
        "import sys, numpy, onnxruntime; sys.modules['jax'] = None; "
        "session = onnxruntime.InferenceSession('p.onnx'); "
        "print(session.run(None, {'observation': numpy.ones((1, 4), 'f')})[0][0])"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert int(printed) == playout.load(run).act(np.ones(4))


def test_what_cannot_be_exported_is_named_and_leaves_no_file(tmp_path):
    def network(shape, key):
        return eqx.nn.Lambda(jax.numpy.sort)

    run = playout.train("CartPole-v1", steps=8, network=network, out="run", **SMALL)
    with pytest.raises(playout.PlayoutError, match="`sort`"):
        playout.export(run, "p.onnx", network=network)
    with pytest.raises(playout.PlayoutError, match=r"Give --out FILE\.onnx"):
        playout.export(run, "p.json")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
