"""Event files, judged by TensorBoard's own reader."""

import shutil
import sys
from pathlib import Path

import pytest
from helpers import ROOT, metrics

import playout
from playout import PlayoutError
from playout.learning.algorithms.dqn import DQNTrainConfig
from playout.planning.config import PlanConfig
from playout.problems.toric.config import ToricConfig
from playout.runs.config import RunConfig
from playout.runs.folder import RunFolder
from playout.solving.config import SolveConfig

pytest.importorskip("tensorboardX")
accumulator = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")


def create(out="run"):
    return RunFolder.create(out, "x", "test", RunConfig(tensorboard=True), {})


def reader(run="run"):
    return accumulator.EventAccumulator(str(Path(run, "tensorboard").absolute()))


def scalars(events):
    events.Reload()
    return {
        tag: [(event.step, event.value) for event in events.Scalars(tag)]
        for tag in events.Tags()["scalars"]
    }


def test_each_row_can_be_read_as_soon_as_it_is_logged():
    with create("s3:run") as run:
        run.log({"event": "training", "steps": 5, "seconds": 1.0, "loss": 0.5, "q": float("nan")})
        assert scalars(reader("s3:run")) == {"training/loss": [(5, 0.5)]}
        run.log({"event": "training", "steps": 9, "seconds": 4.0, "loss": 2, "note": "text"})
        run.log({"event": "search", "episode": 1, "samples": 70, "steps": 3, "score": -1.5})
        run.log({"record": 0, "steps": 2, "energy": -3})
    events = reader("s3:run")
    assert scalars(events) == {
        "training/loss": [(5, 0.5), (9, 2)],
        "search/score/episode_2": [(70, -1.5)],
        "energy": [(2, -3)],
    }
    first, second = events.Scalars("training/loss")
    assert second.wall_time - first.wall_time == pytest.approx(3, abs=1e-3)


def test_a_resume_drops_the_rewound_rows_even_for_a_reader_that_is_open():
    with create() as run:
        run.log({"steps": 1, "loss": 1.0})
        run.save_checkpoint({})
        run.log({"steps": 2, "loss": 99.0})
        run.log({"steps": 3, "loss": 99.0})
    watching = reader()
    assert len(scalars(watching)["loss"]) == 3
    with RunFolder("run").writing() as run:
        run.load_checkpoint()
        run.rewind_metrics()
        run.log({"steps": 2, "loss": 2.0})
    assert scalars(reader()) == scalars(watching) == {"loss": [(1, 1.0), (2, 2.0)]}


def test_a_plan_logs_against_its_samples():
    playout.plan("CartPole-v1", samples=300, tensorboard=True, out="run", quiet=True)
    expected = [(row["samples"], row["score"]) for row in metrics("run")]
    assert expected and scalars(reader())["search/score"] == expected


def test_a_stored_run_gets_its_whole_history_once_the_setting_is_added():
    shutil.copytree(ROOT / "tests/data/format-1-cfr", "run")
    assert not RunFolder("run").config(SolveConfig).tensorboard
    with Path("run/config.toml").open("a") as file:
        file.write("tensorboard = true\n")
    playout.resume("run", iterations=5, quiet=True)
    steps, values = zip(*scalars(reader())["evaluation/exploitability"], strict=True)
    assert steps == (0, 1, 2, 3, 4, 5)
    assert values == pytest.approx([row["exploitability"] for row in metrics("run", "evaluation")])


def test_a_missing_extra_is_refused_before_anything_is_written(monkeypatch):
    with create("old") as run:
        run.log({"steps": 1, "loss": 1.0})
    monkeypatch.setitem(sys.modules, "tensorboardX", None)
    for opening in (create("new"), create(None), RunFolder("old").writing()):
        with pytest.raises(PlayoutError, match=r'pip install "\.\[tensorboard\]"'), opening:
            pass
    assert [path.name for path in Path().iterdir()] == ["old"]
    assert RunFolder("old").config(RunConfig).tensorboard  # Reading needs no extra.


def test_it_is_off_unless_asked_for_in_every_command():
    for config in (DQNTrainConfig, PlanConfig, SolveConfig, ToricConfig):
        assert {field.name: field.default for field in config.fields()}["tensorboard"] is False
    with RunFolder.create("run", "x", "test", RunConfig(), {}) as run:
        run.log({"steps": 1, "loss": 1.0})
    assert not Path("run/tensorboard").exists()
