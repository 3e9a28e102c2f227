"""`playout plan` as a user meets it."""

import json
import re
import shlex
import signal
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from helpers import command, metrics, start
from toys import plain_score

import playout
from playout.cli.main import main


def test_json_progress_and_no_jax():
    done = command(
        "plan",
        "CartPole-v1",
        "--minutes",
        0.03,
        "--json",
        under=["env", "PYTHONPROFILEIMPORTTIME=1"],
    )
    result = json.loads(done.stdout)
    assert result["stop_reason"] == "minutes" and result["samples"] > 0
    assert result["score"] == plain_score(
        json.loads(Path(result["run"], "episode.json").read_text())
    )
    assert re.search(r"best \d+ .* samples  \d+/64 alive", done.stderr)
    assert not re.search(r"\| +(jax|numba)\b", done.stderr)


def test_the_closing_message_gives_commands_that_work(capsys):
    assert main(["plan", "toys:homing", "--samples", "3000", "--out", "it's a $run"]) == 0
    suggestions = re.findall(r"playout (.*)", capsys.readouterr().out)
    assert [main(shlex.split(line)) for line in suggestions] == [0, 0]
    assert re.search(r"5,\d\d\d samples", capsys.readouterr().out)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_the_best_episode(number):
    process = start("plan", "CartPole-v1", "--minutes", 5, "--out", "run", "--json")
    while not metrics("run"):
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(number)
    result = json.loads(process.communicate()[0])
    assert (process.returncode, result["stop_reason"]) == (0, "interrupted")
    assert plain_score(json.loads(Path("run/episode.json").read_text())) == result["score"] > 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("plan", "Name an environment"),
        ("plan CartPol-v1", "CartPole-v1"),
        ("plan CartPole-v1 --algo wav", "wave"),
        ("plan CartPole-v1 --walkers 0", "at least 1"),
        ("plan CartPole-v1 --samples 5", "samples must be at least 64"),
        ("plan CartPole-v1 --skip 100", "Lower --skip"),
        ("plan CartPole-v1 --no-prune --samples 1e14", "Turn --prune on"),
        ("plan CartPole-v1 --ray auto", "--workers N"),
        ("plan CartPole-v1 --video film.txt", ".mp4 or .gif"),
        ("plan toys:homing --video film.gif", "no render"),
        ("""plan CartPole-v1 --env-kwargs '{"render_mode": "human"}'""", "--window"),
    ],
)
def test_bad_input(line, message, capsys, tmp_path):
    assert main(shlex.split(line)) == 2
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_videos_show_the_planned_episode():
    image, ffmpeg = pytest.importorskip("PIL.Image"), pytest.importorskip("imageio_ffmpeg")
    for name in ("-a b.mp4", "new/film.gif"):
        result = playout.plan("MountainCar-v0", samples=2000, video=name, quiet=True)
    env = gym.make("MountainCar-v0", render_mode="rgb_array")
    env.reset(seed=0)
    for action in result.actions:
        env.step(action)
    assert ffmpeg.count_frames_and_secs(Path("-a b.mp4").absolute())[0] == result.steps + 1
    with image.open("new/film.gif") as gif:
        first = np.array(gif.convert("RGB"), int)
        gif.seek(gif.n_frames - 1)
        errors = [
            np.abs(f - env.render()).mean() for f in (first, np.array(gif.convert("RGB"), int))
        ]
    assert errors[1] < errors[0]


def test_the_window_shows_the_search_and_closing_it_stops(monkeypatch):
    pygame = pytest.importorskip("pygame")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    shown = []

    def flip():
        shown.append(pygame.surfarray.array3d(pygame.display.get_surface()))
        if len(shown) == 3:
            pygame.event.post(pygame.event.Event(pygame.QUIT))

    monkeypatch.setattr(pygame.display, "flip", flip)
    result = playout.plan("MountainCar-v0", minutes=5, window=True, quiet=True)
    assert result.stop_reason == "interrupted" and result.steps > 0
    assert len(shown) == 3 and (shown[0] != shown[2]).any()
