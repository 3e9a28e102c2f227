"""`--data`: what is learned from logged steps, and what is refused."""

import json
import pickle
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from helpers import assert_same_weights, command_here, metrics

import playout
from playout import PlayoutError
from playout.learning.train.logs import REQUIRED, read_log

pytestmark = pytest.mark.unoptimized
QUICK = {"hidden": (32,), "pretrain_updates": 64, "quiet": True}


def logged(env, steps=300, act=None):
    env, rows = gym.make(env) if isinstance(env, str) else env, []
    env.action_space.seed(0)
    observation = env.reset(seed=0)[0]
    for _ in range(steps):
        action = act(observation) if act else env.action_space.sample()
        following, reward, terminated, truncated, _ = env.step(action)
        rows.append((observation, action, reward, following, terminated, truncated))
        observation = env.reset()[0] if terminated or truncated else following
    return dict(zip(REQUIRED, map(np.array, zip(*rows, strict=True)), strict=True))


class Corridor(gym.Env):
    """Action 1 goes right, and three of those earn 1. Action 0 ends the episode with 0.1."""

    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.at = 0
        return 0, {}

    def step(self, action):
        self.at += action
        return (
            self.at,
            float(self.at == 3) if action else 0.1,
            self.at == 3 or not action,
            False,
            {},
        )


class Aim(gym.Env):
    """One step, whose best action is 2 more than the observation."""

    observation_space, action_space = spaces.Box(-1, 1, (1,)), spaces.Box(0, 5, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.seen, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.seen, -abs(action - 2 - self.seen).item(), True, False, {}


def test_the_values_are_the_best_policys_though_the_commonest_action_is_poor():
    rng = np.random.default_rng(0)
    data = logged(Corridor(), 4000, lambda _: int(rng.random() < 0.3))
    run = playout.train(data=data, gamma=0.9, **QUICK | {"pretrain_updates": 2000})
    policy = playout.load(run)
    assert [policy.act(at) for at in range(3)] == [1, 1, 1]
    # CQL's term holds the values of a rarer action a little below the true ones.
    below = [0.81, 0.9, 1] - np.array([policy.q_values(at)[1] for at in range(3)])
    assert below.min() > 0 and below.max() < 0.2
    assert (run.steps, run.best_return) == (0, None)
    assert playout.evaluate(run, 2, env=Corridor).returns == [1, 1]


def test_an_actor_beats_a_poor_log_and_acts_in_the_environments_own_units():
    rng = np.random.default_rng(0)
    data = logged(
        Aim(), 2000, lambda _: np.float32([4 if rng.random() < 0.6 else rng.uniform(0.5, 4)])
    )
    run = playout.train(algo="td3", data=data, **QUICK | {"pretrain_updates": 3000})
    assert playout.load(run).act([0.5]) == pytest.approx([2.5], abs=0.25)
    assert playout.evaluate(run, 20, env=Aim).mean_return > -0.25
    assert playout.train(Aim, start_from=run, steps=64, quiet=True).best_return > -0.25


def test_an_actor_keeps_to_a_log_that_tried_nothing_else():
    data = logged(Aim(), 1000, lambda seen: 2.5 + 2 * seen)
    policy = playout.load(playout.train(data=data, **QUICK | {"pretrain_updates": 3000}))
    assert [policy.act([x])[0] for x in (-0.5, 0.5)] == pytest.approx([1.5, 3.5], abs=0.15)


@pytest.mark.parametrize("shuffled", [False, True])
def test_truncation_and_gaps_bootstrap_and_termination_does_not(shuffled, capsys):
    # State 0 pays 1 for ever, and is cut off every 5 steps. State 1 pays 1 and ends.
    states = np.tile([0, 0, 0, 0, 0, 1], 50)
    data = {"observations": states, "next_observations": states, "terminations": states}
    data |= {"actions": 0 * states, "rewards": 1 + 0 * states}
    data["truncations"] = np.roll(states, -1) * (not shuffled)
    run = playout.train(data=data, gamma=0.8, n_step=3, hidden=(32,), pretrain_updates=2000)
    assert [playout.load(run).q_values(s)[0] for s in (0, 1)] == pytest.approx([5, 1], abs=0.05)
    assert (
        "50 steps (the first in row 4)" in " ".join(capsys.readouterr().err.split())
    ) == shuffled


def test_the_commands_with_no_simulator():
    np.savez_compressed("my log.npz", **logged("Pendulum-v1"), infos=np.array([{}]))
    done = command_here("train", "--data", "my log.npz", "--pretrain-updates", 64, "--out", "run")
    assert done.returncode == 0 and "unevaluated" in done.stdout + done.stderr
    assert "playout eval run --env ENV" in done.stdout + done.stderr
    Path("my log.npz").unlink()
    assert json.loads(command_here("eval", "run", "--env", "Pendulum-v1", "--json").stdout)[
        "returns"
    ]
    assert Path(playout.export("run", "policy.onnx")).stat().st_size
    assert "my log.npz" in Path(playout.report("run", "page.html", quiet=True)).read_text("utf-8")
    with pytest.raises(PlayoutError, match="knows no simulator"):
        playout.evaluate("run")
    with pytest.raises(PlayoutError, match="observation space is Box"):
        playout.evaluate("run", env="MountainCarContinuous-v0")
    with pytest.raises(PlayoutError, match="--steps needs a simulator"):
        playout.resume("run", steps=100)
    assert playout.resume("run", minutes=1, quiet=True).steps == 0
    assert playout.resume("run", steps=64, env="Pendulum-v1", quiet=True).steps == 64


@pytest.mark.parametrize("more", [{}, {"env": "CartPole-v1", "steps": 400, "eval_episodes": 2}])
def test_a_resumed_run_is_the_unbroken_one(more):
    settings = QUICK | more | {"data": logged("CartPole-v1")}
    whole = playout.train(out="whole", **settings)
    assert playout.train(out="parts", callbacks=lambda _: True, **settings).updates < 64
    assert_same_weights(whole, playout.resume("parts", quiet=True))
    assert metrics("parts", "pretraining") and (whole.best_return is None) == (not more)


def test_several_seeds_need_no_simulator():
    run = playout.train(data=logged("CartPole-v1"), seeds=2, workers=1, **QUICK)
    assert [seed.updates for seed in playout.resume(run, workers=1, quiet=True).runs] == [64, 64]


def test_dict_observations_and_masks():
    # Action 2 would pay most in state 1, but it is legal only in the look-alike state 2.
    at, actions = np.tile([0, 1, 2], 100), np.tile([0, 0, 2], 100)
    seen = {"at": np.minimum(at, 1), "noise": np.zeros((300, 2))}
    data = {"observations": seen, "next_observations": seen | {"at": np.ones(300, int)}}
    data |= {"actions": actions, "rewards": at**2, "terminations": at > 0, "truncations": at < 0}
    masks = np.eye(3, dtype=bool)
    data |= {"action_masks": masks[actions], "next_action_masks": masks[0 * at]}
    run = playout.train(data=data, gamma=0.5, **QUICK | {"pretrain_updates": 1500})
    values = playout.load(run).q_values({"at": 0, "noise": [0, 0]})
    assert values[0] == pytest.approx(0.5, abs=0.05)
    data["actions"] = np.where(np.arange(300) == 7, 1, actions)
    with pytest.raises(PlayoutError, match=r"actions\[7\] is not legal"):
        playout.train(data=data, **QUICK)


def test_actions_of_several_dimensions():
    rng, ones = np.random.default_rng(0), np.ones(600, int)
    gear, flaps = rng.integers(-1, 2, 600), rng.integers(2, size=(600, 2))
    data = dict.fromkeys(REQUIRED, ones) | {"actions": {"gear": gear, "flaps": flaps}}
    data["rewards"] = flaps @ [1, -1] - gear
    action = playout.load(playout.train(data=data, **QUICK | {"pretrain_updates": 500})).act(1)
    assert (action["gear"], action["flaps"].tolist()) == (-1, [1, 0])


def test_a_minari_dataset_reads_as_the_same_steps(monkeypatch, tmp_path):
    minari = pytest.importorskip("minari")
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    data, episodes = logged("Pendulum-v1", 400), []
    for rows in (slice(0, 200), slice(200, 400)):
        part = {name: data[name][rows] for name in REQUIRED}
        seen = np.concatenate([part["observations"], part.pop("next_observations")[-1:]])
        episodes.append(EpisodeBuffer(**part | {"observations": seen}))
    with warnings.catch_warnings(action="ignore"):
        minari.create_dataset_from_buffers("swing/random-v0", episodes, env="Pendulum-v1")
    np.testing.assert_equal(read_log("minari:swing/random-v0").arrays, data)
    run = playout.train(data="minari:swing/random-v0", out="run", **QUICK)
    assert json.loads(Path(run, "run.json").read_text())["spec"]["action"]["low"] == [-2]
    with pytest.raises(PlayoutError, match="minari download swing/other-v0"):
        playout.train(data="minari:swing/other-v0")


def changed(array, row, value):
    array = array.astype(float)
    array[row:] = value
    return array


@pytest.mark.parametrize(
    ("env", "name", "change", "message"),
    [
        ("CartPole-v1", "terminations", None, "no array terminations in log.npz"),
        (
            "CartPole-v1",
            "rewards",
            lambda a: a[1:],
            "rewards has 299 rows and observations has 300",
        ),
        ("CartPole-v1", "rewards", lambda a: changed(a, 137, np.nan), r"rewards\[137\] holds NaN"),
        ("CartPole-v1", "rewards", lambda a: np.c_[a, a], "rewards must have one number in each"),
        ("CartPole-v1", "rewards", lambda a: a.astype(str), "rewards is not an array of numbers"),
        ("CartPole-v1", "observations", lambda a: changed(a, 5, np.inf), r"ions\[5\] holds inf"),
        ("CartPole-v1", "next_observations", lambda a: a[:, :3], r"ions\[0\] has shape \(3,\)"),
        ("CartPole-v1", "truncations", lambda a: changed(a, 9, 2), r"ions\[9\] is 2, and not true"),
        (
            "CartPole-v1",
            "actions",
            lambda a: changed(a, 299, 2),
            r"ions\[299\] is 2.*Discrete\(2\)",
        ),
        ("CartPole-v1", "actions", lambda a: changed(a, 1, 0.5), r"actions\[1\] is 0.5"),
        ("Pendulum-v1", "actions", lambda a: changed(a, 42, 2.01), r"actions\[42\] is \[2.01\]"),
        ("FrozenLake-v1", "observations", lambda a: changed(a, 77, 16), r"\[77\] has the value 16"),
        (None, "actions", lambda a: a * 1.0, "do not show which space"),
    ],
)
def test_bad_data_is_refused_by_array_and_row(env, name, change, message):
    data = logged(env or "CartPole-v1")
    array = data.pop(name)
    np.savez("log.npz", **data, **({name: change(array)} if change else {}))
    with pytest.raises(PlayoutError, match=message):
        playout.train(env, data="log.npz", out="run", quiet=True)
    assert not Path("run").exists()


class Marker:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_a_file_of_another_kind_is_refused_and_nothing_is_unpickled():
    data = logged("CartPole-v1")
    np.savez("objects.npz", **data | {"observations": np.array([Marker()] * 300)})
    np.savez("empty.npz", **{name: array[:0] for name, array in data.items()})
    np.save("one.npy", data["rewards"])
    Path("pickle.npz").write_bytes(pickle.dumps(Marker()))
    np.savez("good.npz", **data)
    good = Path("good.npz").read_bytes()
    Path("cut.npz").write_bytes(good[:2000])
    Path("flipped.npz").write_bytes(good[:999] + bytes([good[999] ^ 1]) + good[1000:])
    for name, message in {
        "objects.npz": "observations holds Python objects",
        "empty.npz": "no step in empty.npz",
        "flipped.npz": "observations is damaged",
        "absent.npz": "No such file",
        **dict.fromkeys(["one.npy", "pickle.npz", "cut.npz"], "not an .npz file"),
    }.items():
        with pytest.raises(PlayoutError, match=message):
            playout.train(data=name)
    assert not Path("unpickled").exists()


def test_other_ways_to_save_the_arrays_give_the_same_policy():
    data = logged("CartPole-v1")
    other = {name: np.asfortranarray(a.reshape(300, -1), ">f8") for name, a in data.items()}
    np.savez_compressed("other.npz", **other)
    settings = QUICK | {"steps": 0, "eval": False}
    assert_same_weights(
        *(playout.train("CartPole-v1", data=d, **settings) for d in (data, "other.npz"))
    )


@pytest.mark.parametrize("name", ["steps", "actors", "stop_at", "her"])
def test_what_needs_a_simulator_is_refused(name):
    with pytest.raises(PlayoutError, match="needs a simulator"):
        playout.train(data=logged("CartPole-v1"), **{name: True if name == "her" else 2})
