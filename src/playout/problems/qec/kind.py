"""Runs of kind `qec`: how one starts, and what `resume`, `load` and `evaluate` do with it."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, TypedDict, Unpack

import numpy as np

from playout.decoding.models import model_of, read_model
from playout.decoding.shots import FORMATS, open_shots
from playout.errors import PlayoutError, require
from playout.learning.config import MAX_EPISODES
from playout.problems.qec.config import ADJUSTABLE, FitConfig
from playout.problems.qec.decoder import Decoder, model_from
from playout.problems.qec.recordings import Recording
from playout.runs import runner
from playout.runs.budget import Changes, extended
from playout.runs.config import merge_config
from playout.runs.files import Tree
from playout.runs.folder import RunFolder, RunPath, check_unused
from playout.runs.results import Evaluation
from playout.runs.task import Kind, Say

if TYPE_CHECKING:
    import stim

    from playout.problems.qec.fitting import Fit
    from playout.problems.qec.task import FitResult, FitTask

MAX_HELD_OUT = 100_000
MIN_SHOTS = 100

_SAMPLED_SHOTS = 10_000


class FitSettings(TypedDict, total=False):
    steps: int
    holdout: float
    ensemble: int
    workers: int | None
    seed: int
    minutes: float | None
    tensorboard: bool


def train(
    shots: RunPath,
    dem: "RunPath | stim.DetectorErrorModel | stim.Circuit",
    *,
    observables: RunPath | None = None,
    in_format: str | None = None,
    appended_observables: bool = False,
    out: RunPath | None = None,
    config: RunPath | None = None,
    callbacks: runner.Callbacks = None,
    quiet: bool = False,
    **settings: Unpack[FitSettings],
) -> "FitResult":
    """Fit the probabilities of `dem` to a file of shots. The rest are the flags of `qec train`."""
    asked = FitConfig.build(merge_config(config, settings))
    if in_format not in (None, *FORMATS):
        raise PlayoutError(f"in_format must be one of {', '.join(FORMATS)}, not {in_format!r}.")
    if asked.steps is None and asked.minutes is None:
        raise PlayoutError("A fit needs a budget. Give steps or minutes.")
    check_unused(out)
    _require_packages()
    from playout.problems.qec.fitting import Fit
    from playout.problems.qec.task import FitTask

    @contextlib.contextmanager
    def start(say: Say) -> Iterator[FitTask]:
        model = read_model(str(dem)) if isinstance(dem, str | os.PathLike) else model_of(dem)
        fit, decoder, name = Fit(model), Decoder(model), os.fspath(shots)
        with open_shots(name) as file:
            recording = Recording(file, name, decoder, in_format, appended_observables, observables)
            inputs = _inputs(recording, decoder, fit, asked)
        spec = {
            "detectors": decoder.detectors,
            "shots": recording.shots,
            "held_out": len(inputs["truth"]),
            "model": hashlib.sha256(inputs["model"]).hexdigest()[:16],
        }
        with RunFolder.create(out, "qec", "qec", asked, spec) as folder:
            yield FitTask(folder, asked, None, inputs, fit)

    return runner.run(start, callbacks, quiet)


def _inputs(recording: Recording, decoder: Decoder, fit: "Fit", config: FitConfig) -> Tree:
    """All that the run needs of the shots, from one pass over them."""
    from playout.problems.qec.moments import Parities

    parities, rng = Parities(fit.counted), np.random.default_rng(config.seed)
    kept, truths, room = [], [], MAX_HELD_OUT
    for detections, truth in recording:
        packed = decoder.packed(detections, recording.shots)
        held = np.flatnonzero(rng.random(len(detections)) < config.holdout)[:room]
        parities.add(np.delete(detections, held, axis=0) ^ fit.offset)
        kept.append(packed[held])
        truths.append(truth[held])
        room -= len(held)
    if recording.shots < MIN_SHOTS:
        raise PlayoutError(
            f"A fit needs at least {MIN_SHOTS} shots, and the file has {recording.shots}."
        )
    if not recording.judged:  # Nothing can be checked, so the fit gets every shot.
        for block in kept:
            bits = np.unpackbits(block, axis=1, count=decoder.detectors, bitorder="little")
            parities.add(bits ^ fit.offset)
        kept, truths = [kept[0][:0]], [truths[0][:0]]
    return {
        "model": np.frombuffer(str(decoder.model).encode(), np.uint8),
        "totals": parities.totals()._asdict(),
        "detections": np.concatenate(kept),
        "truth": np.concatenate(truths),
    }


@contextlib.contextmanager
def resume(folder: RunFolder, changes: Changes, say: Say) -> Iterator["FitTask"]:
    _require_packages()
    from playout.problems.qec.fitting import Fit
    from playout.problems.qec.task import INPUTS, FitTask

    checkpoint = folder.load_checkpoint()
    if checkpoint is None:
        raise PlayoutError(
            f"{folder.path} was stopped before it had stored its shots. Run `qec train` again."
        )
    config = extended(folder.config(FitConfig, ADJUSTABLE), checkpoint, changes)
    inputs = folder.load_part(INPUTS)
    yield FitTask(folder, config, checkpoint, inputs, Fit(model_from(inputs["model"])))


def load(folder: RunFolder) -> Decoder:
    return Decoder.load(folder.path)


def evaluate(folder: RunFolder, seeds: range) -> Evaluation:
    """An episode is a shot, and its return is 1 for a success. A seed numbers a held-out shot.

    A run that has none draws shots from its fitted model.
    """
    _require_packages()
    from playout.problems.qec.task import INPUTS, held_out

    config, count = folder.config(FitConfig, ADJUSTABLE), folder.spec["held_out"]
    if 0 < count < seeds.stop:
        raise PlayoutError(
            f"{folder.path} holds {count:,} shots out. --seed and --episodes may add up to that."
        )
    decoder = Decoder.load(folder.path, ensemble=config.ensemble, seed=config.seed)
    if count:
        detections, truth = held_out(
            folder, folder.load_part(INPUTS), slice(seeds.start, seeds.stop)
        )
    else:
        detections, truth, _ = decoder.model.compile_sampler(seed=seeds.start).sample(len(seeds))
    right = (decoder.decode_batch(detections) == truth).all(axis=1)
    return Evaluation.of(folder.path, right, [1] * len(right), seeds.start)


def _episodes(folder: RunFolder) -> int:
    return min(folder.spec["held_out"] or _SAMPLED_SHOTS, MAX_EPISODES)


def _require_packages() -> None:
    for package in ("stim", "pymatching", "matplotlib"):
        require(package, "Fitting an error model", "qec")


KIND = Kind(
    "a fitted error model", "qec train", ADJUSTABLE, resume, load, evaluate, episodes=_episodes
)
