"""The decoder as a plug-in for sinter."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from playout.decoding.plugin import CompiledDecoder, sinter
from playout.problems.toric.error_model import layout_of
from playout.problems.toric.lattice import join
from playout.problems.toric.stored import open_run
from playout.runs.folder import RunPath

if TYPE_CHECKING:
    import stim


class SinterDecoder(sinter.Decoder):
    """Decodes each task with the first of `runs` of its distance, or else the pretrained one.

    It holds only the runs' paths, so it is cheap to send to a worker.
    """

    def __init__(self, *runs: RunPath) -> None:
        self._runs: dict[int, Path] = {}
        for run in reversed(runs):
            self._runs[open_run(run).spec["distance"]] = Path(run).expanduser().resolve()

    def compile_decoder_for_dem(self, *, dem: "stim.DetectorErrorModel") -> CompiledDecoder:
        layout = layout_of(dem)

        from playout.problems.toric.decoder import Decoder

        run = self._runs.get(layout.distance)
        decoder = Decoder.pretrained(layout.distance) if run is None else Decoder.load(run)

        def predict(detections: np.ndarray) -> np.ndarray:
            syndromes = detections[:, layout.detectors]
            return layout.flips(syndromes, join(*decoder.correct(syndromes)))

        return CompiledDecoder(predict, len(layout.detectors))


def sinter_decoders() -> dict[str, SinterDecoder]:
    """For `sinter collect --custom_decoders_module_function playout.problems.toric:...`."""
    return {"playout": SinterDecoder()}
