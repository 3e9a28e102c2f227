"""Training, loading, evaluating and resuming, from Python."""

import errno
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import gymnasium as gym
import pytest
from helpers import ROOT, SMALL, assert_same_weights, interrupting, metrics
from probes import Constant, Match, Unrepeatable

import playout
from playout import PlayoutError
from playout.learning.algorithms.dqn import DQNTrainConfig

pytestmark = pytest.mark.unoptimized
EVERYTHING = {"algo": "qrdqn", "prioritized": True, "noisy": True, "dueling": True, "buffer": 900}


@pytest.fixture(scope="module")
def cartpole(tmp_path_factory):
    return playout.train("CartPole-v1", steps=3000, out=tmp_path_factory.mktemp("run"), **SMALL)


@pytest.fixture
def run(cartpole):
    return Path(shutil.copytree(cartpole, "a copy"))


def test_the_defaults_solve_cartpole_in_plain_gymnasium():
    result = playout.train("CartPole-v1", stop_at=475, quiet=True)
    assert result.stop_reason == "stop_at" and result.steps < 100_000
    policy, env, scores = playout.load(result), gym.make("CartPole-v1"), []
    for seed in range(20):
        observation, score, over = env.reset(seed=seed)[0], 0, False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
            score, over = score + reward, terminated or truncated
        scores.append(score)
    assert sum(scores) / 20 > 450
    assert playout.evaluate(result, episodes=20).returns == scores
    assert playout.resume(result, quiet=True).steps == result.steps
    assert playout.resume(result, steps=result.steps + 80, quiet=True).stop_reason == "steps"


def test_the_saved_config_is_whole_and_repeats_the_run(run):
    saved = tomllib.loads((run / "config.toml").read_text())
    unset = {field.name for field in DQNTrainConfig.fields()} - saved.keys()
    assert unset == {
        "minutes",
        "stop_at",
        "start_from",
        "eval_env",
        "eval_env_kwargs",
        "checkpoint_every",
        "epsilon_decay",
        "max_episode_steps",
        "frame_skip",
        *("groups", "teams", "agent_ids", "compete", "eval_against"),
    }
    assert (saved["buffer"], saved["eval_every"]) == (500_000, 1000)
    assert_same_weights(run, playout.train(config=run / "config.toml", quiet=True))
    other = playout.train(config=run / "config.toml", seed=1, quiet=True)
    with pytest.raises(AssertionError):
        assert_same_weights(run, other)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("CartPole-v1", EVERYTHING),
        ("Acrobot-v1", {"envs": 3, "overlap": True, "prioritized": True}),
        ("MountainCar-v0", {"envs": 1}),
    ],
)
def test_a_run_that_is_stopped_again_and_again_ends_as_an_unbroken_one(name, settings):
    settings = SMALL | {"steps": 2400, "max_episode_steps": 150} | settings
    whole = playout.train(name, **settings)
    with pytest.raises(playout.Interrupted) as stop:
        playout.train(interrupting(lambda: gym.make(name), 77), out="run", **settings)
    assert stop.value.result.stop_reason == "interrupted"
    for stops in range(1, 50):  # In training, in evaluations, and at the very end.
        try:
            result = playout.resume(
                "run", env=interrupting(lambda: gym.make(name), 500 * stops + 1), quiet=True
            )
            break
        except playout.Interrupted:
            continue
    assert stops >= 3 and not result.episodes_restarted
    assert (result.updates, result.best_return) == (whole.updates, whole.best_return)
    assert_same_weights("run", whole)
    evaluations = [[row["eval_return"] for row in metrics(r, "evaluation")] for r in ("run", whole)]
    assert evaluations[0] == evaluations[1]


def test_episodes_restart_where_they_cannot_be_saved(capsys):
    playout.train(Unrepeatable, steps=400, out="run", **SMALL)
    result = playout.resume("run", steps=800, env=Unrepeatable)
    assert result.steps == 800 and result.episodes_restarted
    assert "episodes restart" in capsys.readouterr().err


def test_extending_keeps_the_history_and_does_not_explore_anew(run):
    before = metrics(run)
    assert playout.resume(run, steps=30_000, minutes=0.01, quiet=True).stop_reason == "minutes"
    assert "eval_every = 1500" in (run / "config.toml").read_text()
    after = metrics(run)
    assert after[: len(before)] == before
    assert {row["epsilon"] for row in after[len(before) :] if "epsilon" in row} == {
        DQNTrainConfig().epsilon_end
    }
    with pytest.raises(PlayoutError, match="--steps is the new total"):
        playout.resume(run, steps=1000)


def test_schedules_follow_the_clock_when_there_is_no_step_budget():
    result = playout.train(Constant, minutes=0.05, eval_every=500, **SMALL)
    assert result.stop_reason == "minutes" and result.seconds >= 3
    assert "steps" not in tomllib.loads(Path(result, "config.toml").read_text())
    for row in metrics(result, "training"):
        if "epsilon" in row:
            assert row["epsilon"] < 1 and row["learning_rate"] < DQNTrainConfig().learning_rate
    more = playout.resume(result, steps=result.steps + 80, env=Constant, quiet=True)
    assert (more.steps, more.stop_reason) == (result.steps + 80, "steps")


def test_a_run_imports_nothing_that_it_names():
    Path("mine.py").write_text("open('imported', 'w').close()\nfrom probes import Match\n")
    playout.train("mine:Match", steps=400, out="run", **SMALL)
    Path("imported").unlink()
    del sys.modules["mine"]
    assert playout.load("run").act(0) in (-1, 0, 1)
    for call in (playout.evaluate, playout.resume):
        with pytest.raises(PlayoutError, match="--env module:Id"):
            call("run")
    with pytest.raises(PlayoutError, match="names code to import"):
        playout.train(config="run/config.toml")
    assert not Path("imported").exists()
    assert len(playout.evaluate("run", 3, env=Match).returns) == 3


@pytest.mark.parametrize("call", [playout.load, playout.evaluate, playout.resume])
def test_an_environment_with_other_spaces_is_refused(run, call):
    with pytest.raises(PlayoutError, match=r"Box\(6,\).*trained with Box\(4,\)"):
        call(run, env="Acrobot-v1")


def test_evaluation_follows_the_time_limit_of_the_environment_that_it_is_given():
    run = playout.train("MountainCar-v0", steps=8, **SMALL)
    assert playout.evaluate(run, 1).lengths == [200]
    assert playout.evaluate(run, 1, env_kwargs={"max_episode_steps": 230}).lengths == [230]


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip(path):
    data = bytearray(path.read_bytes())
    data[-3] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("harm", [cut, flip, Path.unlink, lambda path: path.write_bytes(b"")])
@pytest.mark.parametrize(
    "pattern", ["run.json", "policy*", "checkpoints/latest*", "*/replay*", "*/best*"]
)
def test_a_damaged_file_is_named_and_nothing_more_is_lost(run, pattern, harm):
    path = next(run.glob(pattern))
    harm(path)
    before = {p: p.read_bytes() for p in run.rglob("*.*") if p.name != ".lock"}
    with pytest.raises(PlayoutError, match=path.name):
        playout.load(run) if pattern == "policy*" else playout.resume(run, steps=4000)
    assert {p: p.read_bytes() for p in before} == before


def test_resume_rewrites_a_lost_policy(run, cartpole):
    (run / "policy.safetensors").unlink()
    playout.resume(run, quiet=True)
    assert_same_weights(run, cartpole)


def test_another_runs_checkpoint_is_refused(run):
    other = playout.train("CartPole-v1", steps=16, seed=1, **SMALL)
    shutil.copy(Path(other, "checkpoints/latest.safetensors"), run / "checkpoints")
    with pytest.raises(PlayoutError, match="belongs to another run"):
        playout.resume(run)


def test_an_edited_config_is_refused(run):
    path = run / "config.toml"
    path.write_text(path.read_text().replace("envs = 8", "envs = 4"))
    with pytest.raises(PlayoutError, match="was made with envs = 8"):
        playout.resume(run)


@pytest.mark.parametrize("writes", [2, 3, 5, 8, 9, 10, 11, 12, 16, 17, 18, 19])
def test_a_disk_that_fills_at_any_write_leaves_a_run_that_resumes(cartpole, monkeypatch, writes):
    def fsync(descriptor):
        nonlocal writes
        writes -= 1
        if writes <= 0:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(OSError, match="No space"):
            playout.train("CartPole-v1", steps=3000, checkpoint_every=700, out="run", **SMALL)
    assert not list(Path("run").rglob("*.partial"))
    playout.resume("run", quiet=True)
    assert_same_weights("run", cartpole)
    assert [row["steps"] for row in metrics("run")] == [row["steps"] for row in metrics(cartpole)]


def test_a_run_stored_in_format_1_opens_whole():
    shutil.copytree(ROOT / "tests/data/format-1", "run")
    policy = playout.load("run")
    assert [policy.act(n) for n in (-1, 0, 1)] == [-1, 0, 1]
    assert playout.evaluate("run", 10, env=Match).mean_return == 1
    result = playout.resume("run", steps=2400, env=Match, quiet=True)
    assert (result.steps, result.best_return, result.episodes_restarted) == (2400, 1, False)


def test_importing_and_configuring_load_nothing_heavy():
    code = (
        "import sys, playout, playout.cli.train, playout.cli.resume, playout.cli.evaluate;"
        "playout.train, playout.load;"
        "print({'jax', 'numba', 'torch', 'ray', 'gymnasium'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
