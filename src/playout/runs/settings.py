"""Typed, frozen settings. One field gives a flag, its help, its checks and its saved form."""

import dataclasses
import functools
import json
import math
import numbers
import re
import types
import typing
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, Self, TypeVar

from playout.errors import PlayoutError, did_you_mean

N = TypeVar("N", int, float)

Values = dict[str, Any]
"""Settings by name, as a user gives them or as JSON holds them."""


def setting(
    default: object,
    help: str,
    *,
    low: float | None = None,
    above: float | None = None,
    high: float | None = None,
) -> Any:
    """Declare a field of a `Settings` class. `low` and `high` are inclusive, `above` is not."""
    metadata = {"help": help, "low": low, "above": above, "high": high}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=lambda: dict(default), metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


class Field(NamedTuple):
    """One setting, as flags and checks see it."""

    name: str
    kind: Any  # bool, int, float, str, dict, a Literal, or tuple[int | float, ...]
    optional: bool
    default: Any
    group: str
    help: str
    low: float | None
    above: float | None
    high: float | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """Base of the config classes. The first line of a class's docstring titles its flags."""

    def __post_init__(self) -> None:
        for field in self.fields():
            object.__setattr__(self, field.name, checked(field, getattr(self, field.name)))

    @classmethod
    def fields(cls) -> list[Field]:
        """Every setting, grouped by the class that first declares it."""
        return list(_fields_of(cls))  # type: ignore[arg-type]

    @classmethod
    def build(cls, values: Mapping[str, object]) -> Self:
        """Make the settings from names that a user typed."""
        known = [field.name for field in cls.fields()]
        for name in values.keys() - known:
            raise unknown_setting(name, known)
        return cls(**values)

    def replace(self, changes: Mapping[str, object]) -> Self:
        """A checked copy with some settings changed."""
        return self.build(self.values() | dict(changes))

    def values(self) -> Values:
        """The settings as JSON values."""
        pairs = ((field.name, getattr(self, field.name)) for field in self.fields())
        return {name: list(value) if isinstance(value, tuple) else value for name, value in pairs}


def unknown_setting(name: str, known: Iterable[str]) -> PlayoutError:
    remedy = did_you_mean(name, known) or " The command's --help lists them all."
    return PlayoutError(f"There is no setting named {name!r}.{remedy}")


@functools.cache
def _fields_of(cls: type) -> list[Field]:
    declared, hints = {f.name: f for f in dataclasses.fields(cls)}, typing.get_type_hints(cls)
    owners: dict[str, type] = {}
    for owner in _bases_first(cls):
        for name in owner.__dict__.get("__dataclass_fields__", ()):
            owners.setdefault(name, owner)
    return [_describe(declared[name], hints[name], owner) for name, owner in owners.items()]


def _bases_first(cls: type) -> Iterable[type]:
    for base in cls.__bases__:
        yield from _bases_first(base)
    yield cls


def _describe(field: dataclasses.Field[object], kind: object, owner: type) -> Field:
    optional = typing.get_origin(kind) in (typing.Union, types.UnionType)
    if optional:
        kind = typing.get_args(kind)[0]
    if typing.get_origin(kind) is dict:
        kind = dict
    factory = field.default_factory
    default = field.default if factory is dataclasses.MISSING else factory()
    group = (owner.__doc__ or "").splitlines()[0].rstrip(".")
    return Field(field.name, kind, optional, default, group, **field.metadata)


def checked(field: Field, value: object) -> Any:
    """`value` in the field's own type, or an error that says what the field takes."""
    if value is None and field.optional:
        return None
    if hasattr(value, "tolist"):  # NumPy scalars and arrays
        value = value.tolist()
    if typing.get_origin(field.kind) is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_number(field, typing.get_args(field.kind)[0], item) for item in items)
    if field.kind in (int, float):
        return _number(field, field.kind, value)
    if field.kind is dict:
        return _json_object(field.name, value)
    if typing.get_origin(field.kind) is Literal:
        choices = typing.get_args(field.kind)
        value = value.lower() if isinstance(value, str) else value
        if value not in choices:
            raise PlayoutError(
                f"{field.name} must be one of {', '.join(choices)}, not {value!r}."
                + did_you_mean(str(value), choices)
            )
    elif not isinstance(value, field.kind):
        wanted = "true or false" if field.kind is bool else "text"
        raise PlayoutError(f"{field.name} must be {wanted}, not {value!r}.")
    return value


def _number(field: Field, kind: type, value: object) -> float:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    number: Any = value
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        number = math.nan
    low = -math.inf if field.low is None else field.low
    high = field.high if field.high is not None else 2**63 - 1 if kind is int else 1e300
    fits = low <= number <= high and number > (-1e300 if field.above is None else field.above)
    if fits and (kind is float or number == int(number)):
        return kind(number)
    limits = [
        f"{words} {limit:,}"
        for words, limit in (("at least", field.low), ("above", field.above), ("at most", high))
        if limit is not None and (words != "at most" or field.high is not None or number > high)
    ]
    wanted = "a whole number" if kind is int else "a finite number"
    if limits:
        wanted += f" ({' and '.join(limits)})"
    quoted = isinstance(value, str) and re.fullmatch(r"[-+.\d_e]+", value)
    remedy = " Leave out the quotes." if quoted else ""
    raise PlayoutError(f"{field.name} must be {wanted}, not {value!r}.{remedy}")


def _json_object(name: str, value: object) -> Values:
    try:
        parsed = json.loads(value if isinstance(value, str) else json.dumps(value))
    except (TypeError, ValueError, RecursionError) as error:
        reason = str(error)
    else:
        if isinstance(parsed, dict) and (isinstance(value, str) or parsed == value):
            return parsed
        reason = f"got {value!r}"
    if not isinstance(value, str):  # JSON would turn a tuple into a list, and a key into text.
        reason += ". For tuples and other Python values, pass a function that makes the environment"
    raise PlayoutError(f'{name} must be a JSON object, such as {{"size": 4}}: {reason}.')


def check_argument(name: str, value: object, kind: type[N], low: float, high: float) -> N:
    """Check a number that is a function's argument by the same rules as a setting."""
    return checked(Field(name, kind, False, None, "", "", low, None, high), value)
