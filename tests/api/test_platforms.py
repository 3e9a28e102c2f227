"""Playout inside another program, on other systems, and with the ids that tutorials use."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import SMALL, command, command_here

import playout
from playout.nets import runtime
from playout.runs import files

pytestmark = pytest.mark.unoptimized
HOST = f"""
import os, jax, playout
count = lambda: len(os.listdir("cache/jax"))
jax.jit(lambda x: x + 1)(1)
before = dict(jax.config.values)
policy = playout.load(playout.train("CartPole-v1", steps=264, **{SMALL}))
policy.act([0, 0, 0, 0])
assert jax.config.values == before
ours = count()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.jit(lambda x: x * 3)(1)
assert count() == ours > 0
"""


def test_a_program_keeps_its_jax_settings_and_stays_out_of_the_cache(monkeypatch):
    monkeypatch.setenv("PLAYOUT_CACHE", "cache")
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)
    done = subprocess.run([sys.executable, "-c", HOST], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_oldest_compilations_are_deleted_past_the_limit(monkeypatch, tmp_path):
    monkeypatch.setattr(runtime, "_MAX_BYTES", 25)
    for time, name in enumerate(["notes", "b-cache", "c-cache", "a-cache"]):
        Path(name).write_bytes(bytes(10))
        os.utime(name, (time, time))
    runtime._prune(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a-cache", "c-cache", "notes"]


def test_a_write_waits_for_a_reader_as_windows_needs(monkeypatch):
    refusals, replace = [PermissionError()] * 3, Path.replace

    def busy(new, path):
        if refusals:
            raise refusals.pop()
        return replace(new, path)

    monkeypatch.setattr(Path, "replace", busy)
    monkeypatch.setattr(files, "_READER_SECONDS", 10)
    files.write_atomically(Path("a"), b"new")
    assert Path("a").read_bytes() == b"new" and not refusals


def test_a_console_that_lacks_a_character(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    done = command("coach", "--help")
    assert done.returncode == 0 and "usage" in done.stdout


def test_the_atari_ids_of_tutorials():
    pytest.importorskip("ale_py")
    flags = "--steps 8 --warmup 8 --eval-episodes 1 --max-episode-steps 9 --out run".split()  # noqa: SIM905
    assert command("train", "Pong-v4", *flags).returncode == 0
    assert json.loads(command_here("eval", "run", "--episodes", 1, "--json").stdout)["returns"] == [
        0
    ]
    for name in ("Breakout-v5", "BreakoutDeterministic-v5"):
        with pytest.raises(playout.PlayoutError, match="Did you mean ALE/Breakout-v5"):
            playout.train(name)
