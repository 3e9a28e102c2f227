"""What the `toric` and `qec` commands share: flags for shot files, and a comparison's outputs."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from playout.cli.parser import Parser
from playout.decoding import peers
from playout.decoding.comparison import as_csv
from playout.decoding.shots import FORMATS, format_of
from playout.errors import PlayoutError, did_you_mean
from playout.runs.output import whole_file
from playout.runs.pictures import picture_format
from playout.runs.settings import Values

if TYPE_CHECKING:
    from matplotlib.figure import Figure

R = TypeVar("R", bound=NamedTuple)

MAX_SHOTS = 10**9


def add_input_flags(parser: Parser) -> None:
    parser.add_argument("--in-format", choices=FORMATS, help="(default: from the file)")
    parser.add_argument(
        "--appended-observables",
        action="store_true",
        help="shots end in their true observables, so count failures; only b8 needs to be told",
    )


def add_output_flags(parser: Parser) -> None:
    parser.add_argument("--out", metavar="FILE", help="where to write (default: standard output)")
    parser.add_argument("--out-format", choices=FORMATS, help="(default: from --out, or 01)")


def output_of(values: Values) -> tuple[str, str]:
    """Where decoded shots go, and their format."""
    out = values.get("out", "-")
    if out == "-" and sys.stdout is sys.stderr:  # As --json arranges.
        raise PlayoutError("With --json, standard output is taken. Give --out FILE.")
    return out, values.get("out_format") or format_of(out) or "01"


def check_distinct(values: Values, shots: str) -> None:
    """Refuse an output that would replace an input, or another output."""
    if values.get("confidence") == "-" == values.get("out", "-"):
        raise PlayoutError("Standard output is taken by the flips. Give --confidence FILE.")
    flags = ("dem", "observables", "out", "confidence")
    named = {"the shots": shots} | {f"--{flag}": values[flag] for flag in flags if flag in values}
    taken: dict[str, str] = {}
    for role, name in named.items():
        path = os.path.realpath(Path(name).expanduser())
        if name != "-" and taken.setdefault(path, role) != role and role[2:] in flags[2:]:
            raise PlayoutError(f"{role} would overwrite {taken[path]}, {name}. Name another file.")


def closing_message(message: str, values: Values) -> str:
    """The message, unless the shots have taken standard output: it then goes to standard error."""
    if values.get("out", "-") != "-":
        return f"{message} Wrote {values['out']}."
    if not values.get("quiet"):
        print(message, file=sys.stderr)
    return ""


def add_comparison_flags(parser: Parser, decoders: Sequence[str], default: str) -> None:
    help = f"any of {', '.join(decoders)} (default: {default})"
    parser.add_argument("--decoders", nargs="+", metavar="NAME", help=help)
    parser.add_argument("--csv", metavar="FILE", help="write the table here too")
    parser.add_argument("--plot", metavar="FILE", help="draw it as .png, .svg or .pdf")
    parser.add_quiet()


def items(values: Values, name: str, default: Sequence[object]) -> list[str]:
    """A flag's values, each once. They may be set apart by spaces or by commas."""
    words = " ".join(map(str, values.get(name, default))).replace(",", " ").split()
    if name in values and not words:
        raise PlayoutError(f"--{name} needs at least one value.")
    return list(dict.fromkeys(words))


def decoder_names(values: Values, known: Sequence[str], default: Sequence[str]) -> list[str]:
    names = items(values, "decoders", default)
    for name in names:
        if name not in known:
            remedy = did_you_mean(name, known) or f" The decoders are {', '.join(known)}."
            raise PlayoutError(f"There is no decoder {name!r}.{remedy}")
        if name in peers.PACKAGES:
            peers.require_peer(name)
    return names


@contextlib.contextmanager
def comparison(values: Values, plot: Callable[[list[R]], "Figure"]) -> Iterator[list[R]]:
    """A list to fill with rows, which then go to --csv and --plot. Both are checked first."""
    plot_format = picture_format(values["plot"], "qec") if "plot" in values else None
    if "csv" in values and values["csv"] == values.get("plot"):
        raise PlayoutError("--csv and --plot name the same file. Give each its own.")
    rows: list[R] = []
    with contextlib.ExitStack() as stack:
        files = {
            k: stack.enter_context(whole_file(values[k])) for k in ("csv", "plot") if k in values
        }
        yield rows
        if "csv" in files:
            files["csv"].write(as_csv(rows).encode())
        if "plot" in files:
            plot(rows).savefig(files["plot"], format=plot_format)


def comparison_result(rows: Sequence[NamedTuple], values: Values, seconds: float) -> Values:
    files = {"csv": values.get("csv"), "plot": values.get("plot")}
    return {"results": [row._asdict() for row in rows], **files, "seconds": round(seconds, 3)}
