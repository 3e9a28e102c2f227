"""`playout pipeline run`."""

import contextlib
import functools
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from playout.cli.parser import Parser
from playout.cli.pipeline.shared import add_files, echo, opened_input, print_warnings, result_of
from playout.errors import PlayoutError
from playout.problems.pipeline.chart import MAX_CHART, Chart
from playout.problems.pipeline.config import MachineConfig
from playout.problems.pipeline.machine import Pipeline
from playout.problems.pipeline.picture import draw_chart
from playout.problems.pipeline.program import Program
from playout.problems.pipeline.report import registers_text, summary
from playout.runs.output import whole_file
from playout.runs.pictures import picture_format

_SHOWN = 30
_SETTINGS = {field.name for field in MachineConfig.fields()}


def main(arguments: Sequence[str]) -> tuple[dict[str, object], str]:
    values = _parser().parse(arguments)
    config = MachineConfig.build({key: values[key] for key in values.keys() & _SETTINGS})
    first, last = _window(values.get("chart", f"1-{_SHOWN}"))
    picture = values.get("picture")
    format = picture_format(picture) if picture is not None else None
    program = Program.read(values["source"])
    as_json = sys.stdout is sys.stderr  # As --json arranges.
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(whole_file(picture)) if picture else None
        machine = Pipeline(
            program,
            forwarding=config.forwarding,
            start=_start(values.get("start")),
            input=stack.enter_context(opened_input(values.get("input", "-"))),
            echo=None if as_json and "quiet" in values else functools.partial(echo, sys.stdout),
        )
        chart, failure = Chart(), None
        try:
            chart.record(machine, first, min(last, config.max_cycles))
            machine.run(config.max_cycles)
            if first > max(machine.cycles, 1):
                raise PlayoutError(f"There is no cycle {first:,}. The last is {machine.cycles:,}.")
        except PlayoutError as error:
            failure = error
        if machine.system.output[-1:] not in (b"", b"\n") and "quiet" not in values:
            print(flush=True)
        if failure and not chart.rows:
            raise failure
        if file:
            title = f"{Path(program.name).name}: {summary(machine)[0]}"
            draw_chart(chart, title).savefig(file, format=format)
    print_warnings(machine)
    message = "" if "quiet" in values else _report(machine, chart, values, as_json)
    if failure:
        if message and not as_json:  # Where the machine stood helps to find the mistake.
            print(message, flush=True)
        raise failure
    return result_of(machine) | {"picture": picture}, message


def _parser() -> Parser:
    parser = Parser(
        "pipeline run",
        "Run a MIPS32 program on a five-stage pipeline, cycle by cycle.",
        "playout pipeline run sort.s --no-forwarding --chart 20-50 --picture sort.png",
    )
    add_files(parser)
    parser.add_argument(
        "--start", metavar="WHERE", help="a label or an address (default: __start or main)"
    )
    parser.add_argument(
        "--chart", metavar="FIRST-LAST", help=f"the cycles to chart (default: 1-{_SHOWN})"
    )
    parser.add_argument("--no-chart", action="store_true", help="print no chart")
    parser.add_argument("--picture", metavar="FILE", help="draw the chart as .png, .svg or .pdf")
    parser.add_argument("--quiet", action="store_true", help="print only the program's own output")
    parser.add_settings(MachineConfig)
    return parser


def _start(text: str | None) -> int | str | None:
    if text is not None and re.fullmatch(r"0[xX][0-9a-fA-F]{1,8}|[0-9]{1,10}", text):
        return int(text, 10 if text.isdigit() else 16)
    return text


def _window(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(?:([0-9]{1,18})[-:])?([0-9]{1,18})", text)
    first, last = (int(match[1] or 1), int(match[2])) if match else (0, 0)
    if not 1 <= first <= last < first + MAX_CHART:
        raise PlayoutError(
            f"--chart takes up to {MAX_CHART} cycles, counted from 1, such as 100-140, "
            f"not {text!r}."
        )
    return first, last


def _report(machine: Pipeline, chart: Chart, values: dict[str, object], as_json: bool) -> str:
    wrote = [f"Wrote {values['picture']}."] if "picture" in values else []
    parts = ["\n".join(summary(machine) + wrote)]
    if not as_json:
        width = shutil.get_terminal_size((128, 0)).columns
        parts.insert(0, registers_text(machine))
        if chart.rows and "no_chart" not in values:
            more = chart.last < machine.cycles
            hint = f"\nThese are cycles {chart.first:,} to {chart.last:,}. --chart picks others."
            parts.insert(0, chart.text(width) + hint * more)
    return "\n" * (bool(machine.system.output) and not as_json) + "\n\n".join(parts)
