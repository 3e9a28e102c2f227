"""Reading error models and circuits, and their limits."""

import time
from pathlib import Path

import pytest

from playout import PlayoutError
from playout.decoding.models import errors_of, model_of, read_model
from playout.problems.toric.error_model import read_layout

stim = pytest.importorskip("stim")


def read(text, encoding="utf-8"):
    Path("model").write_bytes(text.encode(encoding))
    return read_model("model")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_blocks_shifts_tags_and_comments(encoding):
    text = (
        "# repeat 99999999999 {\r\nrepeat[a{b] 2 {\r\n  error[#1 (D9) {](0.25) D0 D1 ^ D1 D2 L1\r\n"
        "  shift_detectors(0, 1) 3\r\n}\r\nerror(0) L0 L0"
    )
    expected = [(0.25, (0, 2), (1,)), (0.25, (3, 5), (1,)), (0, (), ())]
    assert list(errors_of(read(text, encoding))) == expected


def test_a_circuit_is_decomposed_where_stim_can():
    noisy = {"rounds": 5, "distance": 5, "after_clifford_depolarization": 0.01}
    for task, decomposed in (
        ("surface_code:rotated_memory_x", True),
        ("color_code:memory_xyz", False),
    ):
        assert ("^" in str(read(str(stim.Circuit.generated(task, **noisy))))) == decomposed


@pytest.mark.parametrize("reader", [read_model, read_layout])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("repeat 1000000000 {\nerror(0.1) D0 D17\n}", "unrolled"),
        ("repeat 1000000000 {\n}\ndetector D17", "unrolled"),
        ("repeat 1000000000{\ndetector(1, 2) D17\n}", "unrolled"),
        ("REPEAT[tag] 1000000000 # {\n{\nX_ERROR(0.1) 0\n}", "unrolled"),
        ("repeat 65536 {\n" * 4 + "error(0.1) D17\n" + "}\n" * 4, "unrolled"),  # 2⁶⁴ wraps to 0.
        ("repeat 1 {\n" * 50_000 + "error(0.1) D0\n" + "}\n" * 50_000, "nested"),
        ("REPEAT 1 { " * 50_000, "nested"),
        ("repeat 1 { # }\n" * 50_000, "nested"),
        ("repeat[}] 1 {\n" * 50_000, "nested"),
        ("error(0.1) D99999999999", "100,000,000,000 detectors"),
        ("error(0.1) D17 L999999999", "1,000,000,000 observables"),
        ("repeat 3000000 {\nerror(0.1) D17\n}", "3,000,000 mechanisms"),
        ("error(1.5) D0", "no detector error model"),
        ("error(0.1) D0\0", "not text"),
        ("H 0\nM 0\n" + "DETECTOR rec[-1]\n" * 18, "non-deterministic"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_and_huge_models_are_refused(reader, text, message):
    Path("model").write_text(text)
    with pytest.raises(PlayoutError, match=message):
        reader("model")


def test_objects_have_the_same_limits():
    with pytest.raises(PlayoutError, match="unrolled"):
        model_of(stim.Circuit("X_ERROR(0.1) 0") * 10**12)
    with pytest.raises(PlayoutError, match="not str"):
        model_of("error(0.1) D0")


def test_a_detector_named_very_many_times_takes_linear_time():
    began = time.process_time()
    assert list(errors_of(read("error(0.5)" + " D3" * 300_001 + " D1 D1"))) == [(0.5, (3,), ())]
    assert time.process_time() - began < 30  # Quadratic time would be many minutes.


def test_a_model_is_counted_a_piece_at_a_time_before_stim_parses_it(monkeypatch):
    monkeypatch.setattr("playout.decoding.models._PIECE", 7)
    monkeypatch.setattr("playout.decoding.models.MAX_MECHANISMS", 6)
    blocks = "# error error\rrepeat 2 {\r repeat 3 {\r  error[a](0.1) D0\r }\r}\r"
    assert read(blocks).num_errors == 6
    with pytest.raises(PlayoutError, match="has 7 mechanisms"):
        read(f"{blocks}error(0.1) what Stim would refuse")


def test_too_many_blocks_are_refused_before_each_is_counted(monkeypatch):
    monkeypatch.setattr("playout.decoding.models.MAX_BLOCKS", 3)
    block = "repeat 2 { # {}\nerror(0.1) D0\n}\n"
    assert read(3 * block).num_errors == 6
    for text in (4 * block, "}" * 7):
        with pytest.raises(PlayoutError, match="over 3 `repeat` blocks"):
            read(text)
