"""What the command does when the user's environment, or whatever reads its output, goes wrong."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from helpers import SMALL, SMALL_FLAGS, command, start

import playout

FAULTY = """
import os, signal, time
from pathlib import Path
from gymnasium.envs.classic_control import CartPoleEnv

class MissingFile(CartPoleEnv):
    def step(self, action):
        open("no-such-map.txt")

class BrokenPipe(CartPoleEnv):
    def step(self, action):
        raise BrokenPipeError(32, "the simulator has gone")

class Hangs(CartPoleEnv):
    def step(self, action):
        Path("hanging").touch()
        time.sleep(3600)

class Talks(CartPoleEnv):
    def step(self, action):
        print("step", flush=True)
        return super().step(action)
"""

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="they need POSIX signals and a shell"),
    pytest.mark.unoptimized,
]


@pytest.fixture(autouse=True)
def _faulty_module(_in_scratch_folder):
    Path("faulty.py").write_text(FAULTY)


@pytest.mark.parametrize("name", ["MissingFile", "BrokenPipe"])
def test_an_os_error_in_the_environment_keeps_its_traceback(name):
    done = command("train", f"faulty:{name}", *SMALL_FLAGS)
    assert done.returncode == 1 and 'faulty.py", line' in done.stderr


@pytest.mark.parametrize("flags", [[], ["--seeds", 2, "--workers", 1]], ids=["one", "seeds"])
def test_sigterm_ends_a_run_that_hangs(flags):
    brief = {"playout.runs.signals.GRACE_SECONDS": 2}
    process = start("train", "faulty:Hangs", *SMALL_FLAGS, *flags, "--out", "run", constants=brief)
    while not Path("hanging").exists():
        assert process.poll() is None
        time.sleep(0.05)
    process.terminate()
    process.communicate(timeout=120)
    options = {"workers": 1} if flags else {}
    resumed = playout.resume("run", env="CartPole-v1", steps=200, quiet=True, **options)
    assert resumed.stop_reason == "steps"


def test_a_seed_that_hangs_times_out(monkeypatch):
    monkeypatch.setattr("playout.learning.train.seeds._COMPILE_SECONDS", 3)
    with pytest.raises(playout.WorkerError, match=r"Seed 0: .* stopped answering"):
        playout.train("faulty:Hangs", seeds=2, workers=1, actor_timeout=2, **SMALL)


def test_a_signal_while_a_finished_run_closes_is_not_swallowed():
    from gymnasium.envs.classic_control import CartPoleEnv

    class Late(CartPoleEnv):
        def close(self):
            signal.raise_signal(signal.SIGTERM)

    with pytest.raises(playout.Interrupted) as caught:
        playout.train(Late, steps=100, **SMALL)
    assert caught.value.result.stop_reason == "steps"


@pytest.mark.parametrize("ending", ["2>&1 | head -1", ">&- 2>&-", "<&- >&-"])
def test_a_run_goes_on_when_nobody_reads_its_output(ending):
    shell = ["bash", "-c", f'set -o pipefail; "$@" {ending}', "bash"]
    flags = ["--steps", 400, "--out", "run", *SMALL_FLAGS]
    done = command("train", "faulty:Talks", *flags, under=shell, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stderr
    last = json.loads(Path("run/metrics.jsonl").read_text().splitlines()[-1])
    assert (last["event"], last["steps"]) == ("evaluation", 400)
