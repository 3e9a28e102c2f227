"""The qec commands as a user meets them."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from playout.cli.main import main
from playout.problems import qec as library

stim = pytest.importorskip("stim")
for package in ("pymatching", "ldpc", "matplotlib"):
    pytest.importorskip(package)


def qec(capsys, line):
    assert main(["qec", *line.split(), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def written(name="c.stim", task="surface_code:rotated_memory_z", p=0.01, **size):
    size = {"distance": 3, "rounds": 3} | size
    circuit = stim.Circuit.generated(task, after_clifford_depolarization=p, **size)
    circuit.to_file(name)
    return circuit


def record(circuit, name, shots=600, appended=True):
    circuit.compile_detector_sampler(seed=0).sample_write(
        shots, filepath=name, format=name.partition(".")[2], append_observables=appended
    )


@pytest.mark.parametrize("format", ["01", "b8", "dets"])
def test_from_shots_to_flips(capsys, format):
    circuit, name = written(), f"shots.{format}"
    record(circuit, name)
    sizes = {"num_detectors": 24, "num_observables": 1, "separate_observables": True}
    detections, truth = stim.read_shot_data_file(path=name, format=format, **sizes)
    expected = library.Decoder(circuit).decode(detections)
    flags = f"--dem c.stim --out flips.{format} --confidence sure.txt"
    result = qec(capsys, f"decode {name} {flags} {'--appended-observables' * (format == 'b8')}")
    flips = stim.read_shot_data_file(path=f"flips.{format}", format=format, num_observables=1)
    np.testing.assert_array_equal(flips, expected.flips)
    np.testing.assert_allclose(np.loadtxt("sure.txt"), expected.confidence)
    assert result["shots"] == 600 and 0 < result["failures"] == (flips != truth).sum() < 40

    stim.write_shot_data_file(data=detections, path=name, format=format, num_detectors=24)
    stim.write_shot_data_file(data=truth, path=f"true.{format}", format=format, num_observables=1)
    assert qec(capsys, f"decode {name} {flags}")["failures"] is None
    apart = qec(capsys, f"decode {name} {flags} --observables true.{format}")
    assert apart["failures"] == result["failures"]


def test_a_confidence_from_one_member_comes_with_a_warning(capsys, recwarn):
    record(written(), "s.01", 20)
    for flags, warned in [
        ("--ensemble 1 --confidence c", True),
        ("--ensemble 2 --confidence c", False),
        ("--ensemble 1", False),
    ]:
        recwarn.clear()
        qec(capsys, f"decode s.01 --dem c.stim --out o.01 {flags}")
        assert any("it says little" in str(each.message) for each in recwarn) == warned


def test_train_and_decode_with_the_run(capsys):
    written(), written("other.stim", rounds=4)
    record(written("device.stim", p=0.02), "shots.01", 4000)
    result = qec(capsys, "train shots.01 --dem c.stim --out run --holdout 0.05")
    assert result["shots"] == 4000 and result["factor"] == pytest.approx(2, rel=0.15)
    assert 0 < result["failures_after"] < result["held_out"] / 4
    for index, flags in enumerate(["--dem c.stim --run run", "--run run", "--dem run/model.dem"]):
        qec(capsys, f"decode shots.01 {flags} --ensemble 2 --out {index}.01 --confidence {index}")
    assert Path("0").read_text() == Path("1").read_text() == Path("2").read_text()
    assert main(["qec", "decode", "shots.01", "--dem", "other.stim", "--run", "run"]) == 2
    assert "another model" in capsys.readouterr().err
    assert main(["resume", "run"]) == 0
    assert f"{result['failures_after']} with the fitted one" in capsys.readouterr().out


def test_bench_gives_a_table_a_csv_and_a_plot(capsys):
    written(), written("$colour$.stim", "color_code:memory_xyz", 0.002, distance=5)
    flags = "bench c.stim $colour$.stim --shots 400 --decoders playout,correlated,bposd"
    assert main(["qec", *flags.split(), "--csv", "b.csv", "--plot", "b.png"]) == 0
    table = capsys.readouterr().out
    rows = list(csv.DictReader(Path("b.csv").read_text().splitlines()))
    assert [row["decoder"] for row in rows] == [
        "playout",
        "correlated",
        "bposd",
        "playout",
        "bposd",
    ]
    assert "correlated is left out for $colour$.stim" in table
    for row in rows:
        assert float(row["low"]) <= int(row["failures"]) / 400 < float(row["high"]) < 0.1
    assert Path("b.png").read_bytes().startswith(b"\x89PNG")
    (alone,) = qec(capsys, "bench c.stim --shots 400 --decoders correlated")["results"]
    assert alone["failures"] == int(rows[1]["failures"])  # The same shots.
    (hurried,) = qec(capsys, "bench c.stim --seconds 0 --decoders correlated")["results"]
    assert hurried["shots"] < 100


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Name a qec command"),
        ("decode s.01", "--dem"),
        ("decode s.01 --dem long.stim --out o.01", "25 bits, not 48"),
        ("decode s.dets --dem long.stim --out o.01", "smaller model"),
        ("decode s.b8 --dem c.stim --out o.01", "Give --appended-observables"),
        ("decode cut.b8 --dem c.stim --appended-observables --confidence o", "Shot 599 (c"),
        ("decode s.01 --dem c.stim --observables two.01 --out o.01", "observables for 2"),
        ("decode s.01 --dem c.stim --observables s.01", "In the observables of s.01"),
        ("decode two.01 --dem never.dem --out o.01", "Shot 1 (counting from 0) fires"),
        ("decode s.01 --dem c.stim --out c.stim", "would overwrite --dem"),
        ("decode s.01 --dem c.stim --out o --confidence ./o", "would overwrite --out"),
        ("decode s.01 --dem c.stim --ensemble 0", "at least 1"),
        ("decode s.01 --dem s.b8", "no detector error model"),
        ("decode s.01 --dem empty.dem", "no detectors"),
        ("train two.01 --dem one.dem", "at least 100 shots"),
        ("train two.01 --dem never.dem", "nothing to fit"),
        ("train cut.b8 --dem c.stim --appended-observables", "cut off"),
        ("train s.01", "--dem"),
        ("bench never.dem", "needs noise"),
        ("bench c.stim --decoders tesserac", "Did you mean tesseract?"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(capsys, line, message):
    written("long.stim", rounds=6)
    for name in ("s.01", "s.b8", "s.dets"):
        record(written(), name)
    Path("cut.b8").write_bytes(Path("s.b8").read_bytes()[:-1])
    files = {"two.01": "0\n1\n", "never.dem": "detector D0", "one.dem": "error(.1) D0"}
    for name, text in (files | {"empty.dem": ""}).items():
        Path(name).write_text(text)
    before = sorted(Path().iterdir())
    assert main(["qec", *line.split()]) == 2
    printed = capsys.readouterr()
    assert message in printed.err and printed.err.count("\n") == 1 and not printed.out
    assert sorted(Path().iterdir()) == before
