"""Kuhn poker, Leduc poker and heads-up no-limit hold'em. docs/games.md lists what is public."""

import pkgutil
from typing import TYPE_CHECKING

__all__ = ["PokerPolicy", "equity", "hand_category", "hand_value"]

if TYPE_CHECKING:
    from playout.problems.poker.hands import equity, hand_category, hand_value
    from playout.problems.poker.policy import PokerPolicy
else:  # Imported on first use, so that `playout postflop --help` does not wait for Numba.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = "policy" if name == "PokerPolicy" else "hands"
        return pkgutil.resolve_name(f"{__name__}.{module}:{name}")
