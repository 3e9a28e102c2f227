"""The examples run, and the docs name what exists."""

import re
import runpy

import pytest
from helpers import ROOT

import playout
from playout.learning.train.defaults import all_settings
from playout.planning.config import PlanConfig
from playout.problems.poker.postflop.config import PostflopConfig


def python_of(page, capsys):
    """What the first Python block of a page prints, as words."""
    exec(re.search(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)[1], {})
    return re.findall(r"[^][\s]+", capsys.readouterr().out)


def test_the_own_environment_example(capsys):
    runpy.run_path(str(ROOT / "examples/own_environment.py"), run_name="__main__")
    out = capsys.readouterr().out
    assert "go right" in out
    assert float(out.split()[-1]) > 0.8  # The shortest paths average 0.88.


def test_the_readmes_python(capsys):
    assert float(python_of("README.md", capsys)[-1]) > 450


def test_the_own_network_example(capsys):
    runpy.run_path(str(ROOT / "examples/own_network.py"), run_name="__main__")
    assert float(capsys.readouterr().out.split()[-1]) > 100


def test_the_extra_loss_example(capsys):
    runpy.run_path(str(ROOT / "examples/extra_loss.py"), run_name="__main__")
    plain, mirrored = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert mirrored < 0.7 * plain


def test_the_heat_pump_example_beats_its_thermostat(capsys):
    runpy.run_path(str(ROOT / "examples/heat_pump.py"), run_name="__main__")
    thermostat, trained = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert -13.9 > trained > thermostat + 1  # The best possible is -13.98.


def test_the_closed_loop_example_corrects_for_a_wrong_model(capsys):
    runpy.run_path(str(ROOT / "examples/closed_loop.py"), run_name="__main__")
    once, closed = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert closed < 0.15 < 0.4 < once


def test_the_optuna_example(capsys):
    runpy.run_path(str(ROOT / "examples/tune_with_optuna.py"), run_name="__main__")
    pruned, *_, best = capsys.readouterr().out.split()
    assert int(pruned) > 0 and float(best) > 100


def test_the_export_pages_python(capsys):
    action, *values = map(float, python_of("docs/export.md", capsys))
    assert values[int(action)] == max(values) and len(values) == 2


def test_the_stable_baselines_pages_python(capsys):
    assert float(python_of("docs/stable-baselines3.md", capsys)[-1]) > -300  # Chance: -1,200.


@pytest.mark.parametrize("page", ["docs/ppo.md", "docs/batched.md"])
def test_the_ppo_pages_python(page, capsys):
    assert float(python_of(page, capsys)[-1]) > 60  # Chance: 22.


def test_the_agents_pages_python(capsys):
    speaker, listener = python_of("docs/agents.md", capsys)[1::2]
    assert float(speaker[:-1]) == float(listener[:-1]) < 0  # They share one cost.


def test_the_coaching_pages_python(capsys):
    corrections, score = map(float, python_of("docs/coaching.md", capsys))
    assert 0 < corrections <= 3000 and score > 80  # Only the flag pays, and it pays 100.


def test_the_planning_pages_python(capsys):
    page = (ROOT / "docs/planning.md").read_text("utf-8")
    assert float(python_of("docs/planning.md", capsys)[-1]) > -25  # Standing still costs 100.
    assert [field.name for field in PlanConfig.fields() if f"`{field.name}`" not in page] == []


def test_the_qec_pages_python(capsys):
    pytest.importorskip("pymatching")
    assert float(python_of("docs/qec.md", capsys)[-1]) < 0.02  # With no decoding, 0.05.


def test_the_postflop_pages_python(capsys):
    page = (ROOT / "docs/postflop.md").read_text("utf-8")
    printed = list(map(float, python_of("docs/postflop.md", capsys)))
    assert printed == pytest.approx([1 / 2, 1 / 3, 75, 100], rel=0.1)
    assert [field.name for field in PostflopConfig.fields() if f"`{field.name}`" not in page] == []


def test_the_api_page_lists_every_export():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    for name in playout.__all__:
        assert getattr(playout, name) and f"`{name}" in page


def test_the_training_page_lists_every_setting():
    page = (ROOT / "docs/training.md").read_text("utf-8")
    assert [name for name in all_settings() if f"`{name}`" not in page] == []


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_and_pictures_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
