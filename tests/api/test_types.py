"""What a type checker makes of the public API."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

PROGRAM = """
from typing import assert_type
import gymnasium as gym
import playout

def watch(event: playout.Event) -> bool:
    return event.name == "evaluation"

run = playout.train(lambda: gym.make("CartPole-v1"), steps=10, hidden=[8], callbacks=[watch])
assert_type(run.best_return, float | None)
assert_type(playout.train("CartPole-v1", seeds=3), playout.SeedsResult)
assert_type(playout.resume(playout.plan("CartPole-v1"), samples=9), playout.PlanResult)
assert_type(playout.load(playout.fold("HPPH")), list[playout.Fold])
assert_type(playout.evaluate(playout.solve("kuhn")), playout.GameEvaluation)
playout.load("runs/a").act([0.0])
playout.evaluate("runs/a").mean_return
playout.trian  # wrong
run.best_retrun  # wrong
playout.evaluate("runs/a").mean_retrun  # wrong
playout.load(run).atc  # wrong
playout.train("CartPole-v1", stpes=10)  # wrong
playout.solve("kuhn", iterations="many")  # wrong
"""


def test_mypy_accepts_right_uses_and_rejects_wrong_ones():
    pytest.importorskip("mypy")
    path = Path("program.py").resolve()
    path.write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "src", path]
    out = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    wrong = {n for n, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"program.py:(\d+): error", out))) == wrong, out


def test_the_keywords_are_those_of_the_settings():
    script = runpy.run_path(str(ROOT / "scripts/keywords.py"))
    assert script["PATH"].read_text() == script["source"](), "Run scripts/keywords.py."
