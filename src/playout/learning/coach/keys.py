"""Key maps: what each key says about each dimension of the action."""

import json
from collections.abc import Mapping
from types import ModuleType

import numpy as np

from playout.errors import PlayoutError

KeyMap = dict[str, np.ndarray]

# For each dimension in turn, the key that says "less" and the key that says "more".
_PAIRS = [("left", "right"), ("down", "up"), *map(tuple, ["sw", "ad", "ki", "jl", "gt", "fh"])]


def key_map(keys: Mapping[str, object], dimensions: int) -> KeyMap:
    """The user's map, checked against the actions, or the default if it is empty."""
    unit = [1] + [0] * (min(dimensions, 20) - 1)
    example = f"--keys '{json.dumps({'left': [-sign for sign in unit], 'right': unit})}'"
    if not keys:
        if dimensions > len(_PAIRS):
            raise PlayoutError(
                f"The usual keys cover {len(_PAIRS)} dimensions, and the actions have "
                f"{dimensions}. Give your own, with that many signs each, as in {example}."
            )
        rows = zip(_PAIRS, np.eye(dimensions), strict=False)
        return {
            key: sign * row for pair, row in rows for key, sign in zip(pair, (-1, 1), strict=True)
        }
    checked = {}
    for key, given in keys.items():
        signs = given if isinstance(given, list) else [given]
        valid = all(type(sign) in (int, float) and sign in (-1, 0, 1) for sign in signs)
        if len(signs) != dimensions or not valid or not any(signs):
            raise PlayoutError(
                f"The key {key!r} says {given!r:.200}, which does not fit actions of {dimensions} "
                f"dimension{'s' * (dimensions > 1)}. Give -1, 0 or 1 for each, and not all 0, as "
                f"in {example}."
            )
        checked[key] = np.array(signs, float)
    return checked


def key_codes(names: list[str], pygame: ModuleType) -> list[int]:
    """Pygame's code for each name. A key that is named twice is refused."""
    codes: dict[int, str] = {}
    for name in names:
        try:
            code = pygame.key.key_code(name)
        except ValueError:
            raise PlayoutError(
                f"There is no key named {name!r}. Use pygame's names, such as left, up, a, 1, "
                "return or left shift."
            ) from None
        if code in codes:
            raise PlayoutError(
                f"The key {name!r} has two jobs. --keys, --pause-key and --end-key each need keys "
                "of their own, and escape closes the window."
            )
        codes[code] = name
    return list(codes)
