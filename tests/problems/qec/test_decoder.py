"""The decoder, judged by exact maximum likelihood, by hand and by PyMatching."""

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playout import PlayoutError
from playout.problems import qec

stim = pytest.importorskip("stim")
pymatching = pytest.importorskip("pymatching")
NOISE = (
    "after_clifford_depolarization",
    "after_reset_flip_probability",
    "before_measure_flip_probability",
    "before_round_data_depolarization",
)
SURFACE, COLOUR = "surface_code:rotated_memory_z", "color_code:memory_xyz"
PADDING = {"osd": "", "matching": "\ndetector D40"}  # Only a larger model is matched.


def circuit(task, distance, rounds, p):
    return stim.Circuit.generated(task, distance=distance, rounds=rounds, **dict.fromkeys(NOISE, p))


def exact(model):
    """[flips, detections], both as integers: the probability of each, over every set of errors."""
    detectors = model.num_detectors
    outcomes = np.arange(2 ** (detectors + model.num_observables))
    chances = 1.0 * (outcomes == 0)
    for error in model.flattened():
        if error.type == "error":
            effect, (p,) = 0, error.args_copy()
            for target in error.targets_copy():
                if not target.is_separator():
                    effect ^= 1 << target.val + detectors * target.is_logical_observable_id()
            chances = (1 - p) * chances + p * chances[outcomes ^ effect]
    return chances.reshape(-1, 2**detectors)


def bits(numbers, width):
    return (np.asarray(numbers)[:, None] >> np.arange(width)) & 1


def number(rows):
    return rows @ (1 << np.arange(rows.shape[1]))


def decoder_of(text, method="osd", **options):
    decoder = qec.Decoder(stim.DetectorErrorModel(text + PADDING[method]), **options)
    assert decoder.method == method
    return decoder


@pytest.mark.parametrize(
    ("task", "rounds", "method"),
    [(SURFACE, 2, "osd"), (SURFACE, 2, "matching"), (COLOUR, 4, "osd")],
)
def test_failures_are_near_those_of_maximum_likelihood(task, rounds, method):
    model = circuit(task, 3, rounds, 0.005).detector_error_model().flattened()
    chances, decoder = exact(model), decoder_of(str(model), method)
    likely = np.argsort(-chances.sum(axis=0))[:3000]
    chances = chances[:, likely]
    assert chances.sum() > 0.995
    flips, confidence = decoder.decode(bits(likely, decoder.detectors))
    right = chances[number(flips), np.arange(len(likely))]
    assert chances.sum() - right.sum() < 1.03 * (chances.sum() - chances.max(axis=0).sum())
    assert np.abs(confidence * chances.sum(axis=0) - right).sum() < 0.01


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.sampled_from([2, 4]), st.booleans())
def test_random_models_get_possible_and_likely_answers(seed, width, padded):
    rng, lines = np.random.default_rng(seed), ["detector D5", "logical_observable L2"]
    for _ in range(rng.integers(13)):
        targets = [f"D{d}" for d in rng.integers(6, size=rng.integers(width + 1))]
        targets += [f"L{o}" for o in rng.integers(3, size=rng.integers(3))]
        p = rng.choice([0, 1, 0.97, *rng.uniform(0.001, 0.05, 7)])
        lines.append(f"error({p}) {' '.join(targets)}")
    chances = exact(stim.DetectorErrorModel("\n".join(lines)))
    decoder = qec.Decoder(stim.DetectorErrorModel("\n".join(lines) + PADDING["matching"] * padded))
    possible = np.flatnonzero(chances.sum(axis=0))
    flips, confidence = decoder.decode(bits(possible, decoder.detectors))
    right = chances[number(flips), possible]
    assert (right > 0).all() and ((confidence > 0) & (confidence <= 1)).all()
    assert right.sum() > chances.max(axis=0).sum() - 0.005
    for shot in np.setdiff1d(range(64), possible)[::7]:
        with pytest.raises(PlayoutError, match=r"Shot 1 .* no set of"):
            decoder.decode_batch(bits([possible[0], shot], decoder.detectors))


@pytest.mark.parametrize("method", PADDING)
def test_two_lighter_explanations_outweigh_the_lightest(method):
    """The odds are 1/9 with a flip, and (1/4)² twice without."""
    decoder = decoder_of(
        "error(0.1) D0 L0\nerror(0.2) D0 D1\nerror(0.2) D1\nerror(0.2) D0 D2\nerror(0.2) D2", method
    )
    flips, confidence = decoder.decode(bits([1], decoder.detectors))
    assert not flips.any() and confidence == pytest.approx(9 / 17, abs=0.002)


@pytest.mark.parametrize("padding", PADDING.values())
def test_the_confidence_counts_errors_that_detectors_cannot_tell_apart(padding):
    text = "error(0.1) D0 L0\nerror(0.2) L1\nerror(0.3) D1 L2\nerror(0.1) D1"
    decoder = decoder_of(text + padding)
    flips, confidence = decoder.decode(bits([1, 2], decoder.detectors))
    assert flips.tolist() == [[1, 0, 0], [0, 0, 1]]
    assert confidence == pytest.approx([0.8, 0.8 * 27 / 34], abs=0.04)


@pytest.mark.parametrize("wide", ["", "error(0.001) D0 D2 D4 L0"])
def test_more_observables_than_a_word_holds(wide):
    chain = "error(.02) D{0} L{2}\nerror(.02) D{0} D{1}\nerror(.02) D{1}\n"
    model = stim.DetectorErrorModel(
        "".join(chain.format(2 * i, 2 * i + 1, i) for i in range(70)) + wide
    )
    detections, _, _ = model.compile_sampler(seed=0).sample(100)
    detections[:, :6] = False
    decoder = qec.Decoder(model)
    assert decoder.method == ("osd" if wide else "matching")
    expected = detections[:, ::2] & ~detections[:, 1::2]
    np.testing.assert_array_equal(decoder.decode_batch(detections), expected)


@pytest.mark.parametrize("text", ["", "detector D2", "error(0.1) D0 D1", "error(0.1) D0 D30"])
def test_no_observables_and_no_shots(text):
    decoder = qec.Decoder(stim.DetectorErrorModel(text))
    assert decoder.decode_batch(np.zeros((3, decoder.detectors))).shape == (3, 0)
    assert decoder.decode_batch([]).shape == (0, 0)


def test_it_beats_correlated_matching_and_knows_its_doubtful_shots():
    code = circuit(SURFACE, 5, 3, 0.012)
    detections, truth = code.compile_detector_sampler(seed=0).sample(
        6000, separate_observables=True
    )
    model = code.detector_error_model(decompose_errors=True)
    graph = pymatching.Matching.from_detector_error_model(model, enable_correlations=True)
    theirs = (graph.decode_batch(detections, enable_correlations=True) != truth).sum()
    flips, confidence = qec.Decoder(code, workers=1).decode(detections)
    failed = (flips != truth)[:, 0]
    assert failed.sum() < 0.95 * theirs
    assert failed[confidence > 0.99].mean() < failed[confidence < 0.9].mean() / 8
    plain = qec.Decoder(code.detector_error_model())  # Not decomposed.
    assert plain.method == "matching"
    np.testing.assert_array_equal(plain.decode_batch(detections[:300]), flips[:300])


def test_ordered_statistics_join_the_matchings_on_close_shots_of_small_models(monkeypatch):
    from playout.problems.qec import ensemble

    code = circuit(SURFACE, 5, 3, 0.012)
    detections = code.compile_detector_sampler(seed=1).sample(600)
    matched, mixed = (
        qec.Decoder(code, ensemble=size, workers=1).decode(detections).confidence
        for size in (24, 32)
    )
    assert (matched != mixed).sum() > 10 and matched[matched != mixed].max() < 0.91
    monkeypatch.setattr(ensemble, "_MIXED_DETECTORS", code.num_detectors - 1)
    monkeypatch.delattr(ensemble.OrderedStatistics, "candidates")
    assert (qec.Decoder(code, workers=1).decode(detections).confidence != matched).any()


@pytest.mark.parametrize(
    "task",
    [
        "repetition_code:memory",
        "surface_code:rotated_memory_x",
        "surface_code:unrotated_memory_x",
        "surface_code:unrotated_memory_z",
        COLOUR,
    ],
)
def test_stims_other_circuits(task):
    code = circuit(task, 5, 6, 0.002)
    detections, truth = code.compile_detector_sampler(seed=0).sample(400, separate_observables=True)
    assert (qec.Decoder(code).decode_batch(detections) != truth).sum() <= truth.sum() / 4


@pytest.mark.parametrize("task", [SURFACE, COLOUR])
def test_an_answer_depends_on_neither_the_other_shots_nor_the_workers(task, monkeypatch):
    code = circuit(task, 5, 3, 0.01)
    detections = code.compile_detector_sampler(seed=0).sample(300)
    alone = qec.Decoder(code, ensemble=14, seed=3, workers=1).decode(detections)
    monkeypatch.setattr("playout.problems.qec.decoder._SERIAL_SECONDS", 1e-9)
    monkeypatch.setattr("playout.problems.qec.decoder._BLOCK_SECONDS", 1e-3)
    before = set(psutil.Process().children())
    decoder = qec.Decoder(code, ensemble=14, seed=3, workers=2)
    shared = decoder.decode(detections[::-1])
    workers = set(psutil.Process().children()) - before
    del decoder
    assert len(workers) == 2 and not any(worker.is_running() for worker in workers)
    for one, other in zip(alone, shared, strict=True):
        np.testing.assert_array_equal(one, other[::-1])
    other_seed = qec.Decoder(code, ensemble=14, seed=4, workers=1).decode(detections)
    assert (other_seed.confidence != alone.confidence).any()


@pytest.mark.parametrize(
    ("shots", "message"),
    [
        ([0, 1], "For one shot"),
        ([[0, 1, 0]], r"\(shots, 2\), not \(1, 3\)"),
        ([[0, 1], [1]], "different lengths"),
        ([[0, 1], [0.5, 0]], "Shot 1 .* 0.5 at position 0"),
        ([["0", "1"]], "must be bits"),
    ],
)
def test_bad_shots_are_refused(shots, message):
    with pytest.raises(PlayoutError, match=message):
        decoder_of("error(0.1) D0 L0\nerror(0.1) D1").decode_batch(shots)


def test_sinter_collects_with_it():
    sinter = pytest.importorskip("sinter")
    (stats,) = sinter.collect(
        num_workers=1,
        tasks=[sinter.Task(circuit=circuit(SURFACE, 3, 3, 0.005))],
        decoders=["playout-qec"],
        custom_decoders=qec.sinter_decoders(),
        max_shots=3000,
    )
    assert stats.shots == 3000 and 10 < stats.errors < 100  # With no decoding, 300.
