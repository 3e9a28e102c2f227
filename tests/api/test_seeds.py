"""Several seeds at once, and evaluation with a video or an ε."""

import json
import signal
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import (
    SMALL,
    SMALL_FLAGS,
    assert_same_weights,
    command_here,
    metrics,
    start,
    wait_for_step,
)
from probes import Faulty, Forbidden, Match

import playout


def test_each_seed_is_the_run_that_it_would_be_alone():
    settings = SMALL | {"steps": 1500}
    result = playout.train("CartPole-v1", seeds=4, workers=2, seed=3, out="all", **settings)
    assert_same_weights(playout.train("CartPole-v1", seed=5, **settings), "all/seed-5")
    scores = sorted(run.best_return for run in result.runs)
    assert result.iqm_return == pytest.approx((scores[1] + scores[2]) / 2)
    assert scores[0] <= result.low <= result.iqm_return <= result.high <= scores[3]
    assert (result.steps, result.stop_reason) == (4 * 1504, "steps")
    page = Path(playout.report(result, "page.html")).read_text("utf-8")
    assert all(f"all/seed-{seed}" in page for seed in range(3, 7))
    best = max(result.runs, key=lambda run: run.best_return)
    assert playout.evaluate(result, 3) == playout.evaluate(best, 3)


def test_ctrl_c_saves_every_seed_and_resume_finishes_them():
    flags = ["--seeds", 2, "--workers", 1, "--steps", 20_000, "--eval-every", 20_000]
    process = start("train", "probes:Match", *flags, *SMALL_FLAGS, "--out", "all", "--json")
    wait_for_step("all/seed-0", 1, process)
    process.send_signal(signal.SIGINT)
    out, err = process.communicate(timeout=120)
    assert json.loads(out)["stop_reason"] == "interrupted" and "resume all --env probes:M" in err
    assert "Give it again: --env" in command_here("resume", "all").stderr
    result = playout.resume("all", env=Match, quiet=True)
    assert [(run.steps, run.best_return) for run in result.runs] == [(20_000, 1)] * 2


def test_an_extension_that_is_stopped_still_holds_for_the_waiting_seeds():
    playout.train("CartPole-v1", seeds=2, workers=1, steps=400, out="all", **SMALL)
    process = start("resume", "all", "--steps", 12_000, "--workers", 1)
    wait_for_step("all/seed-0", 500, process)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=120)
    assert metrics("all/seed-1")[-1]["steps"] == 400
    assert [run.steps for run in playout.resume("all", workers=1, quiet=True).runs] == [12_000] * 2


def test_replays_that_do_not_fit_side_by_side_are_refused(tmp_path):
    rows = psutil.virtual_memory().total // 100  # Of 32 bytes.
    if rows >= 2**31:
        pytest.skip("no replay is too large for this machine")
    with pytest.raises(playout.PlayoutError, match=r"Give --workers [12] or fewer"):
        playout.train("CartPole-v1", seeds=3, workers=3, buffer=rows, **SMALL)
    assert list(tmp_path.iterdir()) == []


def test_a_seed_that_fails_is_named():
    with pytest.raises(playout.PlayoutError, match=r"Seed 0: .* its reward is NaN"):
        playout.train(lambda: Faulty(at=5), seeds=2, workers=1, **SMALL)


@pytest.mark.parametrize(
    "settings",
    [{"seeds": 0}, {"seeds": 1001}, {"workers": 2}, {"seeds": 2, "algo": "sac"}],
    ids=str,
)
def test_bad_requests_make_no_folder(settings, tmp_path):
    with pytest.raises(playout.PlayoutError):
        playout.train("CartPole-v1", **settings)
    assert list(tmp_path.iterdir()) == []


def test_epsilon_takes_legal_random_actions_at_its_rate():
    run = playout.train(Match, steps=2000, **SMALL)
    result = playout.evaluate(run, 600, env=Match, epsilon=0.6)
    assert result.mean_return == pytest.approx(0.4 + 0.6 / 3, abs=0.06)
    assert playout.evaluate(run, 5, 10, env=Match, epsilon=0.6).returns == result.returns[10:15]
    masked = playout.train(Forbidden, steps=8, **SMALL)
    assert set(playout.evaluate(masked, 60, env=Forbidden, epsilon=1).returns) == {0, 1, 100, 101}


def test_the_video_is_of_the_first_episode(tmp_path):
    frames = pytest.importorskip("imageio_ffmpeg")
    run = playout.train("CartPole-v1", steps=8, **SMALL)
    result = playout.evaluate(run, 3, video="cart.mp4", epsilon=0.5)
    assert result == playout.evaluate(run, 3, epsilon=0.5)
    _, *pictures = frames.read_frames(str(tmp_path / "cart.mp4"))
    assert len(pictures) == result.lengths[0] + 1
    assert np.ptp(np.frombuffer(pictures[0], np.uint8)) > 200 and pictures[0] != pictures[-1]


def test_an_environment_that_sets_up_its_drawing_when_it_is_made(tmp_path):
    class Drawn(Match):
        metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

        def __init__(self, render_mode=None):
            super().__init__()
            self.canvas = np.zeros((8, 8, 3), np.uint8) if render_mode else None

        def render(self):
            return self.canvas

    pytest.importorskip("PIL")
    playout.evaluate(playout.train(Drawn, steps=8, **SMALL), 1, env=Drawn, video="a.gif")
    assert (tmp_path / "a.gif").read_bytes().startswith(b"GIF")


def test_an_environment_that_cannot_draw_is_refused(tmp_path):
    run = playout.train(Match, steps=8, out="run", **SMALL)
    with pytest.raises(playout.PlayoutError, match="cannot be drawn"):
        playout.evaluate(run, env=Match, video="none.gif")
    assert not (tmp_path / "none.gif").exists()
