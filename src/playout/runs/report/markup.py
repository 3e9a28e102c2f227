"""HTML and SVG as a tree, so that text can never become markup; and numbers as text."""

from xml.etree.ElementTree import Element

from playout.errors import printable

_MAX_TEXT = 400


def tag(name: str, /, *children: Element | str | None, **attributes: object) -> Element:
    """An element. `class_` and `aria_label` stand for `class` and `aria-label`."""
    spelled = {key.rstrip("_").replace("_", "-"): str(value) for key, value in attributes.items()}
    element = Element(name, spelled)
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + _clipped(printable(child))
        elif child:
            element.text = (element.text or "") + _clipped(printable(child))
    return element


def _clipped(text: str) -> str:
    return text if len(text) <= _MAX_TEXT else f"{text[: _MAX_TEXT - 1]}…"


def format_number(value: float) -> str:
    """Four significant digits, or a whole number in full."""
    return f"{value:,.0f}" if 999.95 <= abs(value) < 1e15 else f"{value + 0.0:.4g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
