"""The start of a run: compiling ahead, overlapping updates, the time left, and advice."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import SMALL
from probes import Constant

import playout
from playout.learning.algorithms.dqn import DQN, DQNTrainConfig
from playout.learning.ppo_update import PPO
from playout.learning.train import advice
from playout.runs import progress
from playout.runs.progress import Pace


@pytest.mark.parametrize(
    ("rule", "settings"),
    [(DQN, SMALL | {"steps": 400}), (PPO, {"algo": "ppo", "steps": 64, "rollout_steps": 4})],
)
def test_the_update_is_traced_once_and_in_another_thread(monkeypatch, rule, settings):
    threads, scan = [], rule._scan

    def watched(*arguments):
        threads.append(threading.current_thread())
        return scan(*arguments)

    monkeypatch.setattr(rule, "_scan", watched)
    assert playout.train("CartPole-v1", **settings | {"quiet": True, "eval": False}).updates
    (thread,) = threads
    assert thread is not threading.current_thread() and not thread.is_alive()


def test_overlapping_steps_use_the_weights_of_one_burst_before(monkeypatch):
    made, used, update, act = [], [], DQN.update, DQN.act

    def updating(self, state, batches, moment, rng):
        outcome = update(self, state, batches, moment, rng)
        made.append((int(outcome[0].updates), outcome[0].weights))
        return outcome

    def acting(self, weights, *more):
        used.append(weights)
        return act(self, weights, *more)

    monkeypatch.setattr(DQN, "update", updating)
    monkeypatch.setattr(DQN, "act", acting)
    settings = SMALL | {"warmup": 64, "steps": 384, "eval": False, "overlap": True}
    assert playout.train("CartPole-v1", **settings).updates == 5 * 16
    ages = [next((n for n, known in made if known is weights), 0) for weights in used]
    # Bursts of 16 start at steps 128, 192 and so on, and an `act` takes 8 steps.
    assert ages == [0] * 24 + [16] * 8 + [32] * 8 + [48] * 8


@pytest.mark.parametrize("pauses", [[], [4.0], [1.5, 1.5], [0.9, 3.0], [30.0, 2.0]])
def test_compilations_at_the_start_do_not_distort_the_time_left(pauses):
    pace, now, estimates = Pace(), 0.0, []
    for tick in range(200):  # 40 s of work, apart from the pauses.
        now += 0.2 + (pauses[tick - 1] if 0 < tick <= len(pauses) else 0)
        if (left := pace.left(now, tick / 200)) is not None:
            estimates.append(left / (40 - tick * 0.2))
    assert len(estimates) > 170 and min(estimates) > 0.99 and max(estimates) < 1.7
    assert estimates[-1] == pytest.approx(1)


@pytest.mark.parametrize(
    ("inside", "steps", "total", "advised"),
    [
        (9, 900, 10**5, True),
        (5, 900, 10**5, False),
        (9, 10**5, 10**7, False),
        (9, 900, 2000, False),
    ],
)
def test_actors_are_suggested_for_a_slow_simulator_with_far_to_go(inside, steps, total, advised):
    envs, budget = (
        SimpleNamespace(seconds=0.0),
        SimpleNamespace(seconds=0, limit=np.inf, total=total),
    )
    watch = advice.SlowSimulator(envs)
    assert watch(budget, 0) is None
    envs.seconds, budget.seconds = inside, 10
    assert ("90% of the time, at 10 ms a step" in (watch(budget, steps) or "")) == advised


def test_the_warm_up_does_not_set_the_pace(monkeypatch, capsys):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    bar = progress.Progress()
    for second in range(21):  # A tenth in 10 s, and then a hundredth in 10 s.
        clock.now, warming = second, second <= 10
        bar.show(second / 100 if warming else 0.09 + second / 1000, "", warming)
    lines = capsys.readouterr().err.splitlines()
    assert lines[3].endswith("at least 1 min 31 s left") and lines[-1].endswith(" 14 min 52 s left")


def test_ppo_is_told_to_start_anew_since_a_resume_enlarges_its_rollout(monkeypatch, capsys):
    monkeypatch.setattr(advice.SlowSimulator, "__call__", lambda self, *_: self._where)
    run = playout.train("CartPole-v1", algo="ppo", steps=64, envs=2, rollout_steps=16, eval=False)
    assert "--start-from" in capsys.readouterr().err
    playout.resume(run, actors=2)
    assert "has 64 steps in place of 32" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"average_over": 17, "recency": 1.0, "overlap": True}, []),
        ({"alpha": 0.2, "prioritized": True}, []),
        ({"average_over": 16}, ["average_over has no effect unless it is above updates, 16."]),
        ({"alpha": 0.2}, ["alpha has no effect without --prioritized."]),
        ({"overlap": True, "actors": 2}, ["With actors, overlap has no effect"]),
        ({"recency": 1.0, "steps": 0}, ["recency has no effect on a run that takes no steps."]),
    ],
)
def test_a_setting_with_no_effect_is_pointed_out(given, words):
    said = list(DQNTrainConfig.build(given).unused_settings({}))
    assert [sentence[: len(start)] for sentence, start in zip(said, words, strict=True)] == words


def test_a_run_gives_that_advice_once_and_names_its_device(monkeypatch, capsys):
    class Slow(Constant):
        def step(self, action):
            threading.Event().wait(0.003)
            return super().step(action)

    monkeypatch.setattr(advice, "_PERIOD_SECONDS", 0.05)
    monkeypatch.setattr(advice, "_WORTH_SECONDS", 0)
    result = playout.train(Slow, steps=160, eval=False)
    said = capsys.readouterr().err
    assert said.count("--actors") == 1 and f"with the {result.device} in" in said
