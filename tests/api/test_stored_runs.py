"""Runs that were stored in format 1 give the answers that they gave then, and go on."""

import shutil

import numpy as np
import pytest
from helpers import ROOT, metrics
from lessons import Dial, Stripe, brake, expert
from probes import Spot
from released import INTERRUPTED, answer, last_rows

import playout


def stored(name):
    return shutil.copytree(ROOT / f"tests/data/format-1-{name}", "run")


def test_sac():
    run = stored("sac")
    assert playout.load(run).act([0.5]) == pytest.approx([-0.074117, 5.223329], abs=1e-4)
    assert playout.resume(run, steps=160, env=Dial, quiet=True).steps == 160


def test_stacked_images():
    run, env = stored("pixels"), Spot((16, 16))
    values = playout.load(run).q_values([env.picture(0), env.picture(1)])
    assert values == pytest.approx([0.282845, 0.606659], abs=1e-4)
    assert playout.resume(run, steps=128, env=lambda: Spot((16, 16)), quiet=True).steps == 128


def test_a_lesson():
    run = stored("coach")
    assert playout.load(run).act(Stripe().show(0.5)) == pytest.approx([0.39365, 2.31734], abs=1e-4)
    assert playout.resume(run, steps=80, env=Stripe, teacher=expert, quiet=True).steps == 80


@pytest.mark.parametrize(
    ("name", "energy"), [("fold", -4), ("fold-swarm", -2), ("fold-agents", -1)]
)
def test_folds(name, energy):
    run = stored(name)
    assert playout.load(run)[0].energy == energy
    (fold,) = playout.resume(run, steps=3000, quiet=True).folds
    assert fold.energy <= energy and fold.steps >= 3000


def test_a_toric_decoder():
    run, syndromes = stored("toric"), np.zeros((1, 18), np.uint8)
    syndromes[0, [0, 3]] = 1  # The two vertices at the ends of qubit 0.
    x, z = playout.load(run).correct(syndromes)
    assert (np.flatnonzero(x).tolist(), np.flatnonzero(z).tolist()) == ([], [0])
    assert playout.resume(run, steps=1000, quiet=True).steps >= 1000


@pytest.mark.parametrize("name", INTERRUPTED)
def test_an_interrupted_run_ends_as_it_did_in_its_own_release(name):
    run = shutil.copytree(ROOT / "tests/data/interrupted" / name, "run")
    expected, earlier = INTERRUPTED[name], metrics(run)
    assert answer(expected["command"], run) == pytest.approx(expected["answer"], abs=1e-4)

    seeds = name.startswith("seeds")
    given = {"workers": 1} if seeds else {"teacher": brake} if name == "coach" else {}
    result = playout.resume(run, quiet=True, **given)
    assert metrics(run)[: len(earlier)] == earlier
    if name == "actors":  # What they collect depends on timing.
        assert result.stop_reason == "steps" and result.steps >= 400
        assert result.updates > expected["stopped"]["updates"]
        return
    assert {key: getattr(result, key) for key in expected["resumed"]} == expected["resumed"]
    assert answer(expected["command"], run) == pytest.approx(expected["resumed_answer"], abs=2e-3)
    rows = last_rows(run)
    for key, value in expected["last_rows"].items():
        close = value if isinstance(value, str) else pytest.approx(value, rel=2e-3, abs=2e-3)
        assert rows[key] == close, key
    if seeds:
        assert isinstance(result, playout.SeedsResult) and result.low <= result.high
        assert result.iqm_return == pytest.approx(np.mean([r.best_return for r in result.runs]))
        assert {seed.steps for seed in result.runs} == {400}
