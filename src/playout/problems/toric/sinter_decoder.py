"""The decoder as a plug-in for sinter."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from playout.errors import PlayoutError, require
from playout.problems.toric.error_model import Layout, layout_of
from playout.problems.toric.lattice import join
from playout.problems.toric.stored import open_run
from playout.runs.folder import RunPath

if TYPE_CHECKING:
    import sinter
    import stim

    from playout.problems.toric.decoder import Decoder
else:
    sinter = require("sinter", "The sinter decoder", "qec")


class SinterDecoder(sinter.Decoder):
    """Decodes each task with the first of `runs` of its distance, or else the pretrained one.

    It holds only the runs' paths, so it is cheap to send to a worker.
    """

    def __init__(self, *runs: RunPath) -> None:
        self._runs: dict[int, Path] = {}
        for run in reversed(runs):
            self._runs[open_run(run).spec["distance"]] = Path(run).expanduser().resolve()

    def compile_decoder_for_dem(self, *, dem: "stim.DetectorErrorModel") -> "CompiledDecoder":
        layout = layout_of(dem)

        from playout.problems.toric.decoder import Decoder

        run = self._runs.get(layout.distance)
        decoder = Decoder.pretrained(layout.distance) if run is None else Decoder.load(run)
        return CompiledDecoder(decoder, layout)


class CompiledDecoder(sinter.CompiledDecoder):
    """A decoder, with the layout of one error model."""

    def __init__(self, decoder: "Decoder", layout: Layout) -> None:
        self._decoder, self._layout = decoder, layout

    def decode_shots_bit_packed(self, *, bit_packed_detection_event_data: np.ndarray) -> np.ndarray:
        packed, detectors = np.asarray(bit_packed_detection_event_data), self._layout.detectors
        size = -(-len(detectors) // 8)
        if packed.dtype != np.uint8 or packed.shape[1:] != (size,):
            raise PlayoutError(
                f"Packed shots must be uint8 of shape (shots, {size}), "
                f"not {packed.dtype} of shape {packed.shape}."
            )
        syndromes = np.unpackbits(packed, axis=1, bitorder="little")[:, detectors]
        flips = self._layout.flips(syndromes, join(*self._decoder.correct(syndromes)))
        return np.packbits(flips, axis=1, bitorder="little")


def sinter_decoders() -> dict[str, SinterDecoder]:
    """For `sinter collect --custom_decoders_module_function playout.problems.toric:...`."""
    return {"playout": SinterDecoder()}
