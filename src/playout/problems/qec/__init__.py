"""Decoding any of Stim's detector error models, and fitting one to shots. See docs/qec.md."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from playout.problems.qec.decoder import Decoder, Decoding
    from playout.problems.qec.kind import train
    from playout.problems.qec.sinter_decoder import SinterDecoder, sinter_decoders
    from playout.problems.qec.task import FitResult

__all__ = ["Decoder", "Decoding", "FitResult", "SinterDecoder", "sinter_decoders", "train"]

# Imported on first use, so that the settings do not wait for Numba or sinter.
_MODULES = {
    "Decoder": "decoder",
    "Decoding": "decoder",
    "FitResult": "task",
    "SinterDecoder": "sinter_decoder",
    "sinter_decoders": "sinter_decoder",
    "train": "kind",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
