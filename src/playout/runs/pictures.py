"""Matplotlib's figures, for commands that draw. `extra` is the one to install if it is missing."""

from pathlib import PurePath
from typing import TYPE_CHECKING

from playout.errors import PlayoutError, require

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def picture_format(name: str, extra: str = "plot") -> str:
    """The format that a file's name asks for, once it is known that it can be drawn."""
    require("matplotlib.figure", "Drawing", extra)
    format = PurePath(name).suffix[1:].lower()
    if format not in ("png", "svg", "pdf"):
        raise PlayoutError(f"Cannot draw {name}: its name must end in .png, .svg or .pdf.")
    return format


def new_figure(width: float, height: float, extra: str = "plot") -> "Figure":
    """A figure that needs no screen. Its size is in inches."""
    figure = require("matplotlib.figure", "Drawing", extra).Figure
    return figure(figsize=(width, height), dpi=100, layout="constrained")
