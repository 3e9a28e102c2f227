"""The circuit, error models, sinter and the peers."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from playout import PlayoutError
from playout.problems.toric import Decoder, baselines
from playout.problems.toric.circuit import circuit_text
from playout.problems.toric.config import CodeConfig
from playout.problems.toric.error_model import layout_of
from playout.problems.toric.lattice import join, lattice_of, sample_errors

stim = pytest.importorskip("stim")
sinter = pytest.importorskip("sinter")
EVEN = (1 / 3, 1 / 3, 1 / 3)


def circuit(d, p=0.1, bias=(1, 1, 1)):
    return stim.Circuit(circuit_text(CodeConfig(distance=d, bias=bias), p))


def predict(model, detections):
    from playout.problems.toric import SinterDecoder

    packed = np.packbits(detections, axis=1, bitorder="little")
    compiled = SinterDecoder().compile_decoder_for_dem(dem=model)
    flips = compiled.decode_shots_bit_packed(bit_packed_detection_event_data=packed)
    return np.unpackbits(flips, axis=1, count=model.num_observables, bitorder="little")


def model_text(d, place, detector=None, observables=None):
    """A model written without Stim's help, with any coordinates, order and observables."""
    lattice = lattice_of(d)
    detector = range(lattice.qubits) if detector is None else detector
    singles = lattice.single_errors()
    fired, flipped = lattice.syndromes(singles), lattice.observables(singles)
    lines = []
    for checks, bits in zip(
        fired, observables(fired, flipped) if observables else flipped, strict=True
    ):
        targets = [f"D{detector[c]}" for c in np.flatnonzero(checks)]
        lines.append(" ".join(["error(0.03)", *targets, *(f"L{i}" for i in np.flatnonzero(bits))]))
    for check, index in enumerate(np.ndindex(2, d, d)):
        lines.append(f"detector({', '.join(map(str, place(*index)))}) D{detector[check]}")
    return "\n".join(lines)


def checkerboard(kind, row, col):
    return 2 * col + kind, 2 * row + kind


@pytest.mark.parametrize("d", [3, 4])
def test_stim_sees_errors_as_the_lattice_does(d):
    lattice, text = lattice_of(d), circuit_text(CodeConfig(distance=d), 0)
    (noise,) = [line for line in text.splitlines() if line.startswith("DEPOLARIZE1")]
    for error in sample_errors(np.random.default_rng(0), 20, lattice.qubits, 0.3, EVEN):
        fixed = "\n".join(f"{' XYZ'[error[q]]}_ERROR(1) {q}" for q in np.flatnonzero(error))
        sampler = stim.Circuit(text.replace(noise, fixed)).compile_detector_sampler()
        fired, flipped = sampler.sample(1, separate_observables=True)
        np.testing.assert_array_equal(fired[0], lattice.syndromes(error))
        np.testing.assert_array_equal(flipped[0], lattice.observables(error))
    assert len(circuit(d).shortest_graphlike_error()) == d


def test_plain_and_decomposed_models_agree_with_the_decoder():
    detections = circuit(5).compile_detector_sampler(seed=0).sample(200)
    expected = lattice_of(5).observables(join(*Decoder.pretrained(5).correct(detections)))
    for decompose in (False, True):
        model = circuit(5).detector_error_model(decompose_errors=decompose)
        assert ("^" in str(model)) == decompose
        np.testing.assert_array_equal(predict(model, detections), expected)
    assert predict(model, detections[:0]).shape == (0, 4)


def test_reordered_detectors_mechanisms_and_observables_agree():
    rng, lattice = np.random.default_rng(0), lattice_of(5)
    syndromes = lattice.syndromes(sample_errors(rng, 200, 50, 0.1, EVEN))
    flips = lattice.observables(join(*Decoder.pretrained(5).correct(syndromes)))

    def others(fired, flipped):  # A product of logical operators, and one moved by a stabilizer.
        return np.stack([flipped[:, 3] ^ flipped[:, 0], flipped[:, 1] ^ fired[:, 30]], axis=1)

    order = rng.permutation(50)
    lines = rng.permutation(model_text(5, checkerboard, order, others).splitlines())
    found = predict(stim.DetectorErrorModel("\n".join(lines)), syndromes[:, np.argsort(order)])
    np.testing.assert_array_equal(found, others(syndromes, flips))


@pytest.mark.parametrize(
    "place",
    [
        lambda kind, row, col: (row + kind / 2, col + kind / 2, 7),
        lambda kind, row, col: ((2 * col + kind + 1) % 10, -2 * row - kind),
        lambda kind, row, col: (row, col, kind),
        lambda kind, row, col: (1 - kind, col, (row + kind) % 5),
    ],
)
def test_other_coordinates_decode_as_well(place):
    model = stim.DetectorErrorModel(model_text(5, place))
    detections, truth, _ = model.compile_sampler(seed=0).sample(500)
    assert (predict(model, detections) == truth).all(axis=1).mean() > 0.9


@pytest.mark.parametrize(
    ("p", "bias", "least"), [(0.05, (0, 1, 0), 0.97), (0.05, (1, 1, 10), 0.93), (0, (1, 1, 1), 1)]
)
def test_other_noise(p, bias, least):
    code = circuit(5, p, bias)
    detections, truth = code.compile_detector_sampler(seed=0).sample(500, separate_observables=True)
    model = code.detector_error_model(approximate_disjoint_errors=True)
    assert (predict(model, detections) == truth).all(axis=1).mean() >= least


def surface_code():
    noisy = {"distance": 3, "rounds": 3, "after_clifford_depolarization": 0.01}
    return str(
        stim.Circuit.generated("surface_code:rotated_memory_z", **noisy).detector_error_model()
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (surface_code, "24 detectors.*`playout qec`"),
        (lambda: "", "0 detectors"),
        (lambda: "error(0.1) D0 D17", "coordinates"),
        (lambda: model_text(3, lambda kind, row, col: (row, col)), "coordinates"),
        (lambda: model_text(3, checkerboard) + "\nerror(0.01) D4", "fires D4, which no error"),
        (lambda: model_text(3, checkerboard) + "\nerror(0.01) L0", "fires no detector"),
        (lambda: model_text(3, checkerboard) + "\nerror(0.01) D0 D1 L1", "L. is not a logical"),
        (lambda: "repeat 1000000000 {\nerror(0.1) D0 D17\n}", "over the limit"),
    ],
)
def test_foreign_models_are_refused(make, message):
    with pytest.raises(PlayoutError, match=message):
        layout_of(stim.DetectorErrorModel(make()))


def test_odd_parity_and_untrained_distances_are_refused():
    with pytest.raises(PlayoutError, match=r"Shot 0 .* odd parity"):
        predict(circuit(3).detector_error_model(), np.eye(1, 18, dtype=bool))
    with pytest.raises(PlayoutError, match="toric train --distance 4"):
        predict(circuit(4).detector_error_model(), np.zeros((1, 32), bool))


def test_the_example_collects_with_two_workers():
    example = runpy.run_path(str(Path(__file__).parents[3] / "examples/toric_sinter.py"))
    stats = {row.decoder: row for row in example["compare"](distances=[5], shots=4000)}
    assert stats["playout"].shots == stats["pymatching"].shots == 4000
    assert 0.05 < stats["playout"].errors / 4000 < 0.105 < stats["pymatching"].errors / 4000


@pytest.mark.parametrize("correlated", [False, True])
def test_the_matching_peer_is_as_strong_as_on_stims_own_model(correlated):
    pymatching = pytest.importorskip("pymatching")
    model = circuit(5).detector_error_model(decompose_errors=True)
    sampler = circuit(5).compile_detector_sampler(seed=0)
    detections, truth = sampler.sample(20_000, separate_observables=True)
    stock = pymatching.Matching.from_detector_error_model(model, enable_correlations=correlated)
    theirs = stock.decode_batch(detections, enable_correlations=correlated)
    ours = baselines.matching(lattice_of(5), 0.1, EVEN, correlated)(detections)
    rates = [(flips == truth).all(axis=1).mean() for flips in (ours, theirs)]
    assert rates[0] == pytest.approx(rates[1], abs=0.005)
