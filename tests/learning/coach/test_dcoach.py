"""D-COACH's parts, against answers worked by hand and naive twins."""

import math

import jax
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from lessons import PICTURES, Dial, Stripe

from playout.envs.actions import describe_actions
from playout.envs.adapter import GymBatch
from playout.envs.spaces import describe
from playout.errors import PlayoutError
from playout.learning.coach.buffer import UniformBuffer
from playout.learning.coach.config import CoachConfig
from playout.learning.coach.dcoach import DCoach
from playout.learning.coach.keys import key_map
from playout.learning.coach.loop import CoachLoop
from playout.learning.coach.losses import label_loss, sign_losses
from playout.learning.coach.shapes import network_spec, shrink
from playout.learning.coach.teachers import Feedback, SimulatedTeacher, StepInfo


def learner_of(env=Dial, form="off", **settings):
    settings.pop("quiet", None)
    config = CoachConfig(**settings).resolved(form)
    spec = {"observation": describe(env.observation_space)}
    spec["action"] = describe_actions(env.action_space)
    return DCoach(spec | {"network": network_spec(config, env.observation_space)}, config, {})


def part(learner, name):
    return np.concatenate(
        [np.ravel(w) for key, w in sorted(learner.weights.items()) if name in key]
    )


def test_the_loss_by_hand():
    outputs = np.array([[0.5, 1.5], [-3.0, 2.0]])
    labels = np.array([[0.0, 1.0], [1.0, 0.5]])  # Only 1.5 lies past a label at its own bound.
    assert label_loss(outputs, labels) == pytest.approx((0.25 + 0 + 16 + 2.25) / 2)


@pytest.mark.parametrize(
    ("output", "action", "sign", "chance", "slope"),
    [
        (0.2, 0.2, 1, 0.5, -0.02),  # A new correction pulls as a label 0.01 away does.
        (0.01 * math.log(3), 0, -1, 0.3, 0.025),  # 0.1 + 0.8 / 4, and 0.05 × 0.8 × 3/16 / 0.3.
        (0.9, 0, 1, 0.1 + 0.8 / (1 + math.exp(-2)), 0),  # The policy has long followed it.
        (0.9, 0, -1, 0.1, 0),  # It is taken for a mistake.
        (3.0, 1, -1, 0.5, 0.02),  # Far past a bound, "less" still acts,
        (3.0, 1, 1, 0.5, 0),  # and "more" does not.
        (0.5, 0.2, 0, 1, 0),
    ],
)
def test_the_loss_of_a_sign_by_hand(output, action, sign, chance, slope):
    def loss(value):
        row = np.ones((1, 1), np.float32)
        return sign_losses(value * row, action * row, sign * row, np.float32([0.01]))[0]

    value, gradient = jax.value_and_grad(loss)(output)
    assert value == pytest.approx(-5e-4 * math.log(chance), rel=1e-4)
    assert gradient == pytest.approx(slope, abs=1e-6)


def test_a_dimension_with_no_sign_or_no_e_stays_as_it_is():
    for settings, signs in [({}, [1, 0]), ({"e": (0.1, 0)}, [1, 1])]:
        learner = learner_of(hidden=(4,), **settings)
        for _ in range(10):
            learner.correct(learner.predict(np.float32([[0.5]])), np.array(signs))
        first, second = learner.predict(np.float32([[0.5]])).action[0]
        assert first > 0.02 and second == -1


def test_labels_are_kept_for_less_long_than_signs():
    sizes = [CoachConfig(loss=loss).resolved("off").buffer for loss in (None, "sign", "squared")]
    assert sizes == [5000, 5000, 200]


def test_two_corrections_of_a_linear_policy_by_hand():
    plain = {"hidden": (), "normalize_observations": False, "replay": False, "loss": "squared"}
    learner = learner_of(e=(0.4, 0.2), optimizer="sgd", learning_rate=0.1, **plain)
    prediction = learner.predict(np.float32([[0.5]]))
    assert prediction.action.tolist() == [[0, -1]]  # The nearest to 0 in the environment's units.
    # A step moves the action by 2 × rate × (x² + 1) = a quarter of the way to its label.
    learner.correct(prediction, np.array([-1, 1]))
    np.testing.assert_allclose(
        learner.predict(prediction.inputs).action, [[-0.1, -0.95]], atol=1e-6
    )
    # The label starts from the present policy, and is clipped: -0.95 - 0.2 becomes -1.
    learner.correct(prediction, np.array([0, -1]))
    np.testing.assert_allclose(
        learner.predict(prediction.inputs).action, [[-0.1, -0.9625]], atol=1e-6
    )


@pytest.mark.parametrize(("replay", "updates"), [(True, 6 + 4 + 3), (False, 6)])
def test_replay_follows_each_correction_and_each_period_once_it_has_its_minimum(replay, updates):
    learner = learner_of(replay=replay, buffer_min=3, replay_every=10)
    prediction = learner.predict(np.float32([[0.5]]))
    for step in range(1, 51):
        if step in (1, 2, 25, 26, 27, 28):
            learner.correct(prediction, np.ones(2))
        learner.after_step(step)
    assert (learner.corrections, learner.updates) == (6, updates)


@given(st.integers(1, 12), st.integers(1, 40))
def test_the_buffer_holds_the_latest_rows_and_survives_a_save(capacity, count):
    memory, twin = (UniformBuffer("m", {"x": ((), np.int64)}, capacity, "--n") for _ in range(2))
    for value in range(count):
        memory.add(x=np.array(value))
    state, parts = memory.save()
    twin.restore(state, lambda name: parts[name]())
    drawn = twin.sample(400, np.random.default_rng(0))["x"]
    assert set(drawn.tolist()) == set(list(range(count))[-capacity:])


@pytest.mark.parametrize(
    ("shape", "planes"),
    [
        ((16, 24), lambda x: x[None]),
        ((16, 24, 3), lambda x: (x @ [0.299, 0.587, 0.114])[None]),
        ((3, 16, 24), lambda x: (0.299 * x[0] + 0.587 * x[1] + 0.114 * x[2])[None]),
        ((4, 16, 24), lambda x: x),
        ((16, 24, 2), lambda x: np.moveaxis(x, 2, 0)),
        ((2, 16, 24, 3), lambda x: x @ [0.299, 0.587, 0.114]),
    ],
)
def test_pictures_become_grey_averages_of_blocks(shape, planes):
    space = spaces.Box(0, 255, shape, np.uint8)
    network = network_spec(CoachConfig(image_size=8).resolved("enhanced"), space)
    batch = np.random.default_rng(0).integers(256, size=(2, *shape)).astype(float)
    small = shrink({"observation": describe(space), "network": network}, batch.reshape(2, -1))
    for picture, found in zip(batch, small, strict=True):
        blocks = planes(picture).reshape(-1, 8, 2, 8, 3).mean(axis=(2, 4)) / 255
        np.testing.assert_allclose(found, np.moveaxis(blocks, 0, 2), atol=1e-5)


def test_the_encoder_freezes_once_it_reconstructs_and_unfreezes_on_new_images():
    rule = {"freeze_every": 5, "freeze_window": 10, "freeze_below": 0.004, "buffer": 20}
    learner, rng, steps = (
        learner_of(Stripe, "enhanced", **PICTURES | rule),
        np.random.default_rng(0),
        0,
    )

    def teach(picture, count):
        nonlocal steps
        for _ in range(count):
            prediction = learner.predict(picture().reshape(1, -1))
            learner.observe(prediction)
            learner.correct(prediction, rng.choice([-1, 1], 2))
            learner.after_step(steps := steps + 1)

    def stripe():
        return Stripe().show(rng.uniform(-1, 1))

    teach(stripe, 25)
    assert not learner.frozen
    teach(stripe, 175)
    assert learner.frozen
    before = [part(learner, name) for name in ("coder", "scaling", "head")]
    teach(stripe, 5)
    same = [
        np.array_equal(old, part(learner, name))
        for old, name in zip(before, ("coder", "scaling", "head"), strict=True)
    ]
    assert same == [True, True, False]
    teach(lambda: 255 - stripe(), 15)
    assert not learner.frozen and not np.array_equal(before[0], part(learner, "coder"))


def step_at(steps, action):
    return StepInfo(None, np.float32(action), steps, 0, 1, 0, False, False, None)


def test_the_simulated_teacher_has_its_stated_rates():
    config = CoachConfig(feedback_rate=0.8, feedback_decay=1e-3, wrong_signs=0.2)
    teacher = SimulatedTeacher(lambda _: [1, 2], None, describe_actions(Dial.action_space), config)
    rng, count = np.random.default_rng(0), 4000
    for steps in (0, 1000):
        feedback = [teacher.give_feedback(step_at(steps, [0, 0]), rng).signs for _ in range(count)]
        signs = np.array([row for row in feedback if row is not None])
        assert len(signs) / count == pytest.approx(0.8 * math.exp(-steps / 1000), abs=0.025)
        wrong = signs != [
            1,
            -1,
        ]  # 1 is above the middle of -2 to 2, and 2 is below that of 0 to 10.
        assert wrong.mean(axis=0) == pytest.approx([0.2, 0.2], abs=0.035)
        assert wrong.all(axis=1).mean() == pytest.approx(0.04, abs=0.02)


def test_a_late_correction_goes_to_the_state_that_was_seen():
    class Slow:
        delay, closed, shown = 3, False, []

        def give_feedback(self, step, rng):
            self.shown.append(step.observation[0])
            return Feedback(np.ones(2) if step.steps in (1, 7) else None)

    learner, corrected = learner_of(), []
    learner.correct = lambda prediction, signs: corrected.append(prediction.inputs[0, 0])
    loop = CoachLoop(GymBatch(Dial, 1), learner, Slow(), 0, 0)
    for _ in range(10):
        loop.advance()
    assert corrected == [Slow.shown[0], Slow.shown[4]]


def test_the_usual_keys_push_one_dimension_each_way():
    keys = {name: signs.tolist() for name, signs in key_map({}, 2).items()}
    assert keys == {"left": [-1, 0], "right": [1, 0], "down": [0, -1], "up": [0, 1]}
    assert np.abs(list(key_map({}, 8).values())).sum(axis=0).tolist() == [2] * 8
    with pytest.raises(PlayoutError, match="cover 8 dimensions, and the actions have 9"):
        key_map({}, 9)


@pytest.mark.parametrize("signs", [1, [1], [1, 0, 0], [0, 0], [2, 0], [True, 0], "up", [[1], 0]])
def test_a_key_that_does_not_fit_is_refused(signs):
    with pytest.raises(PlayoutError, match="does not fit actions of 2 dimensions"):
        key_map({"left": signs}, 2)
