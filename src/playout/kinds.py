"""The one table of the kinds of run. A kind's module is imported when such a run is opened."""

import importlib
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import TypeVar

from playout.errors import PlayoutError
from playout.runs.folder import RunFolder
from playout.runs.task import Kind

T = TypeVar("T")

# From the `kind` in run.json to the module that has its `KIND`.
KINDS = {
    "train": "playout.learning.train.kind",
    "seeds": "playout.learning.train.seeds",
    "coach": "playout.learning.coach.kind",
    "plan": "playout.planning.kind",
    "solve": "playout.solving.kind",
    "toric": "playout.problems.toric.kind",
    "qec": "playout.problems.qec.kind",
    "fold": "playout.problems.folding.kind",
    "postflop": "playout.problems.poker.postflop.kind",
}

# The kinds that add to a report. Each function takes the `RunFolder`, the report's `depth` and the
# bytes that it may use, and gives an HTML element.
PANELS = {"postflop": "playout.problems.poker.postflop.report:panel"}
_UNITS = {"steps", "samples", "iterations"}  # A budget is in one of these.


def kind_of(folder: RunFolder) -> Kind:
    if folder.kind not in KINDS:
        raise PlayoutError(
            f"{folder.path} is a run of kind {folder.kind!r}, which this Playout does not know. "
            "Upgrade Playout."
        )
    return importlib.import_module(KINDS[folder.kind]).KIND


def accepted(folder: RunFolder, action: str, options: Mapping[str, T | None]) -> dict[str, T]:
    """The options that were given, once the kind's function `action` is known to take them."""
    given = {name: value for name, value in options.items() if value is not None}
    if given.get("last") is False:  # As `None` is for the others.
        del given["last"]
    kind = kind_of(folder)
    for name in given.keys() - options_of(kind, action):
        kinds = [importlib.import_module(module).KIND for module in KINDS.values()]
        nouns = dict.fromkeys(other.noun for other in kinds if name in options_of(other, action))
        if not nouns:
            raise TypeError(f"{action}() got an unexpected keyword argument {name!r}")
        units = _UNITS.intersection(kind.adjustable) if name in _UNITS else ()
        remedy = "".join(f"Give --{unit} in its place." for unit in units) or "Leave it out."
        raise PlayoutError(
            f"--{name.replace('_', '-')} is for {' or '.join(nouns)}, and {folder.path} is "
            f"{kind.noun}. {remedy}"
        )
    return given


def options_of(kind: Kind, action: str) -> Collection[str]:
    function: Callable[..., object] | None = getattr(kind, action)
    parameters = inspect.signature(function).parameters.values() if function else ()
    names = {p.name for p in parameters if p.kind is p.KEYWORD_ONLY}
    return names | set(kind.adjustable if action == "resume" else ())
