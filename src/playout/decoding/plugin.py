"""What a decoder needs to be a plug-in for sinter."""

from typing import TYPE_CHECKING

import numpy as np

from playout.decoding.peers import Predictor
from playout.errors import PlayoutError, require

if TYPE_CHECKING:
    import sinter
else:
    sinter = require("sinter", "The sinter decoder", "qec")


class CompiledDecoder(sinter.CompiledDecoder):
    """A decoder of one error model, on sinter's packed shots."""

    def __init__(self, predict: Predictor, detectors: int) -> None:
        self._predict, self._detectors = predict, detectors

    def decode_shots_bit_packed(self, *, bit_packed_detection_event_data: np.ndarray) -> np.ndarray:
        packed, size = np.asarray(bit_packed_detection_event_data), -(-self._detectors // 8)
        if packed.dtype != np.uint8 or packed.shape[1:] != (size,):
            raise PlayoutError(
                f"Packed shots must be uint8 of shape (shots, {size}), "
                f"not {packed.dtype} of shape {packed.shape}."
            )
        detections = np.unpackbits(packed, axis=1, count=self._detectors, bitorder="little")
        return np.packbits(self._predict(detections), axis=1, bitorder="little")
