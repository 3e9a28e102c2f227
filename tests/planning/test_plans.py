"""`playout.plan`, judged by plain Gymnasium."""

import json
import shutil
import signal
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from helpers import ROOT, SMALL, metrics
from hypothesis import given
from hypothesis import strategies as st
from toys import Table, Walk, homing, plain_score

import playout
from playout import PlayoutError
from playout.planning.pooled import split_evenly
from playout.runs.folder import RunFolder
from playout.runs.report.records import _record


def plan(env, algo=None, **settings):
    return playout.plan(env, algo, **{"quiet": True, **settings})


def episode(run, name="episode.json"):
    return json.loads(Path(run, name).read_text())


@pytest.mark.parametrize(
    ("env", "settings", "least"),
    [
        ("MountainCar-v0", {"stop_at": -110}, -110),
        ("CartPole-v1", {"algo": "fmc", "env_kwargs": {"max_episode_steps": 100}}, 100),
        ("Taxi-v4", {"samples": 8000, "walkers": 16}, -200),
        ("FrozenLake-v1", {"stop_at": 1}, 1),
        ("Pendulum-v1", {"algo": "fmc", "walkers": 24}, -260),
    ],
)
def test_the_episode_gives_its_score_in_plain_gymnasium(env, settings, least):
    result = plan(env, **settings)
    assert result.finished and result.score >= least
    assert result.actions.tolist() == episode(result)["actions"]
    for dtype in (np.float32, np.float64):
        assert plain_score(episode(result), dtype) == pytest.approx(result.score, abs=1e-3)
    assert playout.evaluate(result).returns == [result.score]


def test_atari_is_planned_and_counted_in_frames():
    gym.register_envs(pytest.importorskip("ale_py"))
    result = plan("ALE/Boxing-v5", samples=6000, walkers=8)
    saved = episode(result)
    assert saved["env_kwargs"] == {"frameskip": 1, "repeat_action_probability": 0}
    assert plain_score(saved) == result.score > 2 and result.steps > 500
    assert "can_win = true" in Path(result.run, "config.toml").read_text()
    again = plan(None, config=Path(result.run, "config.toml"), samples=100)
    assert "sure_wins = true" in Path(again.run, "config.toml").read_text()
    skiing = plan("ALE/Skiing-v5", samples=200)
    assert "can_win = false" in Path(skiing.run, "config.toml").read_text()


def test_mujoco():
    pytest.importorskip("mujoco")
    result = plan("Hopper-v5", samples=3000, walkers=16)
    assert plain_score(episode(result), np.float32) == result.score > 50


def test_any_number_of_workers_gives_the_same_plan_though_one_dies(tmp_path):
    settings = {"samples": 4000, "walkers": 7, "dt_mean": 3, "dt_std": 2}
    alone = plan("toys:Walk", **settings)
    dying = {"flaw": "dies", "folder": str(tmp_path)}
    for other in (
        plan("toys:Walk", workers=1, **settings),
        plan("toys:Walk", workers=3, env_kwargs=dying, **settings),
    ):
        assert (other.samples, other.actions.tolist()) == (alone.samples, alone.actions.tolist())
    assert Path("died").exists()
    assert len({plan(homing(), "fmc", walkers=8, workers=n).score for n in (0, 2)}) == 1


@given(st.lists(st.integers(1, 40), min_size=1, max_size=200), st.integers(1, 4))
def test_shares_cover_the_batch_evenly(counts, workers):
    counts = np.array(counts)
    shares = split_evenly(counts, workers)
    assert sorted(np.concatenate(shares)) == list(range(len(counts)))
    assert np.ptp([counts[share].sum() for share in shares]) <= counts.max()


def test_several_episodes_and_their_metrics():
    result = plan("CartPole-v1", "fmc", episodes=2, seed=5, max_episode_steps=6, walkers=8)
    assert result.scores == [6, 6] and episode(result, "episode-2.json")["seed"] == 6
    decisions = metrics(result, "decision")
    assert [row["step"] for row in decisions] == [*range(6)] * 2
    assert result.samples == sum(row["decision_samples"] for row in decisions)
    assert result.samples_per_example == pytest.approx(result.samples / 12, abs=0.05)


def test_a_recorded_tree_is_kept_with_the_run():
    table = Table(np.random.default_rng(0).random((20, 3)))
    result = plan(table, samples=3000, record=True)
    shutil.move(result, "moved")
    loaded = playout.load("moved")
    returns = [loaded.tree.branch(node).rewards.sum() for node in loaded.tree.leaves()]
    assert len(returns) > 1 and max(returns) == pytest.approx(loaded.score)


@pytest.mark.parametrize("algo", ["wave", "fmc"])
def test_ctrl_c_keeps_the_best_episode_and_resume_goes_on(algo):
    class Interrupting(Table):
        def step(self, states, actions):
            if self.stepped < 5000 <= self.stepped + len(actions):
                signal.raise_signal(signal.SIGINT)
            return super().step(states, actions)

    table = Interrupting(np.ones((150, 2)))
    with pytest.raises(playout.Interrupted) as caught:
        plan(table, algo, out="run", horizon=4, dt_mean=1, samples=50_000)
    stopped = caught.value.result
    assert 0 < stopped.score == len(episode("run")["actions"]) < 150 and not stopped.finished
    with pytest.raises(PlayoutError, match="never imports"):
        playout.resume("run")
    with pytest.raises(PlayoutError, match="same --env"):
        playout.resume("run", env=Table(np.zeros((150, 2))))
    resumed = playout.resume("run", env=table, quiet=True)
    assert resumed.score == 150 and stopped.samples < resumed.samples <= 50_000
    assert resumed.actions[: stopped.steps].tolist() == stopped.actions[: stopped.steps].tolist()


def test_a_larger_budget_extends_a_plan():
    first = plan("MountainCar-v0", samples=2000)
    assert not first.finished and playout.resume(first, quiet=True).samples == first.samples
    second = playout.resume(first, samples=30_000, quiet=True)
    assert second.finished and 29_000 < second.samples <= 30_000
    third = playout.resume(first, minutes=0.005, quiet=True)
    assert third.stop_reason == "minutes" and third.score >= second.score
    with pytest.raises(PlayoutError, match="--steps"):
        playout.resume(first, steps=10)
    with pytest.raises(PlayoutError, match="new total"):
        playout.resume(first, samples=1000)


@pytest.mark.parametrize(("flaw", "message"), [("late NaN", "NaN"), ("late noise", "played again")])
def test_a_fault_that_shows_late_is_reported_and_the_episode_kept(flaw, message):
    with pytest.raises(PlayoutError, match=message):
        plan(lambda: Walk(flaw), walkers=4, samples=2000, out="run")
    assert len(episode("run")["actions"]) >= 148


@pytest.mark.parametrize("algo", ["wave", "fmc", "shooting", "uct"])
def test_one_walker_and_constant_rewards(algo):
    for walkers in (1, 5):
        result = plan(Table(np.zeros((8, 2))), algo, walkers=walkers, samples=5000)
        assert (result.score, result.steps, result.finished) == (0, 8, True)


def test_a_trained_policy_as_the_prior():
    run = playout.train("CartPole-v1", steps=400, **SMALL)
    result = plan("CartPole-v1", prior=run, prior_epsilon=0, dt_mean=1, walkers=2, samples=2000)
    assert [result.score] == playout.evaluate(run, 1).returns
    with pytest.raises(PlayoutError, match="space"):
        plan("MountainCar-v0", prior=run)
    with pytest.raises(PlayoutError, match="not legal"):
        plan("Taxi-v4", prior=lambda seen, masks, rng: masks.argmin(axis=1))


def test_a_stored_plan_opens():
    shutil.copytree(ROOT / "tests/data/format-1-plan", "run")
    loaded = playout.load("run")
    assert playout.evaluate("run").returns == [loaded.score] and len(loaded.tree)
    assert playout.resume("run", samples=2000, quiet=True).score > loaded.score


def test_no_step_is_taken_past_the_time_limit():
    prices = np.arange(5.0)
    market = playout.BatchSimulator(lambda s, a: (s + 1, prices[s] * a, False), 0, 2)
    assert plan(market, max_episode_steps=5, samples=1000).score == 10
    nested = plan(
        lambda: gym.wrappers.TimeLimit(gym.make("Pendulum-v1"), 300), samples=900, walkers=4
    )
    assert (nested.steps, nested.finished) == (200, True)


def test_mistakes_in_the_users_functions_are_named():
    def in_place(now):
        now.rewards[:] -= 5
        return now.rewards

    table = Table(np.ones((4, 2)))
    assert plan(table, reward=in_place, samples=500).score == 4
    for name, hook in [
        ("reward", lambda now: None),
        ("end", lambda now: [np.nan]),
        ("dt", lambda *_: [1, 2]),
    ]:
        with pytest.raises(PlayoutError, match=f"The {name} function"):
            plan(table, **{name: hook})


def test_large_states_are_refused_unless_they_share_their_constants():
    def make(writeable):
        env = Walk()
        env.table = np.zeros(10**6)
        env.table.flags.writeable = writeable
        return env

    with pytest.raises(PlayoutError, match="takes 8 MB"):
        plan(lambda: make(True), walkers=100_000)
    assert plan(lambda: make(False), walkers=1000, samples=1000).steps == 1


def test_rounding_in_a_batch_is_warned_of_and_named(capsys):
    def step(states, actions):
        states = (3 * states + actions + 1e-9 * (len(actions) > 1)) % 1
        return states, states, False

    with pytest.raises(PlayoutError, match="rounds differently"):
        playout.plan(
            playout.BatchSimulator(step, 0.123, 2), max_episode_steps=60, dt_mean=1, samples=3840
        )
    assert "rounds differently" in capsys.readouterr().err


def test_an_old_style_environment_gets_a_plain_message():
    class Old(Walk):
        def step(self, action):
            return super().step(action)[1:]

        def __deepcopy__(self, memo):
            return self

    with pytest.raises(PlayoutError, match="as Gymnasium asks"):
        plan(Old)


def test_a_run_of_seeds_as_the_prior_means_its_best_seed():
    run = playout.train("CartPole-v1", steps=400, seeds=2, workers=1, **SMALL)
    result = plan("CartPole-v1", prior=run, prior_epsilon=0, dt_mean=1, walkers=2, samples=2000)
    assert [result.score] == playout.evaluate(run, 1).returns


def files(run):
    return {path: path.read_bytes() for path in Path(run).rglob("*.*") if path.name != ".lock"}


def searched(run):
    """The samples that each episode has taken."""
    return {row["episode"]: row["samples"] for row in metrics(run, "search")}


@pytest.mark.parametrize("changes", [{}, {"minutes": 0.005}])
def test_resuming_a_timed_plan_keeps_its_finished_episodes(changes):
    first = plan(
        "MountainCar-v0", episodes=3, minutes=0.03, callbacks=[lambda e: e.metrics["episode"] == 1]
    )
    assert (first.stop_reason, len(first.scores)) == ("callback", 2)
    kept, before = episode(first), searched(first)
    resumed = playout.resume(first, quiet=True, **changes)
    after = searched(first)
    assert (resumed.stop_reason, len(resumed.scores)) == ("minutes", 3)
    assert episode(first) == kept and after[0] == before[0] and after[1] > before[1]

    finished = files(first)
    assert playout.resume(first, quiet=True) == resumed and files(first) == finished
    playout.resume(first, minutes=0.01, quiet=True)
    assert all(searched(first)[index] > after[index] for index in range(3))


def test_an_interrupted_extension_goes_on_to_every_episode():
    run = plan("MountainCar-v0", episodes=2, samples=1000)
    playout.resume(run, samples=3000, callbacks=[lambda event: True], quiet=True)
    assert playout.resume(run, quiet=True).stop_reason == "samples"
    assert all(2900 < samples <= 3000 for samples in searched(run).values())


def test_a_plan_without_its_checkpoints_is_not_resumed_but_still_opens():
    result = plan("MountainCar-v0", samples=1000)
    shutil.rmtree(Path(result, "checkpoints"))
    before = files(result)
    with pytest.raises(PlayoutError, match=r"latest\.safetensors is missing"):
        playout.resume(result, samples=2000)
    assert files(result) == before and playout.load(result).score == result.score


def test_a_plan_stopped_between_episodes_is_reported_as_unfinished():
    def reason():
        return _record("run", RunFolder("run"), []).stop_reason

    def interrupt(event):
        if event.metrics.get("finished"):
            signal.raise_signal(signal.SIGINT)

    table = Table(np.ones((4, 2)))
    with pytest.raises(playout.Interrupted):
        plan(table, "fmc", episodes=2, walkers=4, out="run", callbacks=[interrupt])
    assert reason() is None
    folder = RunFolder("run")
    state = folder.load_checkpoint()
    folder.save_checkpoint({name: state[name] for name in ("seconds", "episodes")})
    assert reason() is None  # As the first release stored it.
    resumed = playout.resume("run", env=table, quiet=True)
    assert resumed.scores == [4, 4] and reason() == resumed.stop_reason == "ended"


def test_a_setting_of_another_planner_is_named(capsys):
    playout.plan(Table(np.ones((4, 2))), horizon=4, balance=1, samples=200)
    said = capsys.readouterr().err
    assert (
        "--horizon is for --algo icem or fmc or shooting or uct" in said and "balance" not in said
    )
