"""Shot files, judged by Stim's own reader and writer."""

import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playout import PlayoutError
from playout.decoding.shots import FORMATS, ShotReader, encode
from playout.problems.toric.lattice import lattice_of, sample_errors
from playout.problems.toric.syndromes import SyndromeReader

ONE, TWO = "110000000000000000", "000000000101000000"


def read(data, format, detectors=18, appended=False):
    reader = SyndromeReader(io.BufferedReader(io.BytesIO(data)), format, detectors, 4, appended)
    return [row for block in reader for row in np.hstack(block).tolist()]


@settings(max_examples=30)
@given(st.integers(3, 6), st.integers(0, 9), st.sampled_from(FORMATS), st.booleans())
def test_stim_and_playout_read_each_other(d, count, format, appended):
    stim = pytest.importorskip("stim")
    detectors, observables = 2 * d * d, 4 * appended
    bits = np.random.default_rng(count).random((count, detectors + observables)) < 0.3
    sizes = {"num_detectors": detectors, "num_observables": observables}
    stim.write_shot_data_file(data=bits, path="shots", format=format, **sizes)
    rows = read(Path("shots").read_bytes(), format, detectors, appended)
    assert [row[: bits.shape[1]] for row in rows] == bits.tolist()
    Path("ours").write_bytes(encode(bits.astype(np.uint8), format, "M"))
    theirs = stim.read_shot_data_file(path="ours", format=format, num_measurements=bits.shape[1])
    np.testing.assert_array_equal(theirs, bits)


@pytest.mark.parametrize("text", [f"{ONE}\n{TWO}\n", "shot D0 D1\nshot D9 D11\n"])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", " \t\n\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    ],
)
def test_text_reads_the_same_however_it_was_saved(text, saved):
    rows = read(saved(text), None)
    assert ["".join(map(str, row[:18])) for row in rows] == [ONE, TWO]


@pytest.mark.parametrize(("true", "given"), [(3, 5), (5, 9)])
def test_dets_of_a_smaller_distance_are_not_taken_for_pure_z_noise(true, given):
    def dets(d, shares):
        errors = sample_errors(np.random.default_rng(0), 20, 2 * d * d, 0.1, shares)
        return encode(lattice_of(d).syndromes(errors), "dets", "D")

    assert len(read(dets(given, (0, 0, 1)), "dets", 2 * given**2)) == 20
    with pytest.raises(PlayoutError, match=f"those of distance {true}"):
        read(dets(true, (1 / 3, 1 / 3, 1 / 3)), "dets", 2 * given**2)


@given(
    st.sampled_from([("01", f"{ONE}\n{TWO}\n"), ("dets", "shot D0 D1 L2\nshot D9 D11\n")]),
    st.integers(0, 40),
    st.integers(0, 3),
    st.sampled_from(["", "0", "1", "7", "D", "L", " D3", "shot", " ", "\n", "-", "\0", "٣"]),
)
def test_a_damaged_file_is_refused_or_read_as_stim_reads_it(sample, at, dropped, added):
    stim = pytest.importorskip("stim")
    format, text = sample
    text = text[:at] + added + text[at + dropped :]
    try:
        rows = read(text.encode(), format)
    except PlayoutError as error:
        assert "line" in str(error)
        return
    tidy = [" ".join(line.split()) for line in text.split("\n") if line.strip()]
    Path("shots").write_text("".join(f"{line}\n" for line in tidy))
    sizes = {"num_detectors": 18, "num_observables": len(rows[0]) - 18}
    assert stim.read_shot_data_file(path="shots", format=format, **sizes).tolist() == rows


def test_long_files_come_in_blocks_and_keep_their_count():
    data = f"{ONE}\n".encode() * 60_000
    sizes = [len(bits) for bits, _ in ShotReader(io.BufferedReader(io.BytesIO(data)), "01", 18, 4)]
    assert len(sizes) > 1 and sum(sizes) == 60_000
    with pytest.raises(PlayoutError, match=r"Shot 60000 .* line 60002"):
        read(data + b"\n11", "01")


@pytest.mark.parametrize(
    ("format", "data", "message"),
    [
        ("01", f"{ONE}\n{TWO[:7]}", "Shot 1 .* 7 bits, not 18. The file is cut off"),
        ("01", f"{ONE}0000\n{TWO}", "Shot 1 .* 18 bits, not 22"),
        ("01", "0" * 50, "would fit distance 5"),
        ("01", f"{ONE}\n{TWO[:-1]}2\n", "Shot 1 .* '2' at position 17"),
        ("01", "0" * 200_000, "over the limit"),
        ("b8", "\0\0\0\0", "Shot 1 .* cut off: it has 1 of 3 bytes"),
        ("b8", "\0\0\0\0\0\4", "Shot 1 .* beyond its 18.*--appended-observables"),
        ("dets", "shot\nshot D0 D1", "Shot 1 .* cut off"),
        ("dets", "shot D18\n", "Shot 0 .* 'D18'"),
        ("dets", "shot M0\n", "'M0'"),
        ("dets", "shot D1 D1\n", "D1 twice"),
        ("dets", f"{ONE}\n", "starts with `shot`"),
        (None, "\3\0\0", "--in-format"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_files_are_refused(format, data, message):
    with pytest.raises(PlayoutError, match=message):
        read(data.encode(), format)
