"""`playout coach` as a user meets it, and its window."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, command, metrics, start, wait_for_step
from lessons import PICTURES, Dial, Stripe

import playout
from playout import coach
from playout.cli.main import main
from playout.learning.coach.screen import FRESH, STAGE


def test_help_imports_no_jax():
    done = command("coach", "--help", under=["env", "PYTHONPROFILEIMPORTTIME=1"])
    assert "--wrong-signs" in done.stdout and not re.search(r"\| +(jax|numba)\b", done.stderr)


def test_the_closing_message_gives_commands_that_work(capsys):
    flags = ["--teacher", "lessons:expert", "--steps", "50", "--out", "it's a $run"]
    assert main(["coach", "lessons:Dial", *flags]) == 0
    suggestions = re.findall(r"playout (.*)", capsys.readouterr().out)
    assert [main(shlex.split(line)) for line in suggestions] == [0, 0]
    assert "from a simulated teacher in 1,000 steps" in capsys.readouterr().out


def test_no_display():
    unset = ["env", "-u", "DISPLAY", "-u", "WAYLAND_DISPLAY", "-u", "SDL_VIDEODRIVER"]
    done = command("coach", "Pendulum-v1", "--json", under=unset)
    assert (done.returncode, done.stdout) == (2, "") and not Path("runs").exists()
    assert "needs a display" in done.stderr and "Traceback" not in done.stderr


@pytest.fixture
def pygame(monkeypatch):
    """With a window that nothing shows, and whose events a test can post."""
    module = pytest.importorskip("pygame")
    module.display.quit()
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    return module


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--keys", '{"left": [-1]}'], "does not fit actions of 2 dimensions"),
        (["--keys", '{"lefty": [-1, 0]}'], "no key named 'lefty'"),
        (["--keys", '{"p": [-1, 0]}'], "'p' has two jobs"),
        (["--end-key", "left"], "'left' has two jobs"),
        (["--config", str(ROOT / "examples/coaching/car_racing.toml")], "[-1, -1, 0], which does"),
    ],
)
def test_a_key_map_that_does_not_fit(pygame, capsys, flags, message):
    assert main(["coach", "lessons:Dial", *flags]) == 2
    assert message in capsys.readouterr().err and not Path("runs").exists()


def scripted(pygame, monkeypatch, script):
    """After the frame of each number, post "+key", "-key" or "close". Gives every frame shown."""
    frames, flip = [], pygame.display.flip

    def shown():
        flip()
        frames.append(pygame.surfarray.array3d(pygame.display.get_surface())[::4, ::4].copy())
        for word in script.get(len(frames), "").split():
            kind = {"+": pygame.KEYDOWN, "-": pygame.KEYUP}.get(word[0], pygame.QUIT)
            key = {} if word == "close" else {"key": pygame.key.key_code(word[1:])}
            pygame.event.post(pygame.event.Event(kind, key))

    monkeypatch.setattr(pygame.display, "flip", shown)
    return frames


def test_holding_tapping_pausing_ending_and_closing(pygame, monkeypatch):
    script = {3: "+right", 8: "-right", 10: "+up -up", 12: "+p", 14: "+up -up", 17: "+p"}
    script |= {19: "+space", 21: "+left +right", 23: "close"}
    scripted(pygame, monkeypatch, script)
    env = Dial()
    result = coach(lambda: env, out="run", fps=1000, quiet=True)
    # Five frames held and two taps. Of 23 frames, five are paused, one ends and one closes.
    assert (result.corrections, result.steps, result.episodes) == (7, 16, 1)
    assert (result.stop_reason, result.eval_return, env.t) == ("closed", None, 3)
    assert (playout.load("run").act([0.0]) > 0).all()

    scripted(pygame, monkeypatch, {})
    assert playout.resume("run", env=Dial, steps=20, quiet=True).corrections == 7


def test_the_frame_rate_is_kept_to(pygame):
    result = coach(Dial, steps=11, fps=20, quiet=True)
    assert result.seconds >= 0.48


def test_the_window_shows_pictures_and_the_keys_drive_while_frames_are_recorded(
    pygame, monkeypatch
):
    frames = scripted(pygame, monkeypatch, {2: "+a", 4: "-a", 9: "+a"})
    basic = {"autoencoder": "basic", "record_steps": 5, "pretrain_updates": 1}
    env = Stripe()
    coach(lambda: env, steps=12, fps=1000, keys={"a": [-1, 1]}, **PICTURES | basic)
    assert np.array(env.taken[:5]).tolist() == [[0, 0], [-2, 10], [-2, 10], [0, 0], [0, 0]]
    stage = frames[-1][(STAGE[0] + STAGE[2] // 2) // 4, (STAGE[1] + STAGE[3] // 2) // 4]
    assert stage.tolist() == [10, 160, 70]
    seen, rebuilt = frames[-1][159:189, 25], frames[-1][195:225, 25]  # Rows of the two thumbnails.
    assert (seen == seen[:, :1]).all() and np.ptp(seen) > 100 and np.ptp(rebuilt) > 20
    arrows = [(frame[158:, 66:] == FRESH).all(axis=2).any() for frame in (frames[0], frames[-1])]
    assert arrows == [False, True]


@pytest.fixture
def display():
    for program in ("Xvfb", "xdotool"):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    server = subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1024x640x24"],
        stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True,
    )  # fmt: skip
    yield ":" + server.stdout.readline().strip()
    server.terminate()
    server.communicate()


def test_real_keys_in_the_real_window_move_the_policy_and_survive_ctrl_c(display):
    def xdotool(*words):
        environment = os.environ | {"DISPLAY": display}
        return subprocess.check_output(["xdotool", *words], env=environment, text=True, timeout=60)

    under = ["env", f"DISPLAY={display}", "SDL_VIDEODRIVER=x11"]
    process = start("coach", "lessons:Dial", "--fps", 200, "--out", "run", "--json", under=under)
    try:
        wait_for_step("run", 100, process)
        # In a UTF-8 locale, xdotool cannot search for SDL's titles, though it can read them.
        window = xdotool("search", "--sync", "--onlyvisible", "--class", ".").strip()
        assert xdotool("getwindowname", window) == "Playout: coaching lessons:Dial\n"
        xdotool("windowfocus", "--sync", window)
        xdotool("keydown", "Left", "keydown", "Up")
        deadline = time.monotonic() + 60
        while metrics("run")[-1]["corrections"] < 60:
            assert time.monotonic() < deadline
            time.sleep(0.02)
        xdotool("keyup", "Left", "keyup", "Up")
        process.send_signal(signal.SIGINT)
        result = json.loads(process.communicate(timeout=60)[0])
    finally:
        process.kill()
    assert (process.returncode, result["stop_reason"]) == (0, "interrupted")
    assert result["corrections"] >= 60
    first, second = playout.load("run").act([0.0])  # Both began at 0.
    assert first < -0.5 and second > 1
