"""The table of algorithms, and the settings that each one owns."""

from pathlib import Path

import onnxruntime
import pytest
from helpers import ROOT, SMALL

import playout
from playout.cli.main import main
from playout.learning.algorithms import ALGORITHMS

pytestmark = pytest.mark.unoptimized


def test_a_new_algorithm_is_one_file_and_one_line(monkeypatch, capsys):
    monkeypatch.setitem(ALGORITHMS, "climb", "toy_algorithm:Climb")
    flags = "--algo climb --stride 0.5 --steps 20000 --eval-episodes 4 --out run"
    assert main(["train", "CartPole-v1", *flags.split()]) == 0
    assert playout.resume("run", steps=60_000, quiet=True).steps >= 60_000
    assert playout.evaluate("run", 10).mean_return > 200  # Chance: 22.
    observation = [0.0, 0.0, 0.05, 0.1]
    session = onnxruntime.InferenceSession(playout.export("run", "policy.onnx"))
    assert session.run(None, {"observation": [observation]})[0] == playout.load("run").act(
        observation
    )
    assert "climb" in Path(playout.report("run", "page.html")).read_text("utf-8")
    with pytest.raises(
        playout.PlayoutError, match="stride is a setting of climb, and this run is dqn"
    ):
        playout.train("CartPole-v1", stride=2)


@pytest.mark.parametrize(
    ("env", "settings", "takers"),
    [
        ("CartPole-v1", {"temperature": 2}, "sac, and this run is dqn"),
        ("CartPole-v1", {"quantiles": 2}, "qrdqn, and this run is dqn"),
        ("CartPole-v1", {"policy_every": 3}, "sac and td3, and this run is dqn"),
        ("Pendulum-v1", {"algo": "TD3", "dueling": True}, "dqn and qrdqn, and this run is td3"),
    ],
)
def test_another_algorithms_setting_is_named_as_such(env, settings, takers):
    with pytest.raises(playout.PlayoutError, match=f"is a setting of {takers}"):
        playout.train(env, **settings)


@pytest.mark.parametrize("name", ["dqn", "qrdqn", "sac", "td3"])
def test_a_config_that_holds_every_algorithms_settings_is_accepted(name):
    config = ROOT / "tests/data/interrupted" / name / "config.toml"
    assert "temperature" in config.read_text() and "dueling" in config.read_text()
    assert playout.train(config=config, steps=40, **SMALL).steps == 40


def test_help_is_short_and_help_all_is_whole(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    pages = []
    for flag in ("--help", "--help-all"):
        capsys.readouterr()
        with pytest.raises(SystemExit):
            main(["train", flag])
        pages.append(capsys.readouterr().out)
    assert len(pages[0].splitlines()) <= 2 * 25 and "--smoothing" not in pages[0]
    assert "action noise (td3):" in pages[1] and "--smoothing-clip" in pages[1]
