"""Every command, flag, setting and JSON key of release 0.1.0 still works."""

import io
import json
import shutil
import tomllib
from pathlib import Path

import pytest
from helpers import metrics
from released import COMMANDS, DATA, INTERFACE, PROGRAM, RUNS, flags_of, keys_of, metric_keys

import playout
from playout.cli.main import main

pytestmark = pytest.mark.unoptimized


def as_json(capsys, words):
    code = main([*words, "--json"])
    printed = capsys.readouterr()
    assert code == 0, printed.err
    return json.loads(printed.out)


def assert_stored(run, settings):
    stored = tomllib.loads(Path(run, "config.toml").read_text())
    stored["env_kwargs"] = json.loads(stored.get("env_kwargs", "{}"))
    given = {name: value for name, value in settings.items() if name not in ("demos", "teacher")}
    assert {name: stored.get(name) for name in given} == given


def run_by_flags(capsys, name):
    command, first, settings = RUNS[name]
    words = [*command.split(), *filter(None, [first]), *flags_of(settings)]
    return as_json(capsys, [*words, "--out", "flags", "--quiet"])


def run_command(capsys, monkeypatch, name):
    words = COMMANDS[name].split()
    for run in (*DATA.glob("format-*"), *DATA.glob("interrupted/*")):
        if run.name in words[1:]:
            shutil.copytree(run, run.name)
    shutil.copy(PROGRAM, "sums.s")
    Path("shots.01").write_text("1001000001010000001000\n")
    as_json(capsys, ["toric", "circuit", "--distance", "3", "--p", "0.1", "--out", "toric.stim"])
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"bet\nbet\n")))
    return as_json(capsys, words)


@pytest.mark.parametrize("name", RUNS)
def test_settings_act_as_flags_and_as_arguments(capsys, name):
    command, first, settings = RUNS[name]
    printed = run_by_flags(capsys, name)
    assert set(INTERFACE["json"][name]) - keys_of(printed) == set()
    assert set(INTERFACE["metrics"][name]) - metric_keys(metrics("flags")) == set()
    assert_stored("flags", settings)
    if first is not None:
        result = getattr(playout, command)(first, out="python", quiet=True, **settings)
        assert_stored("python", settings)
        for key in INTERFACE["json"][name]:
            assert hasattr(result, key.partition(".")[0])
        assert result.stop_reason == printed["stop_reason"]


@pytest.mark.parametrize(
    ("name", "words", "counter"),
    [
        ("dqn", "train --steps 100", "steps"),
        ("td3", "train --steps 100", "steps"),
        ("coach", "coach --teacher lessons:brake --steps 20", "steps"),
        ("plan-wave", "plan --samples 100", "samples"),
        ("cfr", "solve --iterations 5", "iterations"),
        ("fold", "fold HPHPPHHPHPPHPHHPPHPH --steps 100", "steps"),
        ("toric", "toric train --steps 128", "steps"),
    ],
)
def test_a_stored_config_makes_a_new_run(capsys, name, words, counter):
    config = DATA / "interrupted" / name / "config.toml"
    as_json(capsys, [*words.split(), "--config", str(config), "--out", "run"])
    old, new = (tomllib.loads(path.read_text()) for path in (config, Path("run/config.toml")))
    assert new[counter] == int(words.split()[-1])
    assert [key for key in old.keys() & new.keys() if old[key] != new[key]] == [counter]


@pytest.mark.parametrize("name", COMMANDS)
def test_commands_give_their_keys(capsys, monkeypatch, name):
    assert set(INTERFACE["json"][name]) - keys_of(run_command(capsys, monkeypatch, name)) == set()


@pytest.mark.parametrize("command", INTERFACE["flags"])
def test_every_flag_is_known(capsys, command):
    """This reaches those that need a screen or a cluster, and each `--no-` form."""
    for flag in INTERFACE["flags"][command]:
        assert main([*command.split(), flag, "--zzz"]) == 2
        message = capsys.readouterr().err
        assert "no flag --zzz" in message, f"{flag}: {message}"
