"""The settings of the decoder, and of a fit."""

from dataclasses import dataclass

from playout.runs.config import MAX_SEED, RunConfig
from playout.runs.settings import Settings, setting

ENSEMBLE = 32
ADJUSTABLE = ("steps", "minutes", "workers")


@dataclass(frozen=True, kw_only=True)
class DecoderConfig(Settings):
    """The decoder."""

    ensemble: int = setting(
        ENSEMBLE, "how many decoders a hard shot gets; more is slower and better", low=1, high=1024
    )
    workers: int | None = setting(None, "processes (default: all cores)", low=1, high=1024)
    seed: int = setting(0, "the same seed gives the same result", low=0, high=MAX_SEED)


@dataclass(frozen=True, kw_only=True)
class FitConfig(DecoderConfig, RunConfig):
    """The fit."""

    steps: int | None = setting(20, "of expectation-maximisation", low=1, high=10**6)
    holdout: float = setting(
        0.1, "share of the shots kept for the check, if they have observables", low=0, high=0.9
    )
