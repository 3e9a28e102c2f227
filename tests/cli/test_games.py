"""`solve`, `play` and `export`, and `eval` and `resume` on a solved game."""

import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, command, start, wait_for_step
from toy_games import DEEP, flags, outside_exploitability

import playout
from playout.cli.main import main
from playout.solving.sparkline import sparkline
from playout.solving.terminal import matching_moves

pytestmark = pytest.mark.unoptimized


@pytest.fixture
def run(capsys, monkeypatch):
    def call(*arguments, typed="", code=0):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        assert main(list(map(str, arguments))) == code
        out, err = capsys.readouterr()
        return err if code else json.loads(out) if "--json" in arguments else out

    return call


def test_solve_resume_eval_and_export(run):
    game = "liars_dice(dice_sides=3)"
    first = run("solve", f"openspiel:{game}", "--iterations", 10, "--json")
    assert {"run", "seconds", "stop_reason", "exploitability"} <= first.keys()
    more = run("resume", first["run"], "--iterations", 100, "--json")
    assert more["exploitability"] < first["exploitability"] / 10
    assert run("export", first["run"], "--out", "a.json", "--json") == {"out": "a.json"}
    assert outside_exploitability(game, "a.json") == pytest.approx(more["exploitability"])
    judged = run("eval", first["run"], "--episodes", 300, "--json")
    assert judged["exploitability"] == more["exploitability"] and len(judged["returns"]) == 300
    assert "95% interval" in run("eval", first["run"], "--episodes", 300)
    assert "FILE.json" in run("export", first["run"], "--out", "a.txt", code=2)
    assert "belongs to a run" in run(
        "export", first["run"], "--out", f"{first['run']}/run.json", code=2
    )
    assert "no opponent" in run("eval", first["run"], "--against", "call", code=2)


def test_other_kinds_of_run_are_refused(run):
    other = ROOT / "tests/data/format-1"
    assert "not a solved game" in run("play", other, code=2)
    assert "exports to ONNX" in run("export", other, "--out", "a.json", code=2)
    assert "for a solved game" in run("eval", other, "--against", "random", code=2)


def test_play_asks_again_and_keeps_the_score(run):
    playout.solve("leduc", out="run", quiet=True)
    typed = "fold\nshove\n\n7\n" + " CALL\r\n" * 30
    out = run("play", "run", "--games", 3, "--seat", 0, "--seed", 1, typed=typed)
    assert out.count("is not a legal move here") == 4 and "You played 3 games" in out
    result = run("play", "run", "--games", 3, "--seat", 0, "--seed", 1, "--json", typed="1\n" * 30)
    assert f"total of {sum(result['returns']):+g}." in out
    for ending in ("", "quit\ncall\n"):
        assert "You played 0 games" in run("play", "run", "--seat", 0, typed=ending)


def test_play_hides_what_is_secret(run):
    playout.solve("toy_games:Matrix", out="run", quiet=True)
    out = run("play", "run", "--env", "toy_games:Matrix", "--seat", 1, typed="0\n")
    assert "The bot moves." in out and "The bot:" not in out
    shutil.copytree(ROOT / "tests/data/format-1-deep-cfr", "holdem")
    out = run("play", "holdem", "--games", 12, "--seed", 0, typed="call\n" * 200)
    assert 0 < out.count("The bot shows") == out.count("Showdown") and "played 12 games" in out


def test_moves_are_understood_by_name_number_or_beginning():
    names = {0: "fold", 1: "call 4", 2: "half (raise 6)", 3: "pot (raise 12)"}
    meant = [matching_moves(text, names, ()) for text in ("F", "[3]", "half", "check", "call4", "")]
    assert meant == [[0], [3], [2], [], [1], []]
    assert [matching_moves(text, names, ()) for text in ("raise", "raise 12")] == [[2, 3], [3]]
    assert matching_moves("1", {0: "1", 1: "2"}, ()) == [0]
    assert matching_moves("x", {0: "x(0,0)", 1: "x(0,1)"}, ()) == [0, 1]


def test_the_curve_falls_with_the_exploitability():
    assert sparkline([[0, 1e7], [1, 1e4], [2, 1.0]], logarithmic=True) == "█▅▁"


def test_a_killed_run_on_shards_ends_as_an_unbroken_one():
    settings = DEEP | {"disk_gb": 0.001, "reservoir": 3000, "iterations": 30}
    process = start("solve", "kuhn", "--algo", "deep-cfr", "--out", "run", *flags(settings))
    wait_for_step("run", 5000, process)
    process.kill()
    process.communicate()
    whole = playout.solve("kuhn", "deep-cfr", out="whole", quiet=True, **settings)
    assert playout.resume("run", quiet=True).exploitability == whole.exploitability
    shards = [
        {path.relative_to(run): path.read_bytes() for path in Path(run).rglob("*.npy*")}
        for run in ("run", "whole")
    ]
    assert shards[0] and shards[0] == shards[1]


def test_a_refusal_is_one_plain_message():
    done = command("solve", "openspiel:kuhn_poker(size=3)", "--json")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


def test_help_has_an_example_and_imports_nothing_heavy():
    script = (
        "import sys, contextlib; from playout.cli.main import main\n"
        "for name in ('solve', 'play', 'export', 'eval', 'resume'):\n"
        "    with contextlib.suppress(SystemExit): main([name, '--help'])\n"
        "assert not {'jax', 'numba', 'pyspiel'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.count("example:") == 5
