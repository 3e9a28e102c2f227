"""The packages of the `qec` extra, which decoding itself does without."""

from typing import Any

from playout import errors


def require(module: str, purpose: str) -> Any:
    return errors.require(module, purpose, "qec")
