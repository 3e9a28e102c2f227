"""Ape-X with real worker processes."""

import functools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from helpers import (
    SMALL,
    SMALL_FLAGS,
    assert_all_end,
    command_here,
    metrics,
    start,
    wait_for_step,
)
from probes import Faulty, Mishap

import playout

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="local workers need POSIX"),
    pytest.mark.unoptimized,
]


def test_two_actors_solve_cartpole_and_the_run_resumes_with_any_number():
    result = playout.train("CartPole-v1", actors=2, stop_at=475, quiet=True)
    assert result.stop_reason == "stop_at" and playout.evaluate(result, 20).mean_return > 440
    row = metrics(result, "training")[-1]
    assert row["restarts"] == 0 and row["weight_age"] > 0
    assert row.keys() >= {"steps_per_second", "updates_per_second"}
    assert "beta" not in row  # Actors that cannot run ahead replay evenly.
    for actors in (0, 1):
        more = playout.resume(result, steps=result.steps + 800, actors=actors, quiet=True)
        assert more.steps == result.steps + 800 and more.updates > result.updates
        assert more.episodes_restarted
        result = more


@pytest.mark.parametrize("how", ["hang", "die"])
def test_an_actor_is_replaced_and_training_goes_on(how, tmp_path):
    env = functools.partial(Mishap, tmp_path, how, once=True)
    result = playout.train(env, actors=1, steps=2000, actor_timeout=4, **SMALL)
    assert result.steps == 2000 and metrics(result, "training")[-1]["restarts"] == 1
    pids = {int(path.name[8:]) for path in Path().glob("process-*")} - {os.getpid()}
    assert len(pids) == 2
    assert_all_end(pids)


def test_repeated_failure_ends_with_the_actors_traceback_and_a_good_checkpoint(tmp_path):
    kwargs = json.dumps({"folder": str(tmp_path), "how": "raise", "at": 100})
    flags = ["--actors", 1, "--max-restarts", 1, "--steps", 4000, *SMALL_FLAGS, "--out", "run"]
    done = command_here("train", "probes:Mishap", "--env-kwargs", kwargs, *flags)
    assert done.returncode == 1 and "Actor 0 has failed 2 times" in done.stderr
    assert 'raise RuntimeError("the simulator broke")' in done.stderr
    logged = metrics("run")
    result = playout.resume("run", env=lambda **_: Mishap(tmp_path), actors=0, quiet=True)
    assert result.steps == 4000 and metrics("run")[: len(logged)] == logged != []


def test_a_bad_value_in_an_actor_is_bad_input():
    with pytest.raises(playout.PlayoutError, match=r"step 137.*reward is NaN"):
        playout.train(Faulty, actors=1, **SMALL)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_behind(number):
    before = set(Path("/dev/shm").glob("*"))
    flags = ["--actors", 2, "--steps", 10**7, "--eval-every", 1000, *SMALL_FLAGS, "--out", "run"]
    process = start("train", "CartPole-v1", *flags, start_new_session=True)
    wait_for_step("run", 1000, process)
    children = psutil.Process(process.pid).children(recursive=True)
    assert len(psutil.Process(process.pid).children()) == 2
    opened = {file.path for child in children for file in child.open_files()}
    os.killpg(process.pid, number)  # As a terminal does.
    _, err = process.communicate(timeout=60)
    assert "Traceback" not in err and (number == signal.SIGKILL or process.returncode == 0)
    assert_all_end([child.pid for child in children])
    assert not opened & {str(path) for path in set(Path("/dev/shm").glob("*")) - before}
    assert playout.load("run").act([0, 0, 0, 0]) in (0, 1)


def test_a_script_needs_no_main_guard_and_may_register_its_own_environment():
    Path("script.py").write_text(
        "import gymnasium as gym, os, playout\n"
        "print('top')\n"
        "class Mine(gym.Env):\n"
        "    observation_space = action_space = gym.spaces.Discrete(2)\n"
        "    def reset(self, seed=None, options=None): return 0, {}\n"
        "    def step(self, action): return 0, action, True, False, {}\n"
        "    def close(self): open(f'closed-{os.getpid()}', 'w').close()\n"
        "gym.register('Mine-v0', '__main__:Mine')\n"
        "print(playout.train(lambda: gym.make('Mine-v0'), actors=1, steps=2000).best_return)\n"
    )
    assert subprocess.check_output([sys.executable, "script.py"], text=True) == "top\n1.0\n"
    assert len(list(Path().glob("closed-*"))) == 2, "the actor's environments are closed too"


@pytest.mark.parametrize("algo", ["hindsight", "dqn"])
def test_a_toric_decoder_learns_from_actors(algo):
    small = ["--distance", 3, "--depth", 2, "--width", 16, "--steps", 6000, "--eval-p", 0.05]
    flags = [
        "--algo",
        algo,
        "--actors",
        1,
        "--prioritized",
        "--confirm-episodes",
        1,
        "--eval-every",
        6000,
        "--json",
    ]
    result = json.loads(command_here("toric", "train", *small, *flags).stdout)
    assert result["best_return"] > 0.85  # Doing nothing gives 0.4, and the best possible is 0.96.
    assert metrics(result["run"], "training")[-1]["restarts"] == 0
