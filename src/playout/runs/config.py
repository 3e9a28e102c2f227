"""Config files: reading TOML as people save it, and writing every resolved setting."""

import itertools
import json
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass

import tomli_w

from playout.errors import PlayoutError
from playout.runs.reading import encoding_of, read_whole
from playout.runs.settings import Settings, Values, setting

MAX_BYTES = 2**20
MAX_SEED = 2**32 - 1
MAX_DEPTH = 32

_STRING_OR_COMMENT = re.compile(
    r"""\"{3}(?:\\.|[^\\])*?(?:"{3,5}|\\?\Z) | '{3}.*?(?:'{3,5}|\Z)
      | "(?:\\.|[^"\\\n])*+"? | '[^'\n]*+'? | \#[^\n]*""",
    re.VERBOSE | re.DOTALL,
)
_LONG_KEY = re.compile(rf"(?:\.[^.=,\n]*+){{{MAX_DEPTH}}}")


class _TooDeep(Exception):
    pass


@dataclass(frozen=True, kw_only=True)
class RunConfig(Settings):
    """The run."""

    seed: int = setting(0, "the same seed gives the same result", low=0, high=MAX_SEED)
    minutes: float | None = setting(
        None, "time budget; schedules follow it when there is no step budget", above=0
    )
    tensorboard: bool = setting(False, "also write the metrics as TensorBoard event files")


def read_config(path: str | os.PathLike[str]) -> Values:
    """The settings in a TOML file. Keys may be spelled with dashes, as flags are."""
    data = read_whole(path, MAX_BYTES, "config file")
    try:
        table = _parse(_decode(data).replace("\r\n", "\n").replace("\r", "\n"))
    except (_TooDeep, RecursionError):
        raise PlayoutError(
            f"{path} nests its keys or lists more than {MAX_DEPTH} deep, the limit. "
            "Write one setting a line, such as steps = 50000."
        ) from None
    except ValueError as error:
        raise PlayoutError(
            f"{path} is not valid TOML in UTF-8: {error}. "
            'Write one setting a line, such as steps = 50000 or algo = "dqn".'
        ) from None
    values = {key.replace("-", "_"): value for key, value in table.items()}
    if len(values) < len(table):
        raise PlayoutError(f"{path} has one setting twice, with a dash and with an underscore.")
    return values


def _parse(text: str) -> Values:
    # The time that tomllib takes is quadratic in the parts of a dotted key.
    if _LONG_KEY.search(_STRING_OR_COMMENT.sub("", text)):
        raise _TooDeep
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError:  # Text from a web page has no-break spaces, which do not show.
        table = tomllib.loads(text.replace("\N{NO-BREAK SPACE}", " "))
    _check_depth(table, 0)
    return table


def _check_depth(value: object, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise _TooDeep
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            _check_depth(inner, depth + 1)


def _decode(data: bytes) -> str:
    encoding = encoding_of(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:  # An older code page is harmless if it touches only comments.
        readings = [data.decode(encoding, errors) for errors in ("replace", "ignore")]
        if _parse(readings[0]) != _parse(readings[1]):
            raise
        return readings[0]


def merge_config(path: str | os.PathLike[str] | None, given: Mapping[str, object]) -> Values:
    """The file's settings, if there is a file, under those given directly."""
    return {**({} if path is None else read_config(path)), **given}


def format_config(config: Settings) -> str:
    """TOML that `read_config` turns back into the same settings. Unset ones are comments."""
    values = config.values()
    sections = []
    for group, fields in itertools.groupby(config.fields(), key=lambda field: field.group):
        lines = [_line(field.name, values[field.name]) for field in fields]
        sections.append("\n".join([f"# {group}", *lines]))
    return "\n\n".join(sections) + "\n"


def _line(name: str, value: object) -> str:
    if value is None:
        return f"# {name} is not set"
    if isinstance(value, list):
        return f"{name} = {json.dumps(value)}"
    if isinstance(value, dict):  # JSON text, as on the command line: TOML has no null.
        value = json.dumps(value)
    return tomli_w.dumps({name: value}).rstrip("\n")
