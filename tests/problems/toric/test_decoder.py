"""The decoders that ship."""

import itertools
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import playout.problems.toric
from playout import PlayoutError
from playout.problems.toric import Decoder
from playout.problems.toric.lattice import join, lattice_of, sample_errors
from playout.problems.toric.stored import pretrained_model

EVEN = (1 / 3, 1 / 3, 1 / 3)


def shots(d, count, p, shares=EVEN):
    errors = sample_errors(np.random.default_rng(d), count, 2 * d * d, p, shares)
    return errors, lattice_of(d).syndromes(errors)


@pytest.mark.parametrize(("d", "bp_osd"), [(5, 0.921), (7, 0.953), (9, 0.976)])
def test_success_is_not_below_that_of_bp_osd(d, bp_osd):
    errors, syndromes = shots(d, 3000, 0.1)
    x, z = Decoder.pretrained(d).correct(syndromes)
    assert x.shape == z.shape == syndromes.shape and x.dtype == z.dtype == np.uint8
    np.testing.assert_array_equal(lattice_of(d).syndromes(join(x, z)), syndromes)
    margin = 2 * (bp_osd * (1 - bp_osd) / 3000) ** 0.5
    assert lattice_of(d).succeeded(errors, join(x, z)).mean() > bp_osd - margin


def test_distance_3_is_within_0_003_of_maximum_likelihood():
    lattice, p = lattice_of(3), 0.15
    singles = lattice.single_errors()
    effects = np.hstack([lattice.syndromes(singles), lattice.observables(singles)])
    chances = np.zeros((2,) * 22, np.float32)  # Of each syndrome and class, over all 4¹⁸ errors.
    chances.flat[0] = 1
    for three in effects.reshape(18, 3, 22):
        moved = sum(np.flip(chances, np.flatnonzero(effect).tolist()) for effect in three)
        chances = (1 - p) * chances + p / 3 * moved
    chances = chances.reshape(2**18, 16)
    assert chances.max(axis=1).sum() == pytest.approx(0.687268, abs=1e-5)
    _, syndromes = shots(3, 20_000, p)
    rows = chances[syndromes @ (1 << np.arange(18)[::-1])]
    classes = lattice.observables(join(*Decoder.pretrained(3).correct(syndromes))) @ [8, 4, 2, 1]
    regret = (rows.max(axis=1) - rows[np.arange(len(rows)), classes]) / rows.sum(axis=1)
    assert regret.mean() < 0.003


@pytest.mark.parametrize("d", [3, 5, 7, 9])
def test_errors_of_weight_below_half_the_distance_are_corrected(d):
    lattice, rng, weight = lattice_of(d), np.random.default_rng(0), d // 2
    on_a_loop = [q for loop in lattice.loops for q in itertools.combinations(loop, weight)]
    anywhere = [rng.choice(lattice.qubits, weight, replace=False) for _ in range(300)]
    places = np.array(on_a_loop + anywhere)
    for paulis in (1, 3, rng.integers(4, size=places.shape)):
        errors = np.zeros((len(places), lattice.qubits), np.uint8)
        np.put_along_axis(errors, places, paulis, axis=1)
        corrections = join(*Decoder.pretrained(d).correct(lattice.syndromes(errors)))
        assert lattice.succeeded(errors, corrections).all()


@pytest.mark.parametrize("stepwise", [False, True])
@pytest.mark.parametrize(("p", "shares"), [(0.75, EVEN), (0.3, (0, 1, 0)), (0.5, (0, 0, 1))])
def test_noise_that_it_never_saw_is_still_cleared(p, shares, stepwise):
    _, syndromes = shots(5, 80, p, shares)
    x, z, _ = Decoder.pretrained(5).decode(syndromes, stepwise=stepwise)
    np.testing.assert_array_equal(lattice_of(5).syndromes(join(x, z)), syndromes)


@pytest.mark.parametrize("algo", ["hindsight", "dqn"])
def test_a_useless_network_falls_back_and_says_so(algo):
    model = pretrained_model(3)
    blank = {name: np.zeros_like(array) for name, array in model.weights.items()}
    _, syndromes = shots(3, 100, 0.1)
    x, z, fallback = Decoder(model._replace(weights=blank, algo=algo)).decode(syndromes)
    np.testing.assert_array_equal(lattice_of(3).syndromes(join(x, z)), syndromes)
    assert not fallback[~syndromes.any(axis=1)].any()
    assert fallback[syndromes.sum(axis=1) > 4].mean() > 0.9


def test_a_few_isolated_errors_need_no_network(monkeypatch):
    decoder, errors = Decoder.pretrained(7), np.zeros((1, 98), np.uint8)
    monkeypatch.setattr(decoder, "_predict", None)
    errors[0, [0, 24, 89]] = 1, 2, 3
    np.testing.assert_array_equal(join(*decoder.correct(lattice_of(7).syndromes(errors))), errors)


def test_stepwise_decoding_seldom_falls_back():
    errors, syndromes = shots(5, 1000, 0.1)
    x, z, fallback = Decoder.pretrained(5).decode(syndromes, stepwise=True)
    assert fallback.mean() < 0.01
    assert (lattice_of(5).succeeded(errors, join(x, z)) & ~fallback).mean() > 0.9


def test_a_correction_depends_on_its_syndrome_alone():
    decoder, (_, syndromes) = Decoder.pretrained(5), shots(5, 200, 0.15)
    whole = np.hstack(decoder.correct(syndromes))
    copy = pickle.loads(pickle.dumps(decoder))
    np.testing.assert_array_equal(np.hstack(copy.correct(syndromes[::-3])), whole[::-3])
    for form in (np.asfortranarray(syndromes), syndromes > 0, syndromes * 1.0, syndromes.tolist()):
        np.testing.assert_array_equal(np.hstack(decoder.correct(form)), whole)


@pytest.mark.parametrize("nothing", [[], np.zeros((0, 18))])
def test_zero_shots_give_zero_results(nothing):
    assert [a.shape for a in Decoder.pretrained(3).decode(nothing)] == [(0, 18), (0, 18), (0,)]


def with_value(value, column=4):
    syndromes = np.zeros((40_000, 18))
    syndromes[39_000, column] = value
    return syndromes


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: np.zeros(18), r"syndrome\[None\]"),
        (lambda: np.zeros((2, 50)), "would fit distance 5"),
        (lambda: np.zeros((2, 3)), "unpack"),
        (lambda: np.zeros((2, 2, 9)), r"shape \(shots, 18\)"),
        (lambda: [[0] * 18, [0]], "different lengths"),
        (lambda: [["0"] * 18], "must be bits"),
        (lambda: with_value(256), "Shot 39000 .* 256.0 at position 4"),
        (lambda: with_value(0.5), "not a bit"),
        (lambda: with_value(np.nan), "not a bit"),
        (lambda: with_value(1), "Shot 39000 .* odd number of vertices"),
        (lambda: with_value(1, 9), "odd number of plaquettes"),
    ],
)
def test_bad_syndromes_are_refused(make, message):
    with pytest.raises(PlayoutError, match=message):
        Decoder.pretrained(3).correct(make())


@pytest.mark.parametrize(
    ("distance", "message"), [(4, "toric train --distance 4"), (2, "at least 3"), ("5", "whole")]
)
def test_a_distance_that_does_not_ship(distance, message):
    with pytest.raises(PlayoutError, match=message):
        Decoder.pretrained(distance)


def test_shipped_files_are_small_and_name_their_commands():
    folder = Path(playout.problems.toric.__file__).with_name("pretrained")
    manual = (Path(__file__).parents[3] / "docs/toric.md").read_text(encoding="utf-8")
    for d in (3, 5, 7, 9):
        assert (folder / f"d{d}.safetensors").stat().st_size < 2_000_000
        command = Decoder.pretrained(d).command
        assert command.startswith(f"playout toric train --distance {d} ") and command in manual


def test_decoding_needs_no_extra_and_settings_need_no_compiler():
    script = """
import sys
sys.modules.update(dict.fromkeys(["stim", "sinter", "pymatching", "ldpc", "matplotlib"]))
from playout.cli.main import main
from playout.cli.toric import bench, circuit, decode, show, train
assert not {"jax", "numba"} & sys.modules.keys()
assert main(["toric", "bench", "--distance", "3"]) == 2
assert main(["toric", "bench", "--distance", "3", "--shots", "99", "--decoders", "playout"]) == 0
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert 'pip install ".[qec]"' in done.stderr and "playout" in done.stdout
