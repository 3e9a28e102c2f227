"""Fits, judged by the model that made the shots."""

from pathlib import Path

import numpy as np
import pytest

import playout
from playout.problems import qec

stim = pytest.importorskip("stim")
pymatching = pytest.importorskip("pymatching")
pytest.importorskip("matplotlib")


def probabilities(model):
    return np.array([error.args_copy()[0] for error in model.flattened() if error.type == "error"])


def fitted(template, given, true, shots, **options):
    model, device = (stim.DetectorErrorModel(template.format(*p)) for p in (given, true))
    sampler = device.compile_sampler(seed=0)
    sampler.sample_write(shots, det_out_file="s.b8", det_out_format="b8", obs_out_file="o.01")
    result = qec.train("s.b8", model, quiet=True, **options)
    return result, probabilities(stim.DetectorErrorModel.from_file(result.model))


def test_totals_worked_by_hand():
    """Independent detectors have no rate in common, and equal ones have all of it."""
    from playout.problems.qec.mechanisms import Lists
    from playout.problems.qec.moments import Parities

    a, b = np.repeat([0, 1], [900, 100]), np.tile([0, 0, 0, 0, 1], 200)
    parities = Parities(Lists.of([(0,), (1,), (0, 1), (0, 2)]))
    parities.add(np.stack([a, b, a], axis=1))
    rate, variance = parities.totals()
    assert rate == pytest.approx([-np.log(0.8), -np.log(0.6), 0, -np.log(0.8)])
    assert variance[0] == pytest.approx(4 * 0.1 * 0.9 / 1000 / 0.8**2)


def test_every_kind_of_mechanism():
    template = """
        error[a (tag)]({}) D0 L0
        error({}) D0 D1
        error({}) D0 D1 ^ D2 D3
        error({}) D2 D3 D4 D4
        error({}) D1 D2 D3
        error({}) D3
        error({}) D1
        error({}) D1 L0
        error(0) D2
        error(1) D0 D2
        error(0.01) L0
        error(0.001) D0 D1 D2 D3 D5 D6 D7 D8 D9
    """
    true = [0.03, 0.005, 0.02, 0.1, 0.04, 0.97, 0.02, 0.04]
    result, found = fitted(template, [0.01] * 5 + [0.9, 0.01, 0.02], true, 300_000)
    assert found[:8] == pytest.approx(true, rel=0.05, abs=0.001)
    assert found[8:].tolist() == [0, 1, 0.01, 0.001]
    assert (result.unfitted, result.held_out, result.failures_after) == (1, 0, None)
    assert "[a (tag)]" in (text := Path(result.model).read_text()) and "D0 D1 ^ D2 D3" in text


def test_rounds_share_a_rate_only_where_the_shots_agree():
    template = "".join(
        f"error({{}}) D{2 * t + x}\ndetector({x}, {t}) D{2 * t + x}\n"
        for t in range(30)
        for x in range(2)
    )
    drifting = np.geomspace(0.004, 0.1, 30)
    true = np.stack([np.full(30, 0.02), drifting], axis=1).ravel()
    _, found = fitted(template, [0.01] * 60, true, 5000)
    assert found[::2] == pytest.approx(0.02, rel=0.07)  # One round alone has an error of 10%.
    assert np.log(found[1::2] / drifting).std() < 0.2


def test_a_right_model_is_kept_and_one_broken_gate_is_found():
    template = "".join(f"error({{}}) D{i} D{i + 1}\n" for i in range(200))
    given = np.geomspace(0.0005, 0.005, 200)
    _, found = fitted(template, given, [0.2, *given[1:]], 3000)
    assert found[0] == pytest.approx(0.2, rel=0.15)
    assert np.log(found / given)[1:].std() < 0.15  # The counts alone would be off by 0.5.


def test_the_check_counts_failures_on_shots_that_are_held_out():
    """D0 alone is likelier with a flip in the model, and without one on the device."""
    template = "error({}) D0 L0\nerror({}) D0 D1\nerror({}) D1"
    result, _ = fitted(template, [0.1] * 3, [0.01, 0.3, 0.3], 40_000, observables="o.01")
    assert result.held_out == pytest.approx(4000, rel=0.1) and result.shots == 40_000
    assert result.failures_before / result.held_out == pytest.approx(0.093, abs=0.02)
    assert result.failures_after / result.held_out == pytest.approx(0.01, abs=0.006)
    assert playout.evaluate(result).returns.count(0) == result.failures_after
    assert not qec.Decoder.load(result).decode_batch([[1, 0]]).any()
    assert not pymatching.Matching.from_detector_error_model_file(result.model).decode([1, 0]).any()
    assert Path(result.picture).read_bytes().startswith(b"\x89PNG")
    with pytest.raises(playout.PlayoutError, match="shots out"):
        playout.evaluate(result, 40_000)
