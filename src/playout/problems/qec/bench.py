"""Failures and time a shot, for several decoders on the same shots."""

import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from playout.decoding import peers
from playout.decoding.comparison import wilson_interval
from playout.problems.qec.config import DecoderConfig
from playout.problems.qec.decoder import Decoder

if TYPE_CHECKING:
    import stim

DECODERS = ("playout", *peers.PACKAGES)

_HEADER = f"  {'decoder':16}{'shots':>12}{'failures':>10}  {'rate (± 2 s.e.)':35}µs a shot"
_BITS_PER_BLOCK = 2**21
_FIRST_CALL = 4  # Shots.
_WARM_UP_SHOTS = 2000
_WARM_UP_SECONDS = 1.0


class Row(NamedTuple):
    """One decoder on one file."""

    file: str
    decoder: str
    shots: int
    failures: int
    rate: float
    low: float  # The ends of Wilson's interval, at two standard errors.
    high: float
    microseconds: float  # For a shot, in CPU time, on one core.


def predictor(
    name: str, model: "stim.DetectorErrorModel", config: DecoderConfig
) -> peers.Predictor:
    """A decoder by its name. A peer that cannot take the model raises `ValueError`."""
    if name == "playout":
        return Decoder(model, ensemble=config.ensemble, seed=config.seed, workers=1).decode_batch
    return peers.for_model(name, model)


def measure(
    predict: peers.Predictor,
    model: "stim.DetectorErrorModel",
    shots: int,
    seed: int,
    seconds: float,
) -> Iterator[tuple[int, int, float]]:
    """Running totals of shots, failures and CPU seconds, until `shots` or `seconds` is reached.

    The shots depend only on the model and the seed. Others come first and are not counted, since
    compiling and building are no part of a shot's cost.
    """
    first = 0.0  # The first call compiles.
    for done, _, taken in _decoded(predict, model, min(shots, _WARM_UP_SHOTS), seed + 2**32):
        first = taken if done <= _FIRST_CALL else first
        if taken - first > _WARM_UP_SECONDS:
            break
    for totals in _decoded(predict, model, shots, seed):
        yield totals
        if totals[2] > seconds:
            break


def _decoded(
    predict: peers.Predictor, model: "stim.DetectorErrorModel", shots: int, seed: int
) -> Iterator[tuple[int, int, float]]:
    """Running totals. The calls grow until each takes a fair part of a second."""
    sampler, block = model.compile_sampler(seed=seed), _BITS_PER_BLOCK // model.num_detectors
    done, failures, seconds, size = 0, 0, 0.0, _FIRST_CALL
    while done < shots:
        detections, truth, _ = sampler.sample(min(block, shots - done))
        while len(truth):
            began = time.process_time()
            flips = predict(detections[:size])
            taken = time.process_time() - began
            failures += int(np.any(flips != truth[:size], axis=1).sum())
            done, seconds = done + len(flips), seconds + taken
            detections, truth = detections[size:], truth[size:]
            size = min(2 * size, block) if taken < 0.5 else size
            yield done, failures, seconds


def row(file: str, decoder: str, shots: int, failures: int, seconds: float) -> Row:
    rate = failures / shots
    low, high = wilson_interval(rate, shots)
    return Row(
        file, decoder, shots, failures, rate, min(low, rate), max(high, rate), 1e6 * seconds / shots
    )


def as_table(rows: Sequence[Row]) -> str:
    lines = []
    for previous, own in zip([None, *rows], rows, strict=False):
        if previous is None or previous.file != own.file:
            lines += ["", own.file, _HEADER]
        rate = f"{own.rate:.3g} ({own.low:.3g} to {own.high:.3g})"
        counts = f"{own.shots:12,}{own.failures:10,}"
        lines.append(f"  {own.decoder:16}{counts}  {rate:32}{own.microseconds:12,.1f}")
    return "\n".join(lines[1:])
