"""Learned decoders of the toric code. docs/toric.md is the manual."""

import importlib
from typing import TYPE_CHECKING

import gymnasium

if TYPE_CHECKING:
    from playout.problems.toric.decoder import Decoder, Decoding
    from playout.problems.toric.sinter_decoder import SinterDecoder, sinter_decoders

__all__ = ["Decoder", "Decoding", "SinterDecoder", "sinter_decoders"]

# Imported on first use, so that the settings and the files do not wait for JAX, Numba or sinter.
_MODULES = {
    "Decoder": "decoder",
    "Decoding": "decoder",
    "SinterDecoder": "sinter_decoder",
    "sinter_decoders": "sinter_decoder",
}

gymnasium.register("playout/ToricCode-v0", "playout.problems.toric.gym_env:ToricCodeEnv")


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
