"""Argument parsing, with flags made from settings and errors as one plain message."""

import argparse
import functools
import itertools
import re
import typing
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Literal, NoReturn

from playout.errors import PlayoutError, did_you_mean
from playout.runs.settings import Field, Settings, Values


class Parser(argparse.ArgumentParser):
    """A command's parser. Flags that were not typed stay out of its result."""

    def __init__(self, command: str, description: str, example: str) -> None:
        super().__init__(
            prog=f"playout {command}",
            description=description,
            epilog=f"example:\n  {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,  # A later flag would break a script that abbreviates.
        )
        self._negative_number_matcher = re.compile(r"-\.?\d")  # So that -1e2 is a value too.
        self.add_argument("--json", action="store_true", help="print the result as one JSON object")

    def format_usage(self) -> str:
        names = [action.metavar for action in self._actions if not action.option_strings]
        return f"{self.prog} {' '.join(map(str, names))} [flags]"

    def error(self, message: str) -> NoReturn:
        raise PlayoutError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")

    def parse(self, arguments: Sequence[str], unknown: Callable[[str], object] = str) -> Values:
        """The values that were typed, less `--json`, which `main` deals with.

        `unknown` may refuse an unknown flag with a better message.
        """
        self.usage = self.format_usage()
        known = self._option_string_actions
        for argument in itertools.takewhile("--".__ne__, arguments):
            flag = argument.partition("=")[0]
            if flag.startswith("--") and flag not in known:
                unknown(flag)
                remedy = did_you_mean(flag, known) or f" See `{self.prog} --help`."
                raise PlayoutError(f"There is no flag {flag}.{remedy}")
        values = vars(self.parse_args(arguments))
        values.pop("json", None)
        return values

    def add_quiet(self) -> None:
        self.add_argument("--quiet", action="store_true", help="show no progress")

    def add_ray(self, name: str = "actors") -> None:
        self.add_argument(
            "--ray",
            metavar="ADDRESS",
            help=f"run the {name} on this Ray cluster: HOST:PORT or auto",
        )

    def add_network(self) -> None:
        self.add_argument(
            "--network", metavar="module:function", help="what makes your own Equinox network"
        )

    def add_average(self) -> None:
        self.add_argument(
            "--average", metavar="exact|network", help="which of Deep CFR's (default: the run's)"
        )

    def add_resolve(self) -> None:
        self.add_argument(
            "--resolve", action="store_true", help="in holdem, solve the turn and river as it plays"
        )

    def add_depth(self) -> None:
        self.add_argument(
            "--depth", type=number, metavar="N", help="actions and cards to go into a poker spot"
        )

    def add_run_flags(self) -> None:
        """The flags of every command that makes a run."""
        self.add_quiet()
        self.add_argument("--out", metavar="DIR", help="run folder (default: a new one in runs/)")
        self.add_argument("--config", metavar="FILE.toml", help="settings, which flags override")

    def add_settings(self, config: type[Settings], without: Collection[str] = ()) -> None:
        """A flag for each setting, in groups."""
        self.add_fields(field for field in config.fields() if field.name not in without)

    def add_fields(self, fields: Iterable[Field], shown: Collection[str] | None = None) -> None:
        """The same for any fields. With `shown`, the help lists only those, in one group."""
        group_of = functools.cache(self.add_argument_group)
        for field in fields:
            title = field.group[0].lower() + field.group[1:] if shown is None else "main settings"
            flag = f"--{field.name.replace('_', '-')}"
            action = group_of(title).add_argument(flag, **_flag(field))
            if shown is not None and field.name not in shown:
                action.help = argparse.SUPPRESS


def number(text: str) -> int | float | str:
    """`100000`, `100_000` or `1e5`. Other text is left for the setting's own check to name."""
    parsers: list[Callable[[str], int | float]] = [int, float]
    for parse in parsers:
        try:
            return parse(text)
        except ValueError:
            continue
    return text


class _Numbers(argparse.Action):
    """Takes `64 64` or `64,64`."""

    def __call__(
        self, _parser: object, namespace: object, values: Sequence[str] | None, _flag: object = None
    ) -> None:
        words = " ".join(values or ()).replace(",", " ").split()
        setattr(namespace, self.dest, [number(word) for word in words])


def _flag(field: Field) -> Values:
    shown, origin = field.default, typing.get_origin(field.kind)
    options: Values = {}
    if field.kind is bool:
        options["action"] = argparse.BooleanOptionalAction
        shown = {True: "on", False: "off", None: None}[field.default]
    elif origin is Literal:
        options["metavar"] = "|".join(typing.get_args(field.kind))
    elif origin is tuple:
        options = {"action": _Numbers, "nargs": "+"}
        options["metavar"] = "N" if int in typing.get_args(field.kind) else "X"
        shown = " ".join(map(str, field.default or ()))
    elif field.kind in (int, float):
        options = {"type": number, "metavar": "N" if field.kind is int else "X"}
    elif field.kind is dict:
        options["metavar"] = "JSON"
    text = field.help if shown in (None, "", {}) else f"{field.help} (default: {shown})"
    return options | {"help": text.replace("%", "%%")}
