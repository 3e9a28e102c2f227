"""Writes src/playout/api/keywords.py from the settings. Run it after you change one."""

import inspect
import json
import typing
from collections.abc import Iterable
from pathlib import Path

import playout
from playout.learning.coach.config import CoachConfig
from playout.learning.train.defaults import all_settings
from playout.planning.config import PlanConfig
from playout.problems.folding.config import FoldConfig
from playout.problems.poker.postflop.config import PostflopConfig
from playout.runs.config import RunConfig
from playout.runs.settings import Field
from playout.solving.config import SolveConfig

PATH = Path(__file__).resolve().parent.parent / "src/playout/api/keywords.py"
HEADER = '''"""The public functions' settings, as types. scripts/keywords.py writes this file."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict
'''


def annotation(field: Field) -> str:
    arguments, origin = typing.get_args(field.kind), typing.get_origin(field.kind)
    if origin is typing.Literal:
        text = f"Literal{json.dumps(arguments)}"
    elif origin is tuple:
        text = f"Sequence[{arguments[0].__name__}] | {arguments[0].__name__}"
    else:
        text = "Mapping[str, object] | str" if field.kind is dict else field.kind.__name__
    return text + " | None" * field.optional


def declaration(name: str, base: str, fields: Iterable[Field], without: set[str]) -> str:
    lines = [f"    {f.name}: {annotation(f)}\n" for f in fields if f.name not in without]
    return f"\n\nclass {name}({base}, total=False):\n{''.join(lines)}"


def source() -> str:
    shared = {field.name for field in RunConfig.fields()}
    text = HEADER + declaration("RunSettings", "TypedDict", RunConfig.fields(), set())
    for name, fields in {
        "train": [next(iter(declared.values())) for declared in all_settings().values()],
        "coach": CoachConfig.fields(),
        "plan": PlanConfig.fields(),
        "solve": SolveConfig.fields(),
        "fold": FoldConfig.fields(),
        "postflop": PostflopConfig.fields(),
    }.items():
        named = set(inspect.signature(getattr(playout, name)).parameters)
        text += declaration(f"{name.title()}Settings", "RunSettings", fields, shared | named)
    return text


if __name__ == "__main__":
    PATH.write_text(source())
