"""The toric commands as a user meets them."""

import csv
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import start

from playout.cli.main import main
from playout.decoding.comparison import wilson_interval
from playout.problems.toric import Decoder

ZERO = "0" * 18
Y_ON_QUBIT_0 = "100100000101000000"


def toric(capsys, line):
    assert main(["toric", *line.split(), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("format", ["01", "b8", "dets"])
def test_from_circuit_to_flips(capsys, format):
    stim = pytest.importorskip("stim")
    toric(capsys, "circuit --distance 5 --p 0.1 --out c.stim")
    circuit, name = stim.Circuit.from_file("c.stim"), f"shots.{format}"
    sampler = circuit.compile_detector_sampler(seed=0)
    sampler.sample_write(500, filepath=name, format=format, append_observables=True)
    sizes = {"num_detectors": 50, "num_observables": 4, "separate_observables": True}
    detections, truth = stim.read_shot_data_file(path=name, format=format, **sizes)

    flags = f"decode {name} {'--appended-observables' * (format == 'b8')}"
    result = toric(capsys, f"{flags} --dem c.stim --write observables --out flips.{format}")
    flips = stim.read_shot_data_file(path=f"flips.{format}", format=format, num_observables=4)
    assert result["shots"] == 500
    assert 10 < result["failures"] == (flips != truth).any(axis=1).sum() < 60

    result = toric(capsys, f"{flags} --distance 5 --out fixes.{format}")
    fixes = stim.read_shot_data_file(path=f"fixes.{format}", format=format, num_measurements=100)
    x, z, fallback = Decoder.pretrained(5).decode(detections)
    np.testing.assert_array_equal(fixes, np.hstack([x, z]))
    assert result["fallbacks"] == fallback.sum() > 0


def test_a_pipe_carries_nothing_but_shots():
    flags = ["toric", "decode", "-", "--distance", "3", "--out-format", "b8"]
    process = start(*flags, stdin=subprocess.PIPE, text=False)
    out, err = process.communicate(f"{ZERO}\r\n{Y_ON_QUBIT_0}\r\n".encode(), timeout=300)
    assert out == bytes([0, 0, 0, 0, 0, 1, 0, 4, 0, 0])  # Bits 0 and 18 of the second shot.
    assert b"Decoded 2 shots" in err


@pytest.mark.parametrize("name", ["empty.01", "empty.b8", "empty.dets", "empty"])
def test_zero_shots_give_an_empty_file(capsys, name):
    Path(name).touch()
    assert toric(capsys, f"decode {name} --distance 3 --out out.01")["shots"] == 0
    assert Path("out.01").read_bytes() == b""


@pytest.mark.parametrize("out", ["old.01", "new.01", "-"])
def test_a_bad_shot_late_in_the_file_leaves_no_output(capsys, out):
    Path("in.01").write_text(f"{ZERO}\n" * 70_000 + f"1{ZERO[1:]}\n")
    Path("old.01").write_text("precious")
    assert main(["toric", "decode", "in.01", "--distance", "3", "--out", out]) == 2
    printed = capsys.readouterr()
    assert "Shot 70000 (counting from 0) has odd parity" in printed.err and not printed.out
    assert sorted(path.name for path in Path().iterdir()) == ["in.01", "old.01"]
    assert Path("old.01").read_text() == "precious"


def test_bench_gives_a_table_a_csv_and_a_plot(capsys):
    for package in ("pymatching", "ldpc", "matplotlib"):
        pytest.importorskip(package)
    flags = "bench --distance 3 --p 0,0.1 --shots 3000"
    assert main(["toric", *flags.split(), "--csv", "b.csv", "--plot", "b.png"]) == 0
    table = capsys.readouterr().out
    rows = list(csv.DictReader(Path("b.csv").read_text().splitlines()))
    assert [row["success"] for row in rows[:4]] == ["1"] * 4
    known = {"playout": 0.85, "matching": 0.812, "correlated": 0.823, "bposd": 0.848}
    for row, (name, success) in zip(rows[4:], known.items(), strict=True):
        assert row["decoder"] == name and f"{float(row['success']):.5f}" in table
        assert float(row["success"]) == pytest.approx(success, abs=3 * float(row["stderr"]))
    assert float(rows[4]["success_without_fallback"]) < float(rows[4]["success"])
    assert Path("b.png").read_bytes().startswith(b"\x89PNG")
    (alone,) = toric(capsys, f"{flags} --p 0.1 --decoders matching")["results"]
    assert alone["success"] == pytest.approx(float(rows[5]["success"]))  # The same shots.


def test_error_bars_worked_by_hand():
    assert wilson_interval(1.0, 96) == pytest.approx((0.96, 1.0))
    assert wilson_interval(0.5, 96) == pytest.approx((0.4, 0.6))


def test_show_draws_a_panel_for_each_step(capsys):
    pytest.importorskip("matplotlib")
    result = toric(capsys, "show --distance 5 --p 0.15 --seed 3 --out d.svg")
    assert result["steps"] > 1
    assert Path("d.svg").read_text().count('<g id="axes_') >= result["steps"] + 2
    assert toric(capsys, "show --distance 3 --p 0") == {
        "out": "decoding.png",
        "steps": 0,
        "success": True,
    }


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Name a toric command"),
        ("decod", "Did you mean decode?"),
        ("decode in.01", "Give --distance"),
        ("decode in.01 --distance 5", "would fit distance 3"),
        ("decode in.01 --distance 3 --out in.01", "would overwrite"),
        ("decode in.01 --distance 3 --out no/such.01", "Cannot write"),
        ("decode in.01 --distance 3 --out .", "is a folder"),
        ("decode in.01 --distance 3 --json", "Give --out"),
        ("decode in.01 --dem in.01", "model"),
        ("decode none.01 --distance 3", "Cannot read"),
        ("circuit --p 1.5", "at most 0.75"),
        ("circuit --distance 1000", "at most 64"),
        ("bench --distance 3 --decoders bposb", "Did you mean bposd?"),
        ("bench --distance 3 --shots 0", "at least 1"),
        ("bench --distance 3 --p ten", "'ten'"),
        ("bench --distance 3 --decoders playout --bias 1 2", "three relative rates"),
        ("show --distance 3 --out picture.doc", "Draw"),
    ],
)
def test_bad_input_gets_one_message(capsys, line, message):
    Path("in.01").write_text(f"{ZERO}\n")
    assert main(["toric", *line.split()]) == 2
    error = capsys.readouterr().err
    assert message.lower() in error.lower() and error.count("\n") == 1
    assert [path.name for path in Path().iterdir()] == ["in.01"]
