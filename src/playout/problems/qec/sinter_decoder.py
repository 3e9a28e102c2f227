"""The decoder as a plug-in for sinter."""

from typing import TYPE_CHECKING

from playout.decoding.plugin import CompiledDecoder, sinter
from playout.problems.qec.config import ENSEMBLE, DecoderConfig
from playout.problems.qec.decoder import Decoder

if TYPE_CHECKING:
    import stim


class SinterDecoder(sinter.Decoder):
    """Decodes each task with its own model, on one core: sinter has its own workers."""

    def __init__(self, *, ensemble: int = ENSEMBLE, seed: int = 0) -> None:
        self._config = DecoderConfig(ensemble=ensemble, seed=seed, workers=1)

    def compile_decoder_for_dem(self, *, dem: "stim.DetectorErrorModel") -> CompiledDecoder:
        decoder = Decoder(dem, **self._config.values())
        return CompiledDecoder(decoder.decode_batch, decoder.detectors)


def sinter_decoders() -> dict[str, SinterDecoder]:
    """For `sinter collect --custom_decoders_module_function playout.problems.qec:...`."""
    return {"playout-qec": SinterDecoder()}
