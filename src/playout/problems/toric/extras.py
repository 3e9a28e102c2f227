"""The packages of the `qec` extra, which the toric decoder itself does not need."""

from types import ModuleType

from playout import errors


def require(module: str, purpose: str) -> ModuleType:
    return errors.require(module, purpose, "qec")
