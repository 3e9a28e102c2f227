"""Training through the library's loop, and what can be done with the run."""

import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_weights

import playout
from playout.cli.main import main
from playout.problems.toric import Decoder
from playout.problems.toric.env import ToricEnv
from playout.problems.toric.kind import train
from playout.problems.toric.lattice import join, lattice_of
from playout.problems.toric.stored import pretrained_model, run_model

SMALL = {"depth": 1, "width": 16, "warmup": 128, "learn_every": 128, "quiet": True}
SMALL |= {"eval_episodes": 100, "confirm_episodes": 100, "eval_every": 4096, "eval_p": 0.05}
HINDSIGHT = SMALL | {"distance": 4, "steps": 2048, "belief_rounds": 4, "learning_rate": 0.01}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(out=tmp_path_factory.mktemp("run"), **HINDSIGHT)


def corrects_single_errors_unaided(decoder):
    lattice = lattice_of(decoder.distance)
    errors = lattice.single_errors()
    x, z, fallback = decoder.decode(lattice.syndromes(errors), stepwise=True)
    return lattice.succeeded(errors, join(x, z)).all() and not fallback.any()


def test_hindsight_learns_an_even_distance_and_the_run_can_move(run):
    shutil.copytree(run, "moved")
    assert corrects_single_errors_unaided(Decoder.load("moved"))
    assert playout.load("moved").distance == 4
    evaluation = playout.evaluate("moved", episodes=300)
    assert 0.9 < evaluation.mean_return < 1
    assert playout.evaluate("moved", episodes=100, seed=200).returns == evaluation.returns[200:]


def test_the_dqn_learns_from_the_papers_reward_alone():
    settings = {"reward": "paper", "hindsight_weight": 0, "belief_rounds": 0, "p_final": 0.04}
    settings |= {"distance": 3, "algo": "dqn", "steps": 16_000, "learning_rate": 0.005}
    result = train(out="run", **SMALL | settings | {"depth": 2})
    assert corrects_single_errors_unaided(Decoder.load(result))


def test_a_stopped_run_resumes_to_the_same_weights(run, monkeypatch):
    step, calls = ToricEnv.step, iter(range(1000))

    def interrupting(self, actions):
        if next(calls) == 12:
            signal.raise_signal(signal.SIGINT)
        return step(self, actions)

    monkeypatch.setattr(ToricEnv, "step", interrupting)
    with pytest.raises(playout.Interrupted):
        train(out="run", **HINDSIGHT)
    assert playout.resume("run", quiet=True).steps == 2048
    assert_same_weights("run", run)


def test_a_larger_distance_starts_from_smaller_weights(capsys):
    flags = "--distance 6 --start-from 5 --steps 64 --eval-episodes 50 --eval-p 0.05 --out run"
    assert main(["toric", "train", *flags.split(), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["updates"] == 0 and result["best_return"] > 0.9
    np.testing.assert_equal(run_model("run").weights, pretrained_model(5).weights)


def test_sinter_takes_a_run_for_its_distance(run):
    stim = pytest.importorskip("stim")
    sinter = pytest.importorskip("sinter")
    from playout.problems.toric import SinterDecoder

    assert main(["toric", "circuit", "--distance", "4", "--p", "0.03", "--out", "c.stim"]) == 0
    circuit = stim.Circuit.from_file("c.stim")
    detections, truth = circuit.compile_detector_sampler(seed=0).sample(
        300, separate_observables=True
    )
    flips = sinter.predict_observables(
        dem=circuit.detector_error_model(),
        dets=detections,
        decoder="mine",
        custom_decoders={"mine": SinterDecoder(run)},
    )
    assert (flips == truth).all(axis=1).mean() > 0.95


def test_a_run_of_another_distance_is_refused(run, capsys):
    assert main(["toric", "decode", "-", "--distance", "5", "--run", run.run]) == 2
    assert "trained for distance 4, not 5" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--distance 2", "at least 3"),
        ("--distance 3 --bias 0 0 0", "one above 0"),
        ("--distance 3 --p-start 0.3", "must not be below"),
        ("--distance 3 --min-errors 10", "at most half"),
        ("--distance 3 --reward paper", "Add --algo dqn"),
        ("--distance 3 --stop-at 95", "from 0 to 1"),
        ("--distance 3 --start-from nowhere", "not a run"),
        ("--distance 3 --start-from 3 --width 7", "not 7"),
        ("--distance 64 --width 512", "Lower one"),
    ],
)
def test_bad_settings_leave_no_run(flags, message, capsys):
    assert main(["toric", "train", *flags.split()]) == 2
    assert message in capsys.readouterr().err
    assert not list(Path().iterdir())
