"""The DQN on actions of several discrete dimensions."""

import itertools
import pickle

import numpy as np
import onnxruntime
import pytest
from action_spaces import BITS, MULTI, NESTED, Match, numbers
from helpers import SMALL, assert_same_weights, interrupting

import playout
from playout.learning import losses

pytestmark = pytest.mark.unoptimized
OPTIONS = (2, 2, 3)


def test_the_branches_agree_with_a_table_of_every_joint_action():
    rng = np.random.default_rng(0)
    q, mask = rng.normal(size=(20, 7)).astype(np.float32), rng.random((20, 7)) < 0.7
    joint = np.array(list(itertools.product(*map(range, OPTIONS))))
    columns = joint + np.array([0, 2, 4])
    table, legal = q[:, columns].mean(axis=2), mask[:, columns].all(axis=2)
    best = np.where(legal, table, -np.inf).max(axis=1)
    assert not legal.any(axis=1).all()
    wanted = np.where(legal.any(axis=1), best, 0)
    np.testing.assert_allclose(losses.bootstrap(q, q, mask, OPTIONS), wanted, atol=1e-6)
    np.testing.assert_allclose(losses.select(q, joint[[7] * 20], OPTIONS), table[:, 7], atol=1e-6)
    each = np.stack([table[:, (columns == i).any(axis=1)].max(axis=1) for i in range(7)], axis=1)
    np.testing.assert_allclose(losses.option_values(q, OPTIONS), each, atol=1e-6)


@pytest.mark.parametrize(
    ("space", "settings", "outputs"),
    [
        (BITS, {"algo": "qrdqn", "dueling": True}, ["action"]),
        (NESTED, {}, ["action.z", "action.a.0", "action.a.1"]),
    ],
)
def test_the_best_action_is_learned_valued_and_exported(space, settings, outputs):
    run = playout.train(lambda: Match(space), steps=3000, **SMALL | settings)
    policy, best = pickle.loads(pickle.dumps(playout.load(run))), Match(space).best
    session = onnxruntime.InferenceSession(playout.export(run, "policy.onnx"))
    assert [output.name for output in session.get_outputs()] == [*outputs, "q_values"]
    for state in range(2):
        assert numbers(policy.act(state)).tolist() == numbers(best[state]).tolist()
        cost = np.minimum(np.abs(numbers(best[0]) - numbers(best[1])), 1).sum()
        values = policy.q_values(state, [best[state], best[1 - state]])
        np.testing.assert_allclose(values, [0, -cost], atol=0.3)
        *parts, q = session.run(None, {"observation": [state]})
        parts = (*parts[1:], parts[0])  # As `numbers` orders the keys.
        assert numbers(parts).tolist() == numbers(best[state]).tolist()
        np.testing.assert_allclose(q[0], policy.q_values(state), atol=1e-4)


def test_a_forbidden_option_is_never_taken_and_a_resume_is_exact():
    best = Match(MULTI).best[0]
    nested = tuple(
        (np.arange(n) + start != option).astype(np.int8)
        for n, start, option in zip(MULTI.nvec, MULTI.start, best, strict=True)
    )

    def make():
        return Match(MULTI, nested, lambda action: (action != best).all())

    run = playout.train(make, steps=1000, out="whole", **SMALL)
    playout.evaluate(run, 30, env=make, epsilon=0.5)
    assert (playout.load(run).act(0, np.concatenate(nested)) != best).all()
    with pytest.raises(playout.PlayoutError, match="allows no action"):
        playout.load(run).act(0, [1, 1, 1, 0, 0, 0, 1, 1, 1, 1])
    with pytest.raises(playout.PlayoutError, match="each of the 10"):
        playout.load(run).act(0, [1, 1, 1])
    with pytest.raises(KeyboardInterrupt):
        playout.train(interrupting(make, 500), steps=1000, out="broken", **SMALL)
    playout.resume("broken", env=make, quiet=True)
    assert_same_weights("whole", "broken")
