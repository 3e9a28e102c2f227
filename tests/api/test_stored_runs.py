"""Runs that were stored in format 1 give the answers that they gave then, and go on."""

import shutil

import numpy as np
import pytest
from helpers import ROOT
from lessons import Dial, Stripe, expert
from probes import Spot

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
