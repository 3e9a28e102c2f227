"""Recorded shots of one model, with their true observables where there are any."""

import io
import os
from collections.abc import Iterator

import numpy as np

from playout.decoding.shots import ShotReader, format_of, open_shots
from playout.errors import PlayoutError
from playout.problems.qec.decoder import Decoder
from playout.workers.pool import cores

_BITS_PER_WORKER = 2**20  # In a block.
_MIN_DETECTIONS = 100


class Recording:
    """Gives blocks of detections and true flips. The flips mean nothing unless `judged`.

    The flips end each shot, or are in the file `observables`, as on Google's devices.
    """

    def __init__(
        self,
        file: io.BufferedReader,
        name: str,
        decoder: Decoder,
        in_format: str | None = None,
        appended_observables: bool = False,
        observables: str | os.PathLike[str] | None = None,
    ) -> None:
        if not decoder.detectors:
            raise PlayoutError("The model has no detectors, so it has no shots. Check the file.")
        self.shots, self._decoder = 0, decoder
        sizes = decoder.detectors, decoder.observables
        format = in_format or format_of(name)
        bits = _BITS_PER_WORKER * min(decoder.config.workers or cores(), 64)
        self._reader = ShotReader(file, format, *sizes, appended_observables, bits)
        self._truth = None if observables is None else _read_flips(str(observables), sizes[1])

    @property
    def judged(self) -> bool:
        """Whether there are true flips. Of a `dets` file, that is known only at its end."""
        return bool(self._decoder.observables) and (
            self._reader.appended or self._truth is not None
        )

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """During each block, `shots` is the number of those before it."""
        fired = np.zeros(self._decoder.detectors, np.int64)
        for detections, truth in self._reader:
            if self._truth is not None:
                truth = self._truth[self.shots : self.shots + len(detections)]
            if len(truth) == len(detections):
                yield detections, truth
            self.shots += len(detections)
            fired += detections.sum(axis=0, dtype=np.int64)
        if self._truth is not None and len(self._truth) != self.shots:
            raise PlayoutError(
                f"There are {self.shots:,} shots, and observables for {len(self._truth):,}. "
                "Check that the two files belong together."
            )
        if self._reader.format == "dets" and fired.sum() >= _MIN_DETECTIONS:
            self._refuse_a_smaller_model(fired)

    def _refuse_a_smaller_model(self, fired: np.ndarray) -> None:
        """A `dets` line has no length, so the shots of a smaller model parse as this one's."""
        width = int(np.flatnonzero(fired)[-1]) + 1
        rates = self._decoder.mechanisms.detection_rates()
        expected = fired.sum() * rates[width:].sum() / max(rates[:width].sum(), 1e-9)
        if min(expected, self.shots * rates[width:].sum()) > _MIN_DETECTIONS and (
            np.count_nonzero(fired) > max(3, width / 2)
        ):
            raise PlayoutError(
                f"No shot fires a detector past D{width - 1}, of the model's {len(fired):,}, so "
                "they look like a smaller model's. Check the model; if it is right, give the "
                "shots in the 01 format."
            )


def _read_flips(name: str, count: int) -> np.ndarray:
    with open_shots(name) as file:
        try:
            blocks = [flips for _, flips in ShotReader(file, format_of(name), 0, count, True)]
        except PlayoutError as error:
            raise PlayoutError(f"In the observables of {name}: {error}") from None
    return np.concatenate([np.zeros((0, count), np.uint8), *blocks])
