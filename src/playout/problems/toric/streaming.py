"""Decodes a file of shots of any length, in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from playout.problems.toric.decoder import Decoder
from playout.problems.toric.error_model import Layout
from playout.problems.toric.lattice import join
from playout.problems.toric.shots import ShotReader, encode
from playout.problems.toric.syndromes import checked_bits


@dataclass
class FileDecoding:
    """Turns blocks of shots into blocks of output, and keeps count."""

    decoder: Decoder
    layout: Layout
    observables: bool  # Write observable flips, and not the X part followed by the Z part.
    format: str
    stepwise: bool = False
    shots: int = 0
    fallbacks: int = 0
    failures: int = 0  # Shots with a wrong observable, where the file has the true ones.

    def blocks(self, reader: ShotReader) -> Iterator[bytes]:
        for detections, truth in reader:
            syndromes = checked_bits(detections[:, self.layout.detectors], self.shots)
            x, z, fallback = self.decoder.decode(syndromes, stepwise=self.stepwise)
            flips = self.layout.flips(syndromes, join(x, z))
            self.shots += len(syndromes)
            self.fallbacks += int(fallback.sum())
            if truth.size:
                self.failures += int((flips != truth).any(axis=1).sum())
            if self.observables:
                yield encode(flips, self.format, "L")
            else:
                yield encode(np.hstack([x, z]), self.format, "M")
