"""`playout.coach` with simulated teachers."""

import re
import runpy
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from helpers import ROOT, interrupting, metrics
from lessons import PICTURES, QUICK, Dial, Stripe, expert, mistakes, wanted

import playout
from playout import coach
from playout.learning.coach.config import CoachConfig
from playout.runs.folder import RunFolder

BASIC = PICTURES | {"autoencoder": "basic", "record_steps": 60, "pretrain_updates": 150}
BASIC |= {"pretrain_batch_size": 8}
FORMS = {"vector": (Dial, QUICK), "enhanced": (Stripe, PICTURES), "basic": (Stripe, BASIC)}


def weights(run, start=""):
    stored = RunFolder(run).load_policy()["weights"]
    return {name: value.tolist() for name, value in stored.items() if name.startswith(start)}


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """A lesson in each form, made when it is first wanted."""
    folder = tmp_path_factory.mktemp("lessons")

    def lesson(form):
        if not (folder / form).exists():
            coach(FORMS[form][0], expert, steps=500, out=folder / form, **FORMS[form][1])
        return folder / form

    return lesson


@pytest.mark.parametrize("form", FORMS)
def test_each_form_learns_what_the_teacher_wants(taught, form):
    # Doing nothing is off by 0.17 and 0.5 of the ranges.
    assert mistakes(playout.load(taught(form)), FORMS[form][0]()).max() < 0.06
    last = metrics(taught(form), "training")[-1]
    assert last["steps"] == 500 and 230 < last["corrections"] < 330


@pytest.mark.parametrize("form", FORMS)
def test_ctrl_c_keeps_the_corrections_and_a_resume_ends_as_an_unbroken_lesson(taught, form):
    env, settings = FORMS[form]
    with pytest.raises(playout.Interrupted) as stop:  # In the basic form, while it records.
        coach(interrupting(env, 37), expert, steps=500, out="run", **settings)
    assert stop.value.result.steps == 37
    assert (stop.value.result.corrections > 10) == (form != "basic")
    result = playout.resume("run", env=env, teacher=expert, quiet=True)
    assert (result.steps, result.stop_reason, result.episodes_restarted) == (500, "steps", False)
    assert weights("run") == weights(taught(form))


def test_a_policy_keeps_what_it_has_learned_from_a_teacher_who_errs():
    settings = QUICK | {"e": 0.1, "wrong_signs": 0.25, "feedback_rate": 1, "feedback_decay": 0}
    run = coach(Dial, expert, steps=500, out="run", **settings)
    for steps in (700, 900, 1100):
        playout.resume(run, env=Dial, teacher=expert, steps=steps, quiet=True)
        assert mistakes(playout.load(run), Dial()).max() < 0.04


def test_a_teacher_who_changes_their_mind_is_followed(taught):
    def contrary(observation, env):
        return wanted(-env.unwrapped.number)

    shutil.copytree(taught("vector"), "run")
    playout.resume("run", env=Dial, teacher=contrary, steps=1500, quiet=True)
    assert playout.load("run").act([0.7]) == pytest.approx(wanted(-0.7), abs=0.4)


def test_the_reward_has_no_say(taught):
    noisy = QUICK | {"eval_every": 100, "eval_episodes": 2}
    result = coach(lambda: Dial(lambda rng: rng.normal()), expert, steps=500, out="run", **noisy)
    assert weights("run") == weights(taught("vector"))
    rows = metrics("run", "evaluation")
    assert [row["steps"] for row in rows] == [100, 200, 300, 400, 500]
    assert result.eval_return == rows[-1]["eval_return"] != 0


@pytest.mark.parametrize("form", FORMS)
def test_a_lesson_with_no_feedback_leaves_the_policy_unchanged(taught, form):
    env, settings = FORMS[form]
    result = coach(env, expert, steps=90, feedback_rate=0, start_from=taught(form), **settings)
    assert result.corrections == 0 and weights(result) == weights(taught(form))


def test_a_new_policy_does_nothing_until_it_is_told():
    env = Dial()
    coach(lambda: env, expert, steps=30, feedback_rate=0, **QUICK)
    assert np.array(env.taken).tolist() == [[0, 0]] * 30


def test_a_saved_encoder_needs_no_recording_and_stays_as_it_is(taught):
    settings = BASIC | {"record_steps": 10_000}
    result = coach(Stripe, expert, steps=300, encoder_from=taught("enhanced"), **settings)
    for start in ("network/encoder", "scaling"):
        assert weights(result, start) == weights(taught("enhanced"), start)
    assert mistakes(playout.load(result), Stripe()).max() < 0.08


def test_a_trained_run_can_teach_and_can_be_started_from():
    run = playout.train(Dial, "td3", steps=16, frames=2, hidden=(8,), eval_episodes=1, quiet=True)
    silent = coach(Dial, expert, steps=20, feedback_rate=0, start_from=run, **QUICK)
    pupil = coach(Dial, run, steps=300, **QUICK)
    corrected = coach(Dial, expert, steps=400, start_from=run, **QUICK)
    stack = np.float32([[0.3], [0.3]])
    own = playout.load(run).act(stack)
    assert playout.load(silent).act(stack) == pytest.approx(own, abs=1e-5)
    assert playout.load(pupil).act(stack[0]) == pytest.approx(own, abs=0.4) and own[1] > 3
    shutil.rmtree(run)
    assert mistakes(playout.load(corrected), Dial()).max() < 0.06


def test_a_run_of_seeds_teaches_and_is_started_from_as_its_best_seed():
    small = {"steps": 16, "hidden": (8,), "eval_episodes": 1, "quiet": True}
    playout.train("Pendulum-v1", "td3", seeds=2, workers=1, out="seeds", **small)
    best = max(
        Path("seeds").glob("seed-*"), key=lambda p: RunFolder(p).load_policy()["mean_return"]
    )
    whole, one = (
        coach("Pendulum-v1", run, start_from=run, steps=30, **QUICK) for run in ("seeds", best)
    )
    assert weights(whole) == weights(one)
    whole, one = (coach("Pendulum-v1", run, steps=30, **QUICK) for run in ("seeds", best))
    assert weights(whole) == weights(one) and whole.corrections > 0


def test_a_callback_stops_the_run_and_a_refused_resume_changes_nothing(taught):
    settings = QUICK | {"eval_every": 100, "eval_episodes": 1, "steps": 500, "out": "run"}
    result = coach(Dial, expert, callbacks=[lambda event: event.name == "evaluation"], **settings)
    assert (result.steps, result.stop_reason) == (100, "callback")

    def files():
        return {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}

    before = files()
    for refused in ({"teacher": expert, "steps": 50}, {"teacher": "nowhere", "steps": 600}):
        with pytest.raises(playout.PlayoutError):
            playout.resume("run", env=Dial, **refused)
    assert files() == before
    playout.resume("run", env=Dial, teacher=expert, quiet=True)
    assert weights("run") == weights(taught("vector"))
    assert [row["steps"] for row in metrics("run", "evaluation")] == [100, 200, 300, 400, 500]


def test_a_lesson_starts_from_a_policy_that_was_trained_on_large_images():
    class Large(Stripe):
        observation_space = spaces.Box(0, 255, (96, 96, 3), np.uint8)

        def show(self, number):
            return super().show(number).repeat(4, axis=0).repeat(3, axis=1)

    small = {"hidden": (8,), "buffer": 2000, "eval_episodes": 1, "envs": 1, "quiet": True}
    run = playout.train(Large, "td3", steps=2, frames=1, **small)
    result = coach(Large, expert, steps=400, start_from=run, **PICTURES)
    assert mistakes(playout.load(result), Large()).max() < 0.08


@pytest.mark.parametrize("form", ["vector", "enhanced"])
def test_onnx_runtime_agrees_with_a_coached_policy(taught, form):
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(playout.export(taught(form), "policy.onnx"))
    observations = np.array([FORMS[form][0]().show(number) for number in (-0.7, 0.1, 0.9)])
    actions = list(map(playout.load(taught(form)).act, observations))
    np.testing.assert_allclose(
        session.run(None, {"observation": observations})[0], actions, atol=1e-3
    )


def test_mixed_observations():
    class Mixed(Dial):
        observation_space = spaces.Dict(side=spaces.Discrete(2), size=spaces.Box(0, 1e4, (1,)))

        def show(self, number):
            return {"side": int(number > 0), "size": np.float32([1e4 * abs(number)])}

    def by_side(observation):
        return wanted(observation["side"] - 0.5)

    policy = playout.load(coach(Mixed, by_side, steps=400, **QUICK))
    for number in (-0.5, 0.5):
        assert policy.act(Mixed().show(number)) == pytest.approx(wanted(number), abs=0.4)


def test_budgets_and_extending(taught):
    first = coach(Dial, taught("vector"), corrections=20, out="run", **QUICK)
    assert (first.corrections, first.stop_reason) == (20, "corrections")
    assert playout.resume("run", env=Dial, quiet=True).steps == first.steps
    more = playout.resume("run", env=Dial, steps=100, quiet=True)
    assert (more.steps, more.stop_reason) == (100, "steps") and more.corrections > 40
    timed = playout.resume("run", env=Dial, minutes=0.002, quiet=True)
    assert timed.stop_reason == "minutes"
    paid = coach(lambda: Dial(lambda _: 1.0), expert, stop_at=25, eval_every=50, **QUICK)
    assert (paid.steps, paid.stop_reason, paid.eval_return) == (50, "stop_at", 25)


def test_eval_plays_the_loaded_policy():
    run = coach("Pendulum-v1", lambda observation: [-observation[2]], steps=100, **QUICK)
    policy, env, total = playout.load(run), gym.make("Pendulum-v1"), 0.0
    observation, _ = env.reset(seed=7)
    for _ in range(200):
        observation, reward, *_ = env.step(policy.act(observation))
        total += reward
    assert playout.evaluate(run, 1, 7).returns == pytest.approx([total])


@pytest.mark.parametrize("culprit", ["teacher", "environment"])
def test_a_failure_in_mid_lesson_loses_no_correction(culprit):
    class Faulty(Dial):
        def show(self, number):
            broken = culprit == "environment" and len(self.taken) == 40
            return super().show(np.nan if broken else number)

    def teacher(observation, env):
        return "left" if len(env.taken) == 40 else expert(observation, env)

    with pytest.raises(playout.PlayoutError, match=f"{culprit} .* is saved in run"):
        coach(Faulty, teacher, feedback_rate=1, feedback_decay=0, steps=50, out="run", **QUICK)
    assert metrics("run")[-1]["corrections"] == 40
    result = playout.resume("run", env=Dial, teacher=expert, quiet=True)
    assert result.corrections >= 50 and result.episodes_restarted == (culprit == "environment")


def test_divergence_is_named_and_the_policy_stays_finite():
    with pytest.raises(playout.PlayoutError, match="lower --learning-rate"):
        settings = QUICK | {"e": 0.01, "loss": "squared", "optimizer": "sgd"}
        coach(Dial, expert, learning_rate=1e6, out="run", **settings)
    assert np.isfinite(playout.load("run").act([0.5])).all()


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        ("CartPole-v1", {}, r"need Box actions, and CartPole-v1 has Discrete\(2\)"),
        (Dial, {"teacher": lambda _: [1, 2, 3]}, r"gave \[1, 2, 3\], which is not an action"),
        (Dial, {"teacher": lambda _: [np.nan, 0]}, "one finite number for each"),
        (Dial, {"teacher": lambda: 0}, "teacher failed with TypeError"),
        (Dial, {"teacher": 3}, "a run, a policy or a function"),
        (Dial, {"teacher": "keybord"}, "There is no teacher at"),
        (Dial, {"teacher": "lessons:exprt"}, "Did you mean expert"),
        (Dial, {"teacher": ROOT / "tests/data/format-1-plan"}, "one of `plan`"),
        (Stripe, {"teacher": "@vector"}, r"observation space is Box\(24, 32, 3\).* the teacher"),
        (Stripe, {"start_from": "@vector"}, "--start-from with the same spaces"),
        (Dial, {"start_from": "@vector", "hidden": 3}, "--hidden cannot differ"),
        (Stripe, {"encoder_from": "@vector"}, "has no autoencoder"),
        (Dial, {"e": (1, 1, 1)}, "e has 3 values, and the actions have 2"),
        (Dial, {"autoencoder": "basic"}, "The autoencoder is for images"),
        (Stripe, {"autoencoder": "basic", "steps": 100}, "none of the 100 to teach in"),
        (Stripe, {"image_size": 20}, "halves that often"),
        (Stripe, {"image_size": 256, "batch_size": 4096}, "Use a smaller batch"),
        (Stripe, {"buffer": 2**31 - 1}, "Lower --buffer"),
        (Dial, {"buffer": 3}, "replay would never start"),
        (Dial, {"hidden": (16_000, 16_000)}, "the limit is 100,000,000"),
    ],
)
def test_bad_input_is_refused_before_there_is_a_folder(taught, env, settings, message):
    settings = {k: taught("vector") if v == "@vector" else v for k, v in settings.items()}
    with pytest.raises(playout.PlayoutError, match=message):
        coach(env, **{"teacher": expert, "out": "run"} | settings)
    assert not Path("run").exists()


def test_a_loaded_policy_with_other_spaces_is_refused(taught):
    with pytest.raises(playout.PlayoutError, match="but the teacher has Box"):
        coach("Pendulum-v1", playout.load(taught("vector")))


def test_a_stored_teacher_is_never_imported():
    Path("lesson.toml").write_text('env = "Pendulum-v1"\nteacher = "lessons:expert"')
    with pytest.raises(playout.PlayoutError, match="never imported"):
        coach(config="lesson.toml")
    coach(Dial, "lessons:expert", steps=5, out="run", **QUICK)
    with pytest.raises(playout.PlayoutError, match="never imported"):
        playout.resume("run", env=Dial, steps=10)
    with pytest.raises(playout.PlayoutError, match=r"--actors is for .* is a run of `coach`"):
        playout.resume("run", env=Dial, actors=2)


def test_the_swing_up_example(capsys):
    runpy.run_path(str(ROOT / "examples/coaching/swing_up.py"), run_name="__main__")
    assert float(capsys.readouterr().out.split()[-1]) > -600  # Doing nothing scores -1200.


def test_the_scripted_driver_stays_on_the_road():
    pytest.importorskip("Box2D")
    drive = runpy.run_path(str(ROOT / "examples/coaching/driver.py"))["drive"]
    env = gym.make("CarRacing-v3")
    env.unwrapped._render = lambda mode: env.observation_space.low  # Pixels take all the time.
    observation, total = env.reset(seed=0)[0], 0.0
    for _ in range(500):
        observation, reward, *_ = env.step(np.float32(drive(observation, env)))
        total += reward
    assert total > 300


def test_the_coaching_page_lists_every_setting():
    page = (ROOT / "docs/coaching.md").read_text("utf-8")
    named = set(re.findall(r"`(\w+)`", page))
    assert [field.name for field in CoachConfig.fields() if field.name not in named] == []
