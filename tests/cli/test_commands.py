"""The command as a user meets it."""

import contextlib
import json
import os
import re
import shlex
import signal
import time
from pathlib import Path

import pytest
from helpers import (
    SMALL,
    SMALL_FLAGS,
    assert_same_weights,
    command,
    command_here,
    start,
    wait_for_step,
)

import playout
from playout.cli.main import main

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")
LONG = ["train", "CartPole-v1", "--steps", 24_000, "--prioritized", *SMALL_FLAGS, "--out", "run"]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    return playout.train("CartPole-v1", steps=24_000, prioritized=True, out=out, **SMALL)


def test_json_is_all_that_reaches_standard_output():
    done = command("train", "probes:Chatty-v0", "--steps", "4e2", *SMALL_FLAGS, "--json")
    result = json.loads(done.stdout)
    assert (result["steps"], result["updates"], result["stop_reason"]) == (400, 48, "steps")
    assert result["seconds"] > 0 and Path(result["run"]).parent == Path("runs")
    assert "hello from C" in done.stderr and "\x1b" not in done.stderr
    done = command_here(
        "eval", result["run"], "--env", "probes:Chatty-v0", "--episodes", 3, "--json"
    )
    assert json.loads(done.stdout)["returns"] == [5, 5, 5]


def test_the_closing_message_gives_commands_that_work(capsys):
    assert (
        main(["train", "probes:Match", "--steps", "800", *SMALL_FLAGS, "--out", "it's a $run"]) == 0
    )
    message = capsys.readouterr().out
    assert "mean return of 1 " in message
    suggestions = re.findall(r"playout (.*)", message)
    assert [main(shlex.split(line)) for line in suggestions] == [0, 0]
    assert "1,600 steps" in capsys.readouterr().out


def test_flags_win_over_the_file(capsys):
    Path("c.toml").write_text('env = "FrozenLake-v1"\nsteps = 80\nseed = 5\ndouble = true\n')
    flags = ["--seed", "6", "--no-double", "--hidden", "8,4", "--stop-at", "-1e2", "--out", "run"]
    assert main(["train", "--config", "c.toml", *flags, "--env-kwargs", '{"map_name": "8x8"}']) == 0
    saved = Path("run/config.toml").read_text().splitlines()
    assert {"steps = 80", "seed = 6", "double = false", "hidden = [8, 4]"} <= set(saved)
    assert playout.load("run").act(63) in range(4)
    assert "Reached the target" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Name a command"),
        ("trian", "Did you mean train?"),
        ("train", "Name an environment"),
        ("train cartpole-v1", "Did you mean CartPole-v1?"),
        ("train CartPole-v9", "Did you mean CartPole-v"),
        ("train nowhere:Thing-v0", "Cannot import 'nowhere'"),
        ("train probes:np", "no environment named 'np'"),
        ("train CartPole-v1 --step 5", "Did you mean --steps?"),
        ("train CartPole-v1 --steps", "expected one argument"),
        ("train CartPole-v1 --steps -5", "steps must be a whole number (at least 0), not -5"),
        ("train CartPole-v1 --gamma lots", "gamma must be"),
        ("train CartPole-v1 --algo a2c", "one of dqn, qrdqn"),
        ("train CartPole-v1 --env-kwargs {", "JSON object"),
        ("train CartPole-v1 --env-kwargs '{\"wind\": 1}'", "wind"),
        ("train CartPole-v1 --config none.toml", "Cannot read the config file"),
        ("train CartPole-v1 --config typo.toml", "Did you mean learning_rate?"),
        ("train CartPole-v1 --out .", "will not be overwritten"),
        ("train Pendulum-v1 --algo dqn", "needs a Discrete or MultiDiscrete action space"),
        ("train CartPole-v1 --hidden 16384 16384 16384", "weights"),
        ("resume nowhere", "is not a run"),
        ("resume", "required: RUN"),
        ("eval .", "is not a run"),
        ("eval . --episodes 0", "episodes must be"),
    ],
)
def test_bad_input_gets_one_line_and_exit_2(line, message, capsys):
    Path("typo.toml").write_text("learningrate = 0.1")
    assert main([*shlex.split(line), "--json"]) == 2
    out, err = capsys.readouterr()
    assert out == "" and err.count("\n") == 1 and message in err
    assert not Path("runs").exists()


@pytest.mark.parametrize("name", ["train", "resume", "eval"])
def test_help_has_an_example(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    assert f"example:\n  playout {name}" in capsys.readouterr().out


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_saves_and_the_resumed_run_ends_the_same(name, unbroken):
    process = start(*LONG, "--json")
    wait_for_step("run", 1000, process)
    process.send_signal(signal.SIGSTOP)
    assert main(["resume", "run"]) == 2, "a second writer is refused"
    process.send_signal(getattr(signal, name))
    process.send_signal(signal.SIGCONT)
    out, err = process.communicate(timeout=60)
    assert process.returncode == 0 and "Traceback" not in err and "playout resume run" in err
    assert json.loads(out)["stop_reason"] == "interrupted"
    assert json.loads(command_here("resume", "run", "--json").stdout)["steps"] == 24_000
    assert_same_weights("run", unbroken)


@posix_only
def test_kills_in_the_middle_of_checkpoints_lose_nothing(unbroken):
    arguments = [*LONG, "--checkpoint-every", 64]  # So most of the time is spent saving.
    for step, delay in ((500, 0.0), (2000, 0.013), (4000, 0.031)):
        process = start(*arguments)
        wait_for_step("run", step, process)
        time.sleep(delay)
        process.kill()
        process.communicate()
        assert playout.load("run").act([0, 0, 0, 0]) in (0, 1)
        arguments = ["resume", "run"]
    config = Path("run/config.toml")
    config.write_text(config.read_text().replace("checkpoint_every = 64", ""))
    assert playout.resume("run", quiet=True).steps == 24_000
    assert_same_weights("run", unbroken)


@posix_only
def test_a_write_that_fails_gets_a_plain_message(unbroken):
    limit = ["sh", "-c", 'ulimit -f 600 && exec "$@"', "sh"]
    done = command(*LONG, "--checkpoint-every", 2000, under=limit)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "File too large" in done.stderr and "playout resume" in done.stderr
    playout.resume("run", quiet=True)
    assert_same_weights("run", unbroken)


@posix_only
def test_a_terminal_gets_a_bar_with_return_speed_and_time_left(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = os.openpty()
    slow = ["probes:Chatty-v0", "--env-kwargs", '{"wait": 0.002}', "--steps", 600]
    process = start("train", *slow, *SMALL_FLAGS, "--out", "[bold]run", stderr=theirs)
    os.close(theirs)
    screen = b""
    with contextlib.suppress(OSError):  # How Linux says that the other end has closed.
        while chunk := os.read(ours, 4096):
            screen += chunk
    process.communicate()
    assert re.search(r"━.*steps  return 5 .*/s  .* left", screen.decode())
    assert "[bold]run" in screen.decode()
