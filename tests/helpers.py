"""What several test files need."""

import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
from safetensors.numpy import load_file

from playout.cli.main import main

ROOT = Path(__file__).resolve().parent.parent
SMALL = {"hidden": (32,), "warmup": 200, "eval_episodes": 4, "quiet": True}
SMALL_FLAGS = ["--hidden", "32", "--warmup", "200", "--eval-episodes", "4"]


def start(*arguments, under=(), constants=None, **options):
    """The real command in a process of its own. It can import `probes`.

    `constants` maps "module.NAME" to another value, such as a shorter timeout.
    """
    path = os.pathsep.join(filter(None, [str(ROOT / "tests"), os.environ.get("PYTHONPATH")]))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    entry = ["-m", "playout"]
    if constants:
        lines = [f"import {n.rpartition('.')[0]}; {n} = {v!r}" for n, v in constants.items()]
        entry = ["-c", "\n".join([*lines, "from playout.cli.main import run; run()"])]
    return subprocess.Popen(
        [*under, sys.executable, *entry, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": path},
        **pipes | options,
    )


def command(*arguments, **options):
    process = start(*arguments, **options)
    out, err = process.communicate(timeout=300)
    return subprocess.CompletedProcess(arguments, process.returncode, out, err)


def command_here(*arguments):
    """As `command`, but in this process, which saves seconds of imports."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main(list(map(str, arguments)))
    return subprocess.CompletedProcess(arguments, code, out.getvalue(), err.getvalue())


def metrics(run, event=None):
    path = Path(run, "metrics.jsonl")
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [row for row in map(json.loads, lines) if event in (None, row["event"])]


def wait_for_step(run, steps, process):
    deadline = time.monotonic() + 200
    while not any(row["steps"] >= steps for row in metrics(run)):
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def assert_same_weights(one, other):
    """The delivered policy, and the latest weights, target and optimiser."""
    for file, prefix in (("policy", ""), ("checkpoints/latest", "state/source/learner/agent")):
        a, b = (load_file(Path(run, f"{file}.safetensors")) for run in (one, other))
        names = [name for name in a if name.startswith(prefix)]
        assert names
        for name in names:
            np.testing.assert_array_equal(a[name], b[name], err_msg=name)


def interrupting(make, after):
    """An env function whose environments raise Ctrl-C once they have taken `after` steps in all."""
    taken = 0

    class Interrupting(gym.Wrapper):
        def step(self, action):
            nonlocal taken
            taken += 1
            if taken == after:
                signal.raise_signal(signal.SIGINT)
            return super().step(action)

    return lambda: Interrupting(make())


def assert_all_end(pids):
    assert pids
    deadline = time.monotonic() + 30
    for pid in pids:
        with contextlib.suppress(psutil.NoSuchProcess):
            while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, f"process {pid} lives on"
                time.sleep(0.05)
