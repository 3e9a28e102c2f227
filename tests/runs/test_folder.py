import gc
import json
import weakref
from pathlib import Path

import numpy as np
import pytest

from playout import PlayoutError
from playout.runs.config import RunConfig
from playout.runs.files import read_tree, write_tree
from playout.runs.folder import RunFolder


def create(out="run", name="x"):
    return RunFolder.create(out, name, "test", RunConfig(), {})


def test_trees_keep_strided_empty_and_scalar_arrays():
    grid = np.arange(12.0).reshape(3, 4)
    tree = {
        "arrays": [grid.T, grid[::2, 1:], np.zeros((0, 3)), np.array(True), np.int32(4)],
        "plain": {"none": None, "big": 2**127, "float": 0.1, "text": "é"},
    }
    write_tree(Path("t"), tree, "me")
    found = read_tree(Path("t"), "me")
    assert found["plain"] == tree["plain"]
    for ours, theirs in zip(found["arrays"], tree["arrays"], strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_parts_are_written_once_and_removed_when_unused():
    made = []

    def part(name):
        return lambda: made.append(name) or {"name": name}

    with create() as run:
        run.save_checkpoint({}, {name: part(name) for name in ("a-1", "b-1")})
        Path("run/checkpoints/notes.txt").write_text("mine")
        run.save_checkpoint({"n": 2}, {name: part(name) for name in ("a-1", "b-2")})
    assert sorted(made) == ["a-1", "b-1", "b-2"]
    files = {path.stem for path in Path("run/checkpoints").iterdir()}
    assert files == {"latest", "a-1", "b-2", "notes"}
    assert RunFolder("run").load_checkpoint() == {"n": 2}


def test_a_run_has_one_writer():
    with create(), pytest.raises(PlayoutError, match="Another process"), RunFolder("run").writing():
        pass


def test_a_place_in_use_is_left_alone():
    Path("full").mkdir()
    Path("full/thesis.tex").write_text("years of work")
    for out in ("full", "full/thesis.tex", "full/thesis.tex/below"):
        with pytest.raises(PlayoutError, match="--out"), create(out):
            pass
    assert [path.name for path in Path("full").iterdir()] == ["thesis.tex"]


def test_default_folders_are_unique_and_names_never_become_paths():
    paths = set()
    for _ in range(3):
        with create(None, "../../ALE/Pong v5") as run:
            paths.add(run.path)
    assert len(paths) == 3 and {path.parent for path in paths} == {Path("runs")}


def test_a_newer_format_asks_for_an_upgrade():
    Path("run").mkdir()
    Path("run/run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(PlayoutError, match=r"format 99.*Upgrade"):
        RunFolder("run")


def test_metrics_are_strict_json():
    with create() as run:
        run.log({"loss": float("nan")})
    assert Path("run/metrics.jsonl").read_text() == '{"loss": null}\n'


def test_a_saved_array_is_freed_without_the_collector(tmp_path):
    array = np.zeros(10)
    alive = weakref.ref(array)
    gc.disable()
    try:
        write_tree(tmp_path / "tree", {"a": [array]}, "run")
        del array
        assert alive() is None
    finally:
        gc.enable()
