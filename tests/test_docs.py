"""The examples run, and the docs name what exists."""

import re
import runpy

from helpers import ROOT

import playout
from playout.api.config import TrainConfig
from playout.api.plan_config import PlanConfig


def test_the_own_environment_example(capsys):
    runpy.run_path(str(ROOT / "examples/own_environment.py"), run_name="__main__")
    out = capsys.readouterr().out
    assert "go right" in out
    assert float(out.split()[-1]) > 0.8  # The shortest paths average 0.88.


def test_the_readmes_python(capsys):
    code = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)[1]
    exec(code, {})
    assert float(capsys.readouterr().out.split()[-1]) > 450


def test_the_planning_pages_python(capsys):
    page = (ROOT / "docs/planning.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], {})
    assert float(capsys.readouterr().out.split()[-1]) > -25  # Standing still costs 100.
    assert [field.name for field in PlanConfig.fields() if f"`{field.name}`" not in page] == []


def test_the_api_page_lists_every_export():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    for name in playout.__all__:
        assert getattr(playout, name) and f"`{name}" in page


def test_the_training_page_lists_every_setting():
    page = (ROOT / "docs/training.md").read_text("utf-8")
    assert [field.name for field in TrainConfig.fields() if f"`{field.name}`" not in page] == []
